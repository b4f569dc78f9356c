//go:build e2e

package ci

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// The example is laid out as on a runner, so that actionlint holds its inputs
// and outputs against action.yml.
func TestActionlint(t *testing.T) {
	sh := rig.NewShell(t)
	sh.Env = append(sh.Env, "CHECKOUT="+rig.Root())
	sh.Script(`git init -q && cp -R "$CHECKOUT/.github" . && cp "$CHECKOUT/deploy/ci/github.yml" .github/workflows/
		mkdir rtk-inject && cp "$CHECKOUT/action.yml" rtk-inject/`)
	sh.Run(rig.Tool(t, "bin/actionlint"))
}

func TestStepsArePinnedAndSpliceNothing(t *testing.T) {
	pinned := regexp.MustCompile(`^$|^\./|@[0-9a-f]{40}$`)
	for _, name := range append(kit.Must(fs.Glob(os.DirFS(rig.Root()), ".github/workflows/*")), "action.yml", "deploy/ci/github.yml") {
		d := load(t, name)
		steps := d.Runs.Steps
		for _, job := range d.Jobs {
			steps = append(steps, job.Steps...)
		}
		if len(steps) == 0 {
			t.Errorf("%s has no steps", name)
		}
		for _, step := range steps {
			if strings.Contains(step.Run, "${{") {
				t.Errorf("%s splices an expression into a script; pass it through env:\n%s", name, step.Run)
			}
			if !pinned.MatchString(step.Uses) {
				t.Errorf("%s: pin %s to a commit", name, step.Uses)
			}
		}
	}
}
