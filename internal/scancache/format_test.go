package scancache

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// The cache itself is tested through the commands, in cmd/rtk-inject.

func TestWhatIsWrittenIsBoundedAndCanBeRead(t *testing.T) {
	for name, scan := range map[string]func(i int) string{
		"many":       func(int) string { return "" },
		"repetitive": func(int) string { return strings.Repeat("x", 1000) },
		"random": func(i int) string {
			return kit.Digest(fmt.Append(nil, i)).Hex + kit.Digest(fmt.Append(nil, -i)).Hex
		},
	} {
		var notes []note
		for i := range maxNotes + 1 {
			notes = append(notes, note{fmt.Sprint(i), kit.JSON(scan(i))})
		}

		blob, packed := encode(notes)

		read, err := decode(blob)
		if err != nil || len(blob) > maxSize || len(packed) < 1000 || len(packed) == len(notes) {
			t.Errorf("%s: %d notes in %d bytes: %v", name, len(packed), len(blob), err)
		}
		if !slices.EqualFunc(read, notes[:len(packed)], func(a, b note) bool { return a.Key == b.Key && bytes.Equal(a.Scan, b.Scan) }) {
			t.Errorf("%s: read %d notes, which are not the first %d", name, len(read), len(packed))
		}
	}
}

func TestTheNotesLeastNeededComeLast(t *testing.T) {
	s, scan := &snapshot{}, []byte("{}")
	s.hold(kit.Digest(nil), []note{{"idle", scan}, {"known", scan}, {"used", scan}})
	if _, grown := s.merge(map[string][]byte{"known": scan}, map[string]bool{"used": true}); grown {
		t.Error("a note that it has counts as new")
	}

	notes, grown := s.merge(map[string][]byte{"known": scan, "new": scan}, map[string]bool{"used": true})

	if got := fmt.Sprintf("%s", notes); !grown || got != "[{used {}} {known {}} {new {}} {idle {}}]" {
		t.Errorf("got %s, and grown is %v", got, grown)
	}
}

func FuzzDecodedNotesSurviveAWrite(f *testing.F) {
	f.Add([]byte(`{"key":"a","scan":{"b": [1]}}` + "\n"))
	f.Add([]byte("{}\nnull\n"))
	f.Fuzz(func(t *testing.T, lines []byte) {
		notes, err := decode(kit.Gzip(lines))
		if err != nil {
			return
		}
		blob, packed := encode(notes)
		if again, err := decode(blob); err != nil || len(again) != len(packed) {
			t.Errorf("%d notes came back as %d: %v", len(packed), len(again), err)
		}
	})
}
