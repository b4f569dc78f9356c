package doctor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/hook/rtk"
	"github.com/rtk-inject/rtk-inject/internal/hook/shell"
	"github.com/rtk-inject/rtk-inject/internal/image/twintag"
)

// versionScript succeeds without rtk too, so that a failure is the probe's own.
const versionScript = "echo; rtk --version 2>/dev/null || true"

// exitFinding is how `rtk-inject verify` says no.
const exitFinding = 3

// A verdict is what `rtk-inject verify` made of an image.
type verdict struct {
	good bool
	err  error // it could not check
}

// An image is a profile's, in a registry or in an engine's local store.
type image struct {
	name   string
	engine string // the docker or podman that has it, if one does
	id     string
}

func (e *exam) docker(ctx context.Context) {
	img := image{name: e.target.Profile.Terminal("docker_image")}
	engine := findEngine()
	if engine != "" && img.name != "" {
		if id, err := probe(ctx, engine, "image", "inspect", "--format", "{{.Id}}", "--", img.name); err == nil {
			img.engine, img.id = engine, strings.TrimPrefix(id, "sha256:")
		}
	}
	e.image(ctx, "docker", img)
	if engine == "" {
		e.add("containers", NotChecked, "found neither docker nor podman")
		return
	}
	e.containers(ctx, engine, img)
}

func (e *exam) cloudImage(ctx context.Context, backend string) {
	name := e.target.Profile.Terminal(imageKey(backend))
	e.image(ctx, backend, image{name: strings.TrimPrefix(name, "docker://")})
}

func imageKey(backend string) string { return strings.TrimSuffix(backend, "_sandbox") + "_image" }

func (e *exam) image(ctx context.Context, backend string, img image) {
	key := "terminal." + imageKey(backend)
	if img.name == "" {
		e.add("image", NotChecked, key+" is not set, and Hermes's default differs by version", e.hermes("config", "set", key, "IMAGE"))
		return
	}
	v, known := e.verified[img.name]
	if !known {
		v = e.verify(ctx, img)
		e.verified[img.name] = v
	}
	wanted := strings.TrimSpace("rtk " + e.version)
	switch {
	case v.err != nil:
		e.add("image", NotChecked, img.name+": "+v.err.Error(), img.piped(e.inject("verify", img.source())))
	case v.good:
		e.add("image", OK, img.name+" has "+wanted)
	default:
		twin := twinName(img.name, e.version)
		add := e.inject("add", img.name, twin)
		if img.engine != "" {
			add = img.piped(e.inject("add", "-", "docker-archive:rtk-image.tar:"+twin)) + " && " + shell.Join(filepath.Base(img.engine), "load", "-i", "rtk-image.tar")
		}
		e.add("image", e.lacking(backend), img.name+" has no working "+wanted, add, e.hermes("config", "set", key, twin))
	}
}

// source names the image for rtk-inject, and piped feeds it a local one.
func (img image) source() string {
	if img.engine != "" {
		return "-"
	}
	return img.name
}

func (img image) piped(command string) string {
	if img.engine == "" {
		return command
	}
	return shell.Join(filepath.Base(img.engine), "save", img.name) + " | " + command
}

func twinName(name, version string) string {
	name, _, _ = strings.Cut(name, "@")
	_, tag, _ := strings.Cut(filepath.Base(name), ":")
	return strings.TrimSuffix(name, ":"+tag) + ":" + twintag.Of(cmp.Or(tag, "latest"), version)
}

// verify prefers the engine's copy of an image, since that is the one that runs.
func (e *exam) verify(ctx context.Context, img image) verdict {
	inject, found := proc.LookPath("rtk-inject", os.Getenv("PATH")+string(os.PathListSeparator)+filepath.Dir(e.Self))
	if !found {
		return verdict{err: errors.New("rtk-inject is not on PATH")}
	}
	if strings.HasPrefix(img.name, "-") {
		return verdict{err: errors.New("not the name of an image")}
	}
	ctx, cancel := context.WithTimeout(ctx, verifyLimit)
	defer cancel()
	verify := exec.CommandContext(ctx, inject, append([]string{"verify", img.source(), "--json"}, e.versionFlag()...)...)
	if img.engine != "" {
		save := exec.CommandContext(ctx, img.engine, "save", img.name)
		archive, err := save.StdoutPipe()
		if err == nil {
			err = save.Start()
		}
		if err != nil {
			return verdict{err: err}
		}
		// If the archive is cut short, verify says so.
		defer func() { archive.Close(); _ = save.Wait() }()
		verify.Stdin = archive
	}
	_, err := output(verify)
	if err != nil && verify.ProcessState.ExitCode() != exitFinding {
		return verdict{err: err}
	}
	return verdict{good: err == nil}
}

// containers looks at stopped ones too: Hermes starts them again, by label,
// whatever image the profile names by then.
func (e *exam) containers(ctx context.Context, engine string, img image) {
	filter := "label=hermes-profile=" + e.target.Profile.Name
	if e.target.Profile.Terminal("docker_shared_container_key") != "" {
		e.add("containers", NotChecked, "this profile shares its containers with others")
		return
	}
	ids, err := probe(ctx, engine, "ps", "-a", "--filter", "label=hermes-agent=1", "--filter", filter, "--format", "{{.ID}}")
	if err != nil {
		e.add("containers", NotChecked, err.Error())
	} else if ids == "" {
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
	// If the engine lacks the profile's image, no container can be running it.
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
		e.add(name, e.lacking("docker"), "has "+cmp.Or(found, "no")+" rtk, so commands run unchanged")
	default:
		e.add(name, e.lacking("docker"), "has "+cmp.Or(found, "no")+" rtk, so commands run unchanged; mend the image first", remove)
	}
}

// findEngine looks where Hermes does.
func findEngine() string {
	for _, name := range []string{os.Getenv("HERMES_DOCKER_BINARY"), "docker", "podman", "/usr/local/bin/docker",
		"/opt/homebrew/bin/docker", "/Applications/Docker.app/Contents/Resources/bin/docker"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// lastVersion passes over whatever a login shell printed first.
func lastVersion(out string) string {
	if version, ok := rtk.ParseVersion(out[strings.LastIndex(out, "\n")+1:]); ok {
		return version
	}
	return ""
}

func probe(ctx context.Context, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	return output(exec.CommandContext(ctx, program, args...))
}

// output runs cmd. Its error holds the last line that cmd wrote on stderr.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	out, err := cmd.Output()
	if err != nil {
		text := strings.TrimSpace(stderr.String())
		return "", fmt.Errorf("%s failed: %s", filepath.Base(cmd.Path), cmp.Or(text[strings.LastIndex(text, "\n")+1:], err.Error()))
	}
	return strings.TrimSpace(string(out)), nil
}
