//go:build e2e

package hook_test

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

// randomLine joins commands that rtk rewrites with others that change the
// shell's state. Its make is a stand-in that logs each run.
func randomLine(r *rand.Rand) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	build := func() string {
		return pick("", "", "W=1 ") + "make " + pick("0", "0", "1", "7") +
			pick("", ` 'it'\''s'`, ` "a  $V"`, ` a\;b`, " 'x # y'", " fi", ` "else"`, " é *", " 2>&1", " \\\n  more")
	}
	parts := []string{build()}
	for range r.IntN(4) {
		parts = append(parts, pick(build(), build(), "cd sub", "V='a b'", "export V=2", "false", "! true", "echo fi", "exit 5", "set -e"))
	}
	r.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	line := parts[0]
	for _, part := range parts[1:] {
		line += pick(" && ", " || ", "; ", "\n", " # it's\n", "; echo $?; ") + part
	}
	return line + pick("", "", ";", "\n", " # don't", " &", " & # later")
}

// observe runs a line as an agent does, in a shell that goes on afterwards.
func observe(t *testing.T, home *hooktest.Home, shell, line string) (result, []string) {
	t.Helper()
	home.Write("log", "")
	script := line + "\n" + `s=$?; wait; echo "status $s in $PWD with $V"`
	r := run(t, home, "", append(strings.Fields(shell), "-c", script)...)
	return r, strings.Split(home.Read("log"), "\n")
}

func TestSelfCheckBehavesAsTheOriginal(t *testing.T) {
	host := newHome(t)
	host.Env["RTK_HOOK_POLICY"] = "standard"
	r := rand.New(rand.NewPCG(5, 0))
	checked := map[string]string{}
	for range 60 {
		line := randomLine(r)
		if rewrite := ask(t, host, "hermes", line).Get("args.command").Str; rewrite != "" {
			checked[line] = rewrite
		}
	}
	if len(checked) < 35 {
		t.Fatalf("only %d of 60 lines were rewritten", len(checked))
	}

	const used = `echo "$@" >>"$HOME/used"; `
	for backend, rtk := range map[string]string{
		"real":          `[ "$1" = --version ] || ` + used + `exec ` + rig.RTK(t) + ` "$@"`,
		"absent":        "",
		"other version": `[ "$1" = --version ] && exec echo rtk 0.50.01; ` + used + "exit 99",
		"unrelated":     `[ "$1" = --version ] || ` + used + `cat; echo "Rust Type Kit"; echo usage >&2; exit 2`,
	} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			home := hooktest.NewHome(t)
			home.Env["RTK_TELEMETRY_DISABLED"], home.Env["RTK_SUPPRESS_HOOK_WARNING"] = "1", "1"
			home.Write("work/sub/sub/keep", "")
			home.Program("bin/make", `printf '%s\n' "$PWD $W $V $# $*" >>"$HOME/log"; exit "$1"`)
			if home.Program("bin/rtk", rtk); rtk == "" {
				must(t, os.Remove(home.Path("bin/rtk")))
			}
			for _, shell := range []string{"bash", "dash", "busybox sh"} {
				for line, rewrite := range checked {
					want, wantRuns := observe(t, home, shell, line)
					got, gotRuns := observe(t, home, shell, rewrite)
					if got.Exit != want.Exit || !slices.Equal(gotRuns, wantRuns) || essence(got, backend) != essence(want, backend) {
						t.Errorf("%s:\n%s\n got %+v %q\nwant %+v %q", shell, rewrite, got, gotRuns, want, wantRuns)
					}
				}
			}
			if ran := home.Read("used") != ""; ran != (backend == "real") {
				t.Errorf("rtk ran commands: %v", ran)
			}
		})
	}
}

// essence drops what may rightly differ: the real rtk's own words, and the order
// of lines from a background job. Of stderr, which has line numbers, it keeps
// the number of lines.
func essence(r result, backend string) string {
	lines := slices.DeleteFunc(strings.Split(r.Stdout, "\n"), func(line string) bool {
		return backend == "real" && (line == "" || strings.HasPrefix(line, "make: "))
	})
	slices.Sort(lines)
	return strings.Join(lines, "\n") + strings.Repeat("!", strings.Count(r.Stderr, "\n"))
}
