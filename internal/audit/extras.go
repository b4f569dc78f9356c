package audit

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/extras"
	"github.com/rtk-inject/rtk-inject/layer"
	"github.com/rtk-inject/rtk-inject/verify"
)

// obtainTools verifies the tools before any layer is read.
func (e *exam) obtainTools(ctx context.Context) (err error) {
	set, arch := e.opts.Extras, e.image.Platform.Architecture
	if set.CheckArch(arch) == nil { // listExtras reports the rest
		e.tools, err = set.Binaries(ctx, arch)
	}
	return err
}

// listExtras learns what the image must have besides rtk. Its own settings
// stand for the base's: with the hook in them, adding it changes nothing.
func (e *exam) listExtras(ctx context.Context) error {
	items, err := e.extrasFor(ctx, e.files)
	if isExtrasFinding(err) {
		e.add("extras", Failed, "%w", err)
		return nil
	}
	e.items = items
	return err
}

func isExtrasFinding(err error) bool {
	return errors.Is(err, verify.ErrNoBuild) || errors.Is(err, extras.ErrSettings) || layer.LeadsNowhere(err)
}

// extrasFor returns the items that files would get.
func (e *exam) extrasFor(ctx context.Context, files *layer.Base) ([]layer.Item, error) {
	set, arch := e.opts.Extras, e.image.Platform.Architecture
	if err := set.CheckArch(arch); err != nil {
		return nil, err
	}
	env := e.image.Config.Config.Env
	items, err := set.Items(ctx, arch, files, env)
	i := slices.IndexFunc(items, func(item layer.Item) bool { return item.Path == extras.SBOMPath })
	if err != nil || i < 0 {
		return items, err
	}
	// The SBOM carries no date, or else the one that the image was given.
	_, got, err := e.files.Stat(ctx, extras.SBOMPath)
	if layer.LeadsNowhere(err) || err == nil && got.Digest == items[i].Digest {
		return items, nil
	} else if err != nil {
		return nil, err
	}
	var config struct{ Created time.Time }
	_ = json.Unmarshal(e.image.Config.Raw, &config) // without a date, the SBOM is the same again
	return set.Dated(config.Created).Items(ctx, arch, files, env)
}

// checkExtras gives a row to each path that was asked for, or its findings.
func (e *exam) checkExtras(ctx context.Context) error {
	if len(e.items) == 0 {
		return nil
	}
	for _, item := range e.items {
		e.files.Expect(item.Path)
	}

	var faulty []string
	for _, item := range e.items {
		fault, err := e.judgeItem(ctx, item)
		if errors.Is(err, ErrOtherSBOM) {
			faulty = append(faulty, item.Path)
			e.add("extras", Failed, "%w", err)
		} else if layer.LeadsNowhere(err) || errors.Is(err, layer.ErrCannotRun) {
			fault = (&layer.ToolError{Name: item.Path, Err: err}).Error()
		} else if err != nil {
			return err
		}
		if fault == "" {
			continue
		}
		faulty = append(faulty, item.Path)
		if len(faulty) > mostFindings {
			e.add("extras", Failed, "and more")
			return nil
		}
		e.add("extras", Failed, "%s", fault)
	}
	for _, dest := range e.opts.Extras.Destinations() {
		if !slices.ContainsFunc(faulty, func(p string) bool { return layer.IsUnder(p, dest) }) {
			e.add("extras", OK, "%s", e.describeDestination(dest))
		}
	}
	return nil
}

func (e *exam) describeDestination(dest string) string {
	item := e.items[slices.IndexFunc(e.items, func(item layer.Item) bool { return item.Path == dest })]
	if item.Type == tar.TypeDir {
		return dest + ", with all that is copied there"
	}
	return fmt.Sprintf("%s, %s", dest, item.Digest)
}

// judgeItem returns what is wrong with the image's file for item, or nothing.
func (e *exam) judgeItem(ctx context.Context, item layer.Item) (string, error) {
	stat := e.files.Lstat
	if item.Type == tar.TypeDir || item.Extends {
		stat = e.files.Stat
	}
	_, got, err := stat(ctx, item.Path)
	switch {
	case errors.Is(err, layer.ErrMissing):
		return item.Path + " is not in the image", nil
	case err != nil:
		return "", err
	case got.Type != item.Type:
		kinds := map[byte]string{tar.TypeDir: "folder", tar.TypeReg: "regular file", tar.TypeSymlink: "symlink"}
		return fmt.Sprintf("%s is not a %s", item.Path, kinds[item.Type]), nil
	case got.Type == tar.TypeSymlink && got.Link != item.Link:
		return fmt.Sprintf("%s links to %s, not to %s", item.Path, got.Link, item.Link), nil
	case got.Type != tar.TypeReg:
		return "", e.files.CheckMounts(ctx, path.Dir(item.Path))
	case item.Extends && got.Digest != item.Digest:
		return item.Path + " lacks the hook", nil
	case item.Path == extras.SBOMPath && got.Digest != item.Digest:
		return "", fmt.Errorf("%w: got %s, want %s", ErrOtherSBOM, got.Digest, item.Digest)
	case got.Digest != item.Digest:
		return fmt.Sprintf("%s has other content: got %s, want %s", item.Path, got.Digest, item.Digest), nil
	case !item.Extends && describe(got) != describe(&layer.Entry{Mode: item.Mode}):
		return fmt.Sprintf("%s has %s, and should be root's, with mode %04o", item.Path, describe(got), item.Mode), nil
	case item.Extends && got.Mode&0o004 == 0:
		return fmt.Sprintf("%s has %s, so not every user is hooked", item.Path, describe(got)), nil
	}
	if err := e.files.CheckMounts(ctx, item.Path); err != nil || item.Source != "" {
		return "", err
	} else if item.Binary == nil {
		return "", e.files.CheckAccess(ctx, e.image.Config.Config.User, path.Dir(item.Path))
	}
	return e.judgeTool(ctx, item.Binary)
}

// judgeTool holds an executable that is in its place to the rest of rtk's checks.
func (e *exam) judgeTool(ctx context.Context, tool *verify.Binary) (string, error) {
	found, err := e.files.LookPath(ctx, e.image.process(), tool.Name())
	switch {
	case err != nil:
		return "", err
	case found == nil:
		return fmt.Sprintf("%s is not on PATH (%s)", tool.Name(), e.image.process().SearchPath()), nil
	case found.Digest != tool.Digest():
		return fmt.Sprintf("PATH finds another %s first, at %s", tool.Name(), found.Path), nil
	case found.Denied != nil:
		return "", found.Denied
	}
	if loader := tool.ELF().Loader; loader != "" {
		if err := e.files.CheckAccess(ctx, e.image.Config.Config.User, loader); err != nil {
			return "", err
		}
	}
	return "", e.files.CheckLibraries(ctx, tool.ELF(), e.image.Config.Config.Env)
}

// planExtras returns where the extras land in a base, or why they cannot.
func (e *exam) planExtras(ctx context.Context, base *layer.Base) (plan *layer.Plan, findings []string, err error) {
	if e.opts.Extras.Empty() {
		return new(layer.Plan), nil, nil
	}
	items, err := e.extrasFor(ctx, base)
	if err == nil {
		plan, err = base.Plan(ctx, nil, items)
	}
	if isExtrasFinding(err) {
		return new(layer.Plan), []string{"the extras do not fit the base: " + err.Error()}, nil
	}
	return plan, nil, err
}

// additions names all that the image may have besides its base.
func (e *exam) additions() string {
	if e.opts.Extras.Empty() {
		return "rtk"
	}
	return "rtk and the extras"
}
