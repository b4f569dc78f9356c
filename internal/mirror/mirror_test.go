package mirror

import (
	"errors"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/yamlconf/strict"
)

func FuzzParseConfig(f *testing.F) {
	f.Add("version: 1\ndefaults: {include: [3.10, '*-slim']}\nrepositories:\n- &a {source: a, env: {A: b}}\n- <<: [*a]\n")
	f.Add("\ufeffrepositories:\r\n- include: *-slim\r\n")
	f.Add("\xff\xfer\x00:\x00")
	f.Fuzz(func(t *testing.T, config string) {
		entries, err := ParseConfig([]byte(config))
		if fault, ok := errors.AsType[*strict.Error](err); err != nil && (!ok || fault.Line < 1) {
			t.Errorf("an error without a line: %v", err)
		} else if err == nil && len(entries) == 0 {
			t.Error("no entry, and no error")
		}
	})
}

func FuzzForImages(f *testing.F) {
	f.Add("\ufeff# the fleet\r\npython:3 # ours\r\nghcr.io/a/b@sha256:" + strings.Repeat("a", 64))
	f.Add("example.com/../x:1\n")
	f.Fuzz(func(t *testing.T, list string) {
		rules, err := Rule{}.ForImages([]byte(list), "oci:/prefix")
		if fault, ok := errors.AsType[*strict.Error](err); err != nil && (!ok || fault.Line < 1) {
			t.Errorf("an error without a line: %v", err)
		}
		for _, rule := range rules {
			if !strings.HasPrefix(rule.Destination.Location, "/prefix/") || len(rule.Images) == 0 {
				t.Errorf("%v goes to %s", rule.Images, rule.Destination)
			}
		}
	})
}

func FuzzCompareTagsIsAnOrder(f *testing.F) {
	f.Add("build-9", "build-10", "build-010")
	f.Add("a01", "a1b", "a1")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		ab, bc := CompareTags(a, b), CompareTags(b, c)
		if ab != -CompareTags(b, a) || (ab == 0) != (a == b) || ab == bc && CompareTags(a, c) != ab {
			t.Errorf("%q, %q and %q have no order", a, b, c)
		}
	})
}
