package text

import (
	"strings"
	"testing"
)

func TestHideLogins(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for message, want := range map[string]string{
		`name "https://ci:secret@host/app": bad`: `name "https://***@host/app": bad`,
		"ci:se/c@r:et@host:5000/app:1" + digest:  "***@host:5000/app:1" + digest,
		"ci:1234/secret@host/app":                "***@host/app",
		"me@example.com:secret@host/app":         "***@host/app",
		"robot$ci:secret@sha.example.com/app":    "***@sha.example.com/app",
		"hub=https://secret@host":                "hub=https://***@host",
		"ssh://root:secret@host":                 "ssh://***@host",

		"host:5000/app:1" + digest + ": not found": "",
		`"app:1` + digest + `"`:                    "",
		"https://example.com:8443/pkg@1.0/file":    "",
		"ssh://root@host:22 and root@host:22":      "",
		"PATH=/bin:/opt/node@18/bin":               "",
		"oci:out@2:tag":                            "",
	} {
		if want == "" {
			want = message
		}
		if got := HideLogins(message); got != want {
			t.Errorf("%s: got %s, want %s", message, got, want)
		}
	}
}
