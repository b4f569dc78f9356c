package doctor

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/rtk"
	"github.com/rtk-inject/rtk-inject/internal/shell"
	"github.com/rtk-inject/rtk-inject/internal/yamlconf"
)

// versionScript prints rtk's version on a line of its own. It succeeds even without rtk,
// so a failure means that the container could not be entered.
const versionScript = "echo; rtk --version 2>/dev/null || true"

// docker checks the image and the containers of Hermes's docker backend.
func (e *exam) docker(ctx context.Context) {
	engine := findEngine()
	img := e.terminalImage("docker")
	if engine != "" {
		img.lookIn(ctx, engine)
	}
	e.image(ctx, img)
	if engine == "" {
		e.add("containers", NotChecked, "found neither docker nor podman")
		return
	}
	e.containers(ctx, engine, img)
}

// containers checks each container of the profile. Stopped ones count too, because
// Hermes restarts them even after the profile has moved to another image.
func (e *exam) containers(ctx context.Context, engine string, img image) {
	filter := "label=hermes-profile=" + e.target.Profile.Name
	if e.target.Profile.Terminal("docker_shared_container_key") != "" {
		e.add("containers", NotChecked, "this profile shares its containers with others")
		return
	}
	ids, err := probe(ctx, engine, "ps", "-a", "--filter", "label=hermes-agent=1", "--filter", filter, "--format", "{{.ID}}")
	if err != nil {
		e.add("containers", NotChecked, err.Error())
		return
	}
	if ids == "" {
		e.add("containers", OK, "none yet")
	}
	for _, id := range strings.Fields(ids) {
		e.container(ctx, engine, id, img)
	}
}

func (e *exam) container(ctx context.Context, engine, id string, img image) {
	name := "container " + id
	out, err := probe(ctx, engine, "container", "inspect", "--format", "{{.State.Running}} {{.Image}} {{.Config.Image}}", id)
	facts := strings.Fields(out)
	if err != nil || len(facts) != 3 {
		e.add(name, NotChecked, cmp.Or(err, fmt.Errorf("inspect printed %q", out)).Error())
		return
	}
	running, imageID, imageName := facts[0] == "true", strings.TrimPrefix(facts[1], "sha256:"), facts[2]
	remove := shell.Join(filepath.Base(engine), "rm", "-f", id)
	// A container is outdated if its image is not the profile's. That includes every
	// container if docker or podman does not have the profile's image at all.
	old := img.name != "" && imageID != img.id
	if old {
		e.add(name, Problem, fmt.Sprintf("still has an old image, %s (%.12s); removing it loses the files outside its mounts", imageName, imageID), remove)
	}
	if !running {
		e.add(name, NotChecked, "stopped, so its rtk was not run")
		return
	}
	out, err = probe(ctx, engine, "exec", id, "bash", "-lc", versionScript)
	switch found := lastVersion(out); {
	case err != nil:
		e.add(name, NotChecked, err.Error())
	case found != "" && found == cmp.Or(e.version, found):
		e.add(name, OK, "runs rtk "+found)
	case old:
		e.addMissingRTK(name, "docker", "has "+rtkNamed(found)+", so commands run as typed")
	default:
		e.addMissingRTK(name, "docker", "has "+rtkNamed(found)+", so commands run as typed; add rtk to the image, and then remove this container", remove)
	}
}

func rtkNamed(version string) string {
	if version == "" {
		return "no rtk"
	}
	return "rtk " + version
}

// findEngine returns the path of the docker or podman that Hermes would use, or "".
func findEngine() string {
	for _, name := range []string{os.Getenv("HERMES_DOCKER_BINARY"), "docker", "podman", "/usr/local/bin/docker",
		"/opt/homebrew/bin/docker", "/Applications/Docker.app/Contents/Resources/bin/docker"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// lastVersion reads rtk's version from the last line of out. A login shell may print
// other lines before it.
func lastVersion(out string) string {
	if version, ok := rtk.ParseVersion(out[strings.LastIndex(out, "\n")+1:]); ok {
		return version
	}
	return ""
}

// probe runs a quick command, and returns its stdout.
func probe(ctx context.Context, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	return outputOf(exec.CommandContext(ctx, program, args...))
}

// outputOf runs cmd and returns its stdout. An error quotes the cause that cmd wrote on stderr.
func outputOf(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	out, err := cmd.Output()
	if err != nil {
		err = failure(cmd, stderr.String(), err)
	}
	return strings.TrimSpace(string(out)), err
}

// failure builds the error for a failed command from one line of its stderr. That is the
// line that starts with "error: " if there is one, and otherwise the last.
func failure(cmd *exec.Cmd, stderr string, err error) error {
	lines := strings.Split(strings.TrimSpace(stderr), "\n")
	cause := lines[len(lines)-1]
	for _, line := range lines {
		if rest, ok := strings.CutPrefix(line, "error: "); ok {
			cause = rest
		}
	}
	return fmt.Errorf("%s failed: %s", filepath.Base(cmd.Path), cmp.Or(cause, err.Error()))
}

// runbox checks the image of Hermes's runbox plugin, if that plugin is enabled or the
// setting backends names it.
func (e *exam) runbox(ctx context.Context) {
	profile := e.target.Profile
	if !profile.UsesRunbox() && !slices.Contains(e.settings.Backends, hermes.Runbox) {
		return
	}
	e.optedIn("runbox", hermes.Runbox, "")
	reachesRunbox := func(hook yamlconf.Value) bool {
		command, matcher := hook.Get("command").String(), hook.Get("matcher").String()
		return strings.Contains(command, "rtk-hook") && strings.Contains(matcher, hermes.Runbox)
	}
	if e.status.ShellHook && !slices.ContainsFunc(profile.Config("hooks", "pre_tool_call").Items(), reachesRunbox) {
		e.add("runbox", e.problemIfOptedIn(hermes.Runbox), "the shell hook's matcher does not name runbox", e.install())
	}
	img := image{
		check: "runbox image", backend: hermes.Runbox, setting: "plugins.entries.runbox.settings.image",
		name: profile.PluginSetting(hermes.Runbox, "image").String(),
	}
	host := profile.PluginSetting(hermes.Runbox, "docker_host").String()
	if host == "" && runtime.GOOS == "darwin" {
		host = "unix://" + filepath.Join(os.Getenv("HOME"), ".colima/runbox/docker.sock") // On macOS the plugin starts its own VM.
	}
	switch engine := findEngine(); {
	case engine != "" && host != "":
		img.lookIn(ctx, engine, "--host", host)
	case engine != "":
		img.lookIn(ctx, engine)
	}
	e.image(ctx, img)
}
