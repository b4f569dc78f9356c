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
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/shell"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// exitFinding is the exit code of `rtk-inject verify` for an image that fails a check.
const exitFinding = 3

// A verdict is the result of `rtk-inject verify` for an image.
type verdict struct {
	good  bool
	cause string // why the image failed, if it did
	err   error  // why the image could not be checked
}

// An image is the container image that a Hermes backend runs. It is in a registry, or in
// the local store of an engine (docker or podman).
type image struct {
	check   string // the name of its check in the report
	backend string
	setting string // the key of Hermes's config that names it
	name    string
	engine  []string // the command and options of the engine that has it; nil if none does
	id      string
	absent  error // the engine's error, if it was asked for the image and does not have it
}

func (e *exam) terminalImage(backend string) image {
	key := strings.TrimSuffix(backend, "_sandbox") + "_image"
	name := strings.TrimPrefix(e.target.Profile.Terminal(key), "docker://")
	return image{check: "image", backend: backend, setting: "terminal." + key, name: name}
}

// lookIn records whether docker or podman has a local copy of the image. Containers start
// from that copy, so it is checked instead of the one in the registry.
func (img *image) lookIn(ctx context.Context, engine ...string) {
	if img.name == "" {
		return
	}
	inspect := slices.Concat(engine[1:], []string{"image", "inspect", "--format", "{{.Id}}", "--", img.name})
	id, err := probe(ctx, engine[0], inspect...)
	if img.absent = err; err == nil {
		img.engine, img.id = engine, strings.TrimPrefix(id, "sha256:")
	}
}

// image checks that an image has this machine's version of rtk.
func (e *exam) image(ctx context.Context, img image) {
	if img.name == "" {
		e.add(img.check, NotChecked, img.setting+" is not set, and its default differs by version",
			e.hermes("config", "set", img.setting, "IMAGE"))
		return
	}
	v, known := e.verified[img.name+" "+img.id]
	if !known {
		v = e.verify(ctx, img)
		e.verified[img.name+" "+img.id] = v
	}
	wanted := strings.TrimSpace("rtk " + e.version)
	switch {
	case v.err != nil:
		detail := img.name + ": " + v.err.Error()
		if img.absent != nil {
			detail += "; and for a local copy, " + img.absent.Error()
		}
		e.add(img.check, NotChecked, detail, img.piped(e.inject("verify", img.source())))
	case v.good:
		e.add(img.check, OK, img.name+" has "+wanted)
	default:
		twin := twinName(img.name, e.version)
		detail := strings.TrimSuffix(img.name+" has no working "+wanted+": "+v.cause, ": ")
		e.addMissingRTK(img.check, img.backend, detail, e.addRTK(img, twin), e.hermes("config", "set", img.setting, twin))
	}
}

// addRTK returns the command line that makes a copy of the image with rtk added. The copy
// gets the name in twin, and goes to the same registry or local store.
func (e *exam) addRTK(img image, twin string) string {
	if img.engine == nil {
		return e.inject("add", img.name, twin)
	}
	destination := "-"
	// Name the copy explicitly, because `docker save` of a digest records no name from which
	// rtk-inject could derive one.
	if strings.Contains(img.name, "@") {
		destination = "docker-archive:-:" + twin
	}
	return img.piped(e.inject("add", "-", destination)) + " | " + img.command("load")
}

// source returns the argument that names the image for rtk-inject. It is "-" for a local
// image, which is piped in.
func (img image) source() string {
	if img.engine != nil {
		return "-"
	}
	return img.name
}

// piped puts `docker save IMAGE |` before a command line, if the image is local.
func (img image) piped(command string) string {
	if img.engine == nil {
		return command
	}
	return img.command("save", img.saved()) + " | " + command
}

// saved returns the image's name for `docker save`. It always has a tag, because docker
// would otherwise save every tag.
func (img image) saved() string {
	if strings.Contains(filepath.Base(img.name), ":") {
		return img.name
	}
	return img.name + ":latest"
}

func (img image) command(args ...string) string {
	return shell.Join(slices.Concat([]string{filepath.Base(img.engine[0])}, img.engine[1:], args)...)
}

func twinName(name, version string) string {
	name, _, _ = strings.Cut(name, "@")
	_, tag, _ := strings.Cut(filepath.Base(name), ":")
	return strings.TrimSuffix(name, ":"+tag) + ":" + twintag.Of(cmp.Or(tag, "latest"), version)
}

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
	report, err := img.feed(ctx, verify)
	if err != nil && verify.ProcessState.ExitCode() != exitFinding {
		return verdict{err: err}
	}
	var causes []string
	for _, detail := range gjson.Get(report, `platforms.#.checks.#(status=="failed")#.detail|@flatten`).Array() {
		if !slices.Contains(causes, detail.Str) {
			causes = append(causes, detail.Str)
		}
	}
	return verdict{good: err == nil, cause: strings.Join(causes, "; ")}
}

// feed runs cmd and returns its stdout. A local image is piped to its stdin as an archive.
func (img image) feed(ctx context.Context, cmd *exec.Cmd) (string, error) {
	if img.engine == nil {
		return outputOf(cmd)
	}
	var stderr bytes.Buffer
	save := exec.CommandContext(ctx, img.engine[0], slices.Concat(img.engine[1:], []string{"save", img.saved()})...)
	save.Stderr = &stderr
	archive, err := save.StdoutPipe()
	if err == nil {
		err = save.Start()
	}
	if err != nil {
		return "", err
	}
	cmd.Stdin = archive
	out, err := outputOf(cmd)
	archive.Close()
	// Either end of the pipe may have made the other fail, so report both errors.
	if saveErr := save.Wait(); err != nil && saveErr != nil && stderr.Len() > 0 {
		err = fmt.Errorf("%w; %w", failure(save, stderr.String(), saveErr), err)
	}
	return out, err
}
