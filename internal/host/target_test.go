package host

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var goodTargets = map[string]Target{
	"local":                          {},
	"ssh://local":                    {Hosts: []string{"local"}},
	"dev_box-2":                      {Hosts: []string{"dev_box-2"}},
	"me@devbox":                      {Hosts: []string{"devbox"}, User: "me"},
	"me@corp.example@devbox":         {Hosts: []string{"devbox"}, User: "me@corp.example"},
	"::1":                            {Hosts: []string{"::1"}},
	"ssh://me@host.example:2222/":    {Hosts: []string{"host.example"}, User: "me", Port: 2222},
	"ssh://me%40corp@[fe80::1%25e0]": {Hosts: []string{"fe80::1%e0"}, User: "me@corp"},
	"ssh://[2001:db8::1]:22":         {Hosts: []string{"2001:db8::1"}, Port: 22},
}

var badTargets = []string{
	"", "-oProxyCommand=x", "-l@host", "me@-host", "@host", "me@", "host:22", "a b", "a;b", "a\nb", "host\n", "$(x)", "`x`@host", "a%h",
	"fe80::1%$(x)", "ssh://", "ssh://-oX", "ssh://%2doX@host", "ssh://a%20b@host", "ssh://@host", "ssh://host:0", "ssh://host:65536",
	"ssh://host:x", "ssh://host/dir", "ssh://host?x", "ssh://host#", "https://host", "sftp://me@host",
	"ssh://me:hunter2@host", "ssh://me:hunter2%@host:x", "me:hunter2@host",
}

func TestParseTarget(t *testing.T) {
	for s, want := range goodTargets {
		want.Name = s
		if got, err := ParseTarget(s); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%q: got %+v, %v; want %+v", s, got, err, want)
		}
	}
	for _, s := range badTargets {
		if got, err := ParseTarget(s); err == nil {
			t.Errorf("%q was taken as %+v", s, got)
		} else if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error shows the password: %v", err)
		}
	}
}

func FuzzParseTarget(f *testing.F) {
	for s := range goodTargets {
		f.Add(s)
	}
	for _, s := range badTargets {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		target, err := ParseTarget(s)
		if err != nil {
			return
		}
		if (len(target.Hosts) == 0) != (s == Local) {
			t.Errorf("%q has the hosts %q", s, target.Hosts)
		}
		for _, word := range append(target.Hosts, target.User) {
			if strings.HasPrefix(word, "-") || strings.ContainsAny(word, " \t\r\n\x00'\"`$\\;&|<>(){}[]*?!#~=,/") {
				t.Errorf("%q lets %q through", s, word)
			}
		}
	})
}
