//go:build e2e

package manual

import (
	"fmt"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	"github.com/rtk-inject/rtk-inject/e2e/rig/model"
)

// useDockerWith gives the shell a docker, which is Podman. Its containers share the
// test's network namespace, and get the given settings of containers.conf.
func useDockerWith(sh *rig.Shell, settings string) {
	sh.UsePodman()
	sh.Script("sed -i 's/^netns = .*/netns = \"host\"\\n" + strings.ReplaceAll(settings, "/", `\/`) + "/' containers.conf")
	sh.Write("bin/docker", "#!/bin/sh\nexec "+sh.Path("bin/podman")+" \"$@\"\n")
}

// Podman, Claude Code and rtk are real. There are two stand-ins: a scripted model,
// and for Node's image a Debian with git, whose npm links to the mounted Claude Code.
func TestTheTutorial(t *testing.T) {
	t.Parallel()
	sh := rig.NewShell(t)
	page := rig.Page(t, "docs/start.md")

	// The commands that the later steps find are those that this step installs.
	goEnv, err := exec.Command("go", "env", "GOROOT", "GOCACHE", "GOMODCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	folders := strings.Split(string(goEnv), "\n")
	sh.Env = append(sh.Env, "GOCACHE="+folders[1], "GOMODCACHE="+folders[2], "PATH="+sh.Path("bin")+":"+filepath.Join(folders[0], "bin")+":/usr/bin:/bin:/usr/sbin")
	path := sh.Script("cd " + rig.Root() + "\n{\n" + page.Section("1. Install the two commands").Block("sh") + "} >&2; echo \"$PATH\"")
	sh.Env = append(sh.Env, "PATH="+path, "ANTHROPIC_API_KEY=made-up")

	rig.Offline(t)
	script := &model.Script{Commands: []string{"git status"}}
	server := httptest.NewServer(script)
	defer server.Close()
	claude := rig.Tool(t, "agents/node_modules/@anthropic-ai/claude-code-linux-x64/claude")
	useDockerWith(sh, fmt.Sprintf(`volumes = ["%s:/opt/claude:ro"]\nenv = ["ANTHROPIC_BASE_URL=%s", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"]`, claude, server.URL))
	sh.LoadDebian("localhost/debian:12")
	sh.Write("node/npm", "#!/bin/sh\nln -s /opt/claude /usr/local/bin/claude\n")
	sh.Script(`cp /usr/bin/git node/
		printf 'FROM localhost/debian:12\nCOPY git npm /usr/bin/\n' >node/Containerfile
		podman build --quiet --tag docker.io/library/node:22-trixie node`)

	for _, step := range []string{"2. Build an image with an agent in it", "3. Add rtk", "4. Check the twin", "5. Let the agent work"} {
		sh.Follow(page.Section(step))
	}

	if got := script.Results(); len(got) != 1 || got[0].Text != "* No commits yet on main\n?? notes.txt" {
		t.Errorf("the model did not get rtk's summary: %+v", got)
	}
}
