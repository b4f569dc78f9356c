package scancache

import (
	"fmt"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// The cache as a whole is tested through the commands, in internal/cli.

func TestTheScansLeastNeededComeLast(t *testing.T) {
	s, scan := &snapshot{}, []byte("{}")
	s.setEntries(kit.Digest(nil), []entry{{"idle", scan}, {"known", scan}, {"used", scan}})
	if _, changed := s.merge(map[string][]byte{"known": scan}, map[string]bool{"used": true}); changed {
		t.Error("a scan that it has counts as new")
	}

	entries, changed := s.merge(map[string][]byte{"known": scan, "new": scan}, map[string]bool{"used": true})

	if got := fmt.Sprintf("%s", entries); !changed || got != "[{used {}} {known {}} {new {}} {idle {}}]" {
		t.Errorf("got %s, and changed is %v", got, changed)
	}
}
