//go:build e2e

// Package ci tests the GitHub Action, the workflows and the scheduled pin check.
package ci

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

type step struct {
	ID, Shell, Run, Uses string
	Env                  map[string]string
}

// A definition is an action or a workflow.
type definition struct {
	Inputs  map[string]struct{ Default string }
	Outputs map[string]struct{ Value string }
	Runs    struct{ Steps []step }
	Jobs    map[string]struct{ Steps []step }
}

func load(t testing.TB, name string) (d definition) {
	t.Helper()
	if err := yaml.Unmarshal(kit.Must(os.ReadFile(filepath.Join(rig.Root(), name))), &d); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return d
}

type inputs = map[string]string

type outcome struct {
	rig.Result
	Outputs map[string]string
	Summary string
}

var expression = regexp.MustCompile(`\$\{\{ *(.*?) *\}\}`)

// runAction is a stand-in for GitHub's runner: it runs the step of action.yml,
// in the shell's folder as the workspace.
func runAction(sh *rig.Shell, with inputs) outcome {
	sh.T.Helper()
	action, context := load(sh.T, "action.yml"), map[string]string{}
	for name, input := range action.Inputs {
		context["inputs."+name] = input.Default
	}
	for name, value := range with {
		if _, known := action.Inputs[name]; !known {
			sh.T.Fatalf("the action has no input %s", name)
		}
		context["inputs."+name] = value
	}
	expand := func(text string) string {
		return expression.ReplaceAllStringFunc(text, func(e string) string { return context[expression.FindStringSubmatch(e)[1]] })
	}

	step, temp := action.Runs.Steps[0], sh.T.TempDir()
	runner := *sh
	runner.Env = append(slices.Clone(sh.Env), "GITHUB_ACTION_PATH="+rig.Root(), "RUNNER_TEMP="+temp,
		"GITHUB_OUTPUT="+sh.Write("runner/output", ""), "GITHUB_STEP_SUMMARY="+sh.Write("runner/summary", ""))
	for name, value := range step.Env {
		runner.Env = append(runner.Env, name+"="+expand(value))
	}
	result := runner.Try(step.Shell, "--noprofile", "--norc", "-eo", "pipefail", sh.Write("runner/step.sh", expand(step.Run)))

	for line := range strings.Lines(sh.Run("cat", "runner/output")) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		context["steps."+step.ID+".outputs."+name] = value
	}
	outputs := map[string]string{}
	for name, output := range action.Outputs {
		outputs[name] = expand(output.Value)
	}
	return outcome{result, outputs, sh.Run("cat", "runner/summary")}
}

// withGo gives the shell the developer's Go and its caches.
func withGo(sh *rig.Shell) {
	developer := rig.Shell{T: sh.T, Dir: rig.Root(), Env: os.Environ()}
	settings := kit.Decode[map[string]string]([]byte(developer.Run("go", "env", "-json", "GOROOT", "GOCACHE", "GOMODCACHE")))
	sh.Write("bin/go", "#!/bin/sh\nexec '"+settings["GOROOT"]+"/bin/go' \"$@\"\n")
	sh.Env = append(sh.Env, "GOCACHE="+settings["GOCACHE"], "GOMODCACHE="+settings["GOMODCACHE"], "GOPROXY=off")
}
