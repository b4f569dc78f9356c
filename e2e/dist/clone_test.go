//go:build e2e

// Package dist tests what `make dist` and `make install` make, away from the
// checkout.
package dist

import (
	"debug/elf"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
)

const version = "1.2.3-rc.1"

// newBuilder returns a shell that has the developer's Go and its caches. Its
// folder origin is a repository of the working tree, tagged as version.
func newBuilder(t *testing.T) *rig.Shell {
	t.Helper()
	sh := rig.NewShell(t)
	sh.Env = append(os.Environ(), "CHECKOUT="+rig.Root(), "MAKEFLAGS=", "GIT_CONFIG_GLOBAL=/dev/null",
		"GIT_AUTHOR_NAME=e2e", "GIT_AUTHOR_EMAIL=e2e@example.com", "GIT_COMMITTER_NAME=e2e", "GIT_COMMITTER_EMAIL=e2e@example.com",
		"GIT_COMMITTER_DATE=2020-01-02T03:04:05+01:00")
	sh.Script(`mkdir origin
		git -C "$CHECKOUT" ls-files -z --cached --others --exclude-standard |
			tar -C "$CHECKOUT" --null --ignore-failed-read -T - -c | tar -C origin --no-same-owner -x
		cd origin && git init -q && git add -A && git commit -qm release && git tag v` + version)
	return sh
}

func TestVersionFollowsTheTags(t *testing.T) {
	sh := newBuilder(t)
	for _, step := range []struct{ change, want string }{
		{"true", `1\.2\.3-rc\.1`},
		{"git tag -d v" + version + " && git tag vendor", `0\.0\.0\+20200102020405\.g[0-9a-f]{7}`},
		{"git tag -am release v2.0.0", `2\.0\.0`},
		{"echo >>LICENSE", `2\.0\.0\+20200102020405\.g[0-9a-f]{7}\.dirty`},
		{"git commit -qam later", `2\.0\.0\+20200102020405\.g[0-9a-f]{7}`},
		{"mv .git ..", `0\.0\.0\+unknown`},
	} {
		got := sh.Script("cd origin && { " + step.change + "; } >/dev/null && scripts/version.sh")
		if !regexp.MustCompile("^" + step.want + "$").MatchString(got) {
			t.Errorf("after %q the version is %s, want %s", step.change, got, step.want)
		}
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	sh := newBuilder(t)
	sh.Write("file", "")
	for line, want := range map[string]string{
		"dist VERSION=latest":                "VERSION is 'latest'",
		"dist TARGETS=windows/amd64":         "windows/amd64 is no target",
		"dist TARGETS=":                      "TARGETS is empty",
		"dist SOURCE_DATE_EPOCH=yesterday":   `SOURCE_DATE_EPOCH is 'yesterday'`,
		"install PREFIX=" + sh.Path("file"):  "cannot write to",
		"install PREFIX=~/no/tilde/expanded": "starts with ~",
	} {
		r := sh.Try("make", append([]string{"-C", "origin"}, strings.Fields(line)...)...)
		if r.Code == 0 || !strings.Contains(r.Stderr, want) {
			t.Errorf("make %s: want %q, got %+v", line, want, r)
		}
	}
	if left := sh.Run("git", "-C", "origin", "status", "--porcelain", "--ignored"); left != "" {
		t.Errorf("left behind:\n%s", left)
	}
}

func TestInstallFromAClone(t *testing.T) {
	t.Parallel()
	builder := newBuilder(t)
	builder.Script(`git clone -q "file://$PWD/origin" clone
		mkdir -p "stage/opt/my tools" && mkdir -m 700 "stage/opt/my tools/share"
		umask 077 && make -C clone install DESTDIR="$PWD/stage" PREFIX="/opt/my tools" VERSION=v4.5.6
		rm -rf clone`)
	prefix := builder.Path("stage/opt/my tools")
	checkInstall(t, prefix, "4.5.6")
	if got := builder.Run("stat", "-c", "%a", prefix+"/share", prefix+"/share/man", prefix+"/bin/rtk-hook"); got != "700\n755\n755" {
		t.Errorf("an existing folder, a new one and a command have the modes %q", got)
	}
	checkManPages(t, prefix)
	checkCompletions(t, prefix)

	builder.Run("make", "-C", "origin", "uninstall", "PREFIX="+prefix)
	if left := builder.Run("find", "stage", "-type", "f"); left != "" {
		t.Errorf("uninstall left:\n%s", left)
	}
}

// mainJob prints both versions, adds rtk and the hook to the layout in $BASE, and verifies it.
const mainJob = `rtk-inject version; rtk-hook version
	rtk-inject add --quiet --hook codex "$BASE" oci:twin:1 >/dev/null
	rtk-inject verify --quiet --hook codex --base "$BASE" oci:twin:1 >/dev/null`

func versionLines(version string) string { return "rtk-inject " + version + "\nrtk-hook " + version }

// userOf returns a shell whose only rtk-inject is the one under prefix.
func userOf(t *testing.T, prefix string) *rig.Shell {
	t.Helper()
	sh := rig.NewShell(t)
	sh.Env = append(sh.Env, "PATH="+prefix+"/bin:/usr/bin:/bin", "PREFIX="+prefix, "BASE="+sh.Debian())
	return sh
}

func checkInstall(t *testing.T, prefix, version string) {
	t.Helper()
	if got := userOf(t, prefix).Script(mainJob); got != versionLines(version) {
		t.Errorf("got %q, want version %s", got, version)
	}
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		hook, err := elf.Open(prefix + "/libexec/rtk-inject/rtk-hook-linux-" + arch)
		if err != nil {
			t.Fatal(err)
		}
		defer hook.Close()
		if hook.Machine != machine || hook.Section(".interp") != nil {
			t.Errorf("rtk-hook for %s is dynamic, or built for %s", arch, hook.Machine)
		}
	}
}

func checkManPages(t *testing.T, prefix string) {
	t.Helper()
	sh := userOf(t, prefix)
	for command, flag := range map[string]string{"rtk-inject": "--expect-digest DIGEST", "rtk-hook": "--backends LIST"} {
		r := sh.Try("groff", "-man", "-Tutf8", "-wall", "-Wbreak", "-P-cbou", prefix+"/share/man/man1/"+command+".1")
		if r.Stderr != "" || !strings.Contains(r.Stdout, flag) || !strings.Contains(r.Stdout, command+" 4.5.6") {
			t.Errorf("the man page of %s: %+v", command, r)
		}
	}
}

func checkCompletions(t *testing.T, prefix string) {
	t.Helper()
	sh := userOf(t, prefix)
	const bash = `. "$PREFIX/share/bash-completion/completions/rtk-hook"
		read -ra COMP_WORDS <<<"$0"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _rtk-hook; echo "${COMPREPLY[@]}"`
	const fish = `set fish_complete_path $PREFIX/share/fish/vendor_completions.d; complete --do-complete $argv[1] | cut -f 1`
	// zsh completes only in its line editor, so the line is typed at a terminal.
	const zsh = `zmodload zsh/zpty; zpty z zsh -fi
		zpty -w z 'fpath=("$PREFIX/share/zsh/site-functions" $fpath); autoload compinit; compinit -uD; show() { print "<<${BUFFER}>>"; exit }; zle -N show; bindkey "^B" show; PS1=rea""dy'
		zpty -r z out '*ready*'; zpty -wn z "$0"$'\t\C-b'; zpty -r z out '*>>*'
		words=(${=${${out##*<<}%%>>*}}); print -r -- $words[-1]`
	for line, want := range map[string]string{"rtk-hook unin": "uninstall", "rtk-hook install cl": "claude", "rtk-hook install --dry": "--dry-run"} {
		for shell, script := range map[string]string{"bash": bash, "fish": fish, "zsh": zsh} {
			if got := sh.Run("timeout", "60", shell, "-c", script, line); got != want {
				t.Errorf("%s completes %q with %q, want %q", shell, line, got, want)
			}
		}
	}
	for shell, script := range map[string]string{"fish": fish, "zsh": zsh} {
		if got := sh.Run("timeout", "60", shell, "-c", script, "rtk-inject add --dry"); got != "--dry-run" {
			t.Errorf("%s completes rtk-inject's --dry with %q", shell, got)
		}
	}
}
