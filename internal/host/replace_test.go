//go:build linux

package host_test

import (
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// occupy makes a script the file named rtk in the target's folder.
func (r *hostRig) occupy(script string) { r.tool("../opt/bin/rtk", script) }

func TestHostReplacesAnotherProgramOnlyByForce(t *testing.T) {
	for name, c := range map[string]struct{ script, status string }{
		"prints another name": {"echo rtklib 2.4", "foreign"},
		"prints nothing":      {"", "foreign"},
		"has no --version":    {"exit 2", "broken"},
		"like Rust Type Kit":  {`[ "$1" = --version ] || exit 2; echo rtk 0.1.0`, "foreign"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newHostRig(t)
			r.occupy(c.script)
			before := r.files()

			wantHostStatus(r.host("status", "--json", "box").OK(), "box="+c.status)
			r.host("install", "box").Exits(clitest.Refused, "is not rtk", "--force")
			r.wantFiles(before)

			r.host("install", "--force", "box").OK("was not a working rtk")
			r.host("undo", "box").OK()
			r.wantFiles(before)
		})
	}
}

func TestHostNamesTheVersionThatItReplaces(t *testing.T) {
	for version, isNewer := range map[string]bool{"0.0.0-0": false, "100.0.0": true} {
		t.Run(version, func(t *testing.T) {
			r := newHostRig(t)
			r.occupy("echo rtk " + version)
			o := r.host("install", "box").OK()
			if !strings.Contains(o.Stdout, "in place of rtk "+version) || strings.Contains(o.Stderr, "the newer rtk "+version) != isNewer {
				t.Errorf("it printed:\n%s%s", o.Stdout, o.Stderr)
			}
		})
	}
}

func TestHostWarningsHaveNoEscapedLineBreak(t *testing.T) {
	r := newHostRig(t)
	r.Write(".hermes/profiles/work/config.yaml", []byte("plugins: {entries: {hermes-remote-tools: {settings: {targets: {laptop: {host: [dead, vpn]}}}}}}"))
	o := r.host("install", "--hermes-profile", "work").OK("~/.profile:\n  export PATH=", "Connection refused; check the address")
	if strings.Contains(o.Stderr, `\n`) {
		t.Errorf("it printed:\n%s", o.Stderr)
	}
}

func TestHostRefusesAHugeProfile(t *testing.T) {
	r := newHostRig(t)
	r.Write(".hermes/profiles/work/config.yaml", make([]byte, 5<<20))
	r.host("status", "--hermes-profile", "work").Exits(clitest.Failed, "limit of 4 MiB")
}
