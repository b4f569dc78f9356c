package twintag_test

import (
	"regexp"
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

func TestOf(t *testing.T) {
	for _, c := range []struct{ tag, version, want string }{
		{"1", "0.50.0", "1-rtk0.50.0"},
		{"1-rtk0.50.0", "1.2.1", "1-rtk1.2.1"},
		{"1-rtkit", "0.50.0", "1-rtkit-rtk0.50.0"},
		{"1-rtkdev", "dev", "1-rtkdev"},
		{"1-rtk0.50.0-rtkit", "1.2.1", "1-rtk1.2.1"},
	} {
		if got := twintag.Of(c.tag, c.version); got != c.want {
			t.Errorf("Of(%q, %q) = %q, want %q", c.tag, c.version, got, c.want)
		}
	}
}

// The pattern is the rule by which released twins were named.
func FuzzSplit(f *testing.F) {
	pattern := regexp.MustCompile(`(?s)^(.+)-rtk([0-9]+\.[0-9][A-Za-z0-9._-]*)$`)
	for _, tag := range []string{"12-rtk0.50.0", "-rtk1.0", "a-rtk1.", "a-rtk.1", "a-rtk1.0-rtk2.0", "a-rtk1.0-rtk", "a-rtk1.0 b", "a-rtk1x1.0"} {
		f.Add(tag)
	}
	f.Fuzz(func(t *testing.T, tag string) {
		want := []string{tag, tag, ""}
		if match := pattern.FindStringSubmatch(tag); match != nil {
			want = match
		}
		if base, version := twintag.Split(tag, ""); base != want[1] || version != want[2] {
			t.Errorf("Split(%q) = %q, %q; want %q", tag, base, version, want[1:])
		}
	})
}
