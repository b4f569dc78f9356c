package main

import (
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
	"github.com/rtk-inject/rtk-inject/internal/testkit/released"
)

// releasedHome is a home in which a released rtk-hook was installed and used.
func releasedHome(t *testing.T) *hooktest.Home {
	home := hooktest.NewHome(t)
	released.Copy(t, "v1/home", home.Dir)
	return home
}

func TestReleasedConfig(t *testing.T) {
	home := releasedHome(t)
	expect(t, home, "explain --backend ssh:devbox -- ls", 0,
		"backends [local, docker, ssh:devbox]", "policy conservative", "fallback always", "gate open")
	if r := runIn(t, home, nil, "doctor"); strings.Contains(r.stdout, "rtk-hook/config.yaml") {
		t.Errorf("doctor blames the config:\n%s", r.stdout)
	}
}

func TestReleasedArtifact(t *testing.T) {
	home := releasedHome(t)
	expect(t, home, "artifacts list", 0, "87d247c14d6e")
	expect(t, home, "artifacts show 87d247c14d6e --lines 3", 0, "last")
}

func TestReleasedApproval(t *testing.T) {
	home, digest := releasedHome(t), "sha256:"+strings.Repeat("1", 64)
	push := "explain --agent claude -- rtk-inject add base:1 registry.example.com/app:1 --expect-digest "
	expect(t, home, "approve --list", 0, "registry.example.com/app:1 "+digest)
	expect(t, home, push+digest, 0, "asks:")
	expect(t, home, push+strings.ReplaceAll(digest, "1", "2"), 0, "another digest")
}

func TestReleasedInstalls(t *testing.T) {
	for agent, file := range map[string]string{
		"claude": ".claude/settings.json", "codex": ".codex/hooks.json", "hermes": ".hermes/plugins/rtk-hook/hook.json",
	} {
		home := releasedHome(t)
		expect(t, home, "install "+agent, 0)
		if text := home.Read(file); strings.Count(text, "--publish-guard") != 1 || strings.Contains(text, "/usr/local/bin/rtk-hook") {
			t.Errorf("%s: a new install must replace the old one, and keep its flag:\n%s", agent, text)
		}

		home = releasedHome(t)
		expect(t, home, "uninstall "+agent, 0)
		if text := home.Read(file); strings.Contains(text, "rtk-hook") {
			t.Errorf("%s: uninstall left:\n%s", agent, text)
		}
	}
}

func TestReleasedFlags(t *testing.T) {
	home := hooktest.NewHome(t)
	for _, line := range released.Lines(t, "v1/flags.txt", "rtk-hook ") {
		command, flags, _ := strings.Cut(line, ":")
		help := expect(t, home, "help "+command, 0).stdout
		for flag := range strings.FieldsSeq(flags) {
			// One space parts a flag from its value, and more from its meaning.
			name, _, takesValue := strings.Cut(flag, "=")
			_, rest, found := strings.Cut(help, "  "+name+" ")
			if !found || takesValue == strings.HasPrefix(rest, " ") {
				t.Errorf("%s has lost %s:\n%s", command, flag, help)
			}
		}
	}
}

func TestReleasedJSONMembers(t *testing.T) {
	home := releasedHome(t)
	released.WantMembers(t, "rtk-hook artifacts", runIn(t, home, nil, "artifacts", "list", "--json").stdout)
	released.WantMembers(t, "rtk-hook doctor", runIn(t, home, nil, "doctor", "--json").stdout)
}
