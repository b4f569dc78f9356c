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
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/verify"
)

// obtainTools downloads and verifies the expected executables other than rtk, so that a
// failure shows before any layer is read.
func (e *exam) obtainTools(ctx context.Context) (err error) {
	if e.opts.Extras.CheckArch(e.arch) == nil { // listExtras reports a tool that has no build
		e.tools, err = e.opts.Extras.Binaries(ctx, e.arch)
	}
	return err
}

// listExtras works out which files the image must have besides rtk. The expected settings of
// each agent are the image's own with the hook added, so they match exactly if the image
// already has the hook.
func (e *exam) listExtras(ctx context.Context) error {
	items, err := e.extrasFor(ctx, e.process.Files)
	if isExtrasFinding(err) {
		e.add("extras", Failed, "%w", err)
		return nil
	}
	e.items = items
	return err
}

func isExtrasFinding(err error) bool {
	return errors.Is(err, verify.ErrNoBuild) || errors.Is(err, extras.ErrSettings) || rootfs.LeadsNowhere(err)
}

// extrasFor returns the items that would be added to an image with the given files.
func (e *exam) extrasFor(ctx context.Context, files *rootfs.Base) ([]rootfs.Item, error) {
	set, env := e.opts.Extras, e.process.Env
	if err := set.CheckArch(e.arch); err != nil {
		return nil, err
	}
	items, err := set.Items(ctx, e.arch, files, env)
	i := slices.IndexFunc(items, func(item rootfs.Item) bool { return item.Path == extras.SBOMPath })
	if err != nil || i < 0 {
		return items, err
	}
	// The image's SBOM may be undated, or dated with the image's creation time. Try both.
	isUndated, err := e.process.Files.Holds(ctx, extras.SBOMPath, items[i])
	if isUndated || rootfs.LeadsNowhere(err) {
		return items, nil
	} else if err != nil {
		return nil, err
	}
	var config struct{ Created time.Time }
	_ = json.Unmarshal(e.image.Config.Raw, &config) // if the config has no date, the undated SBOM is expected
	return set.Dated(config.Created).Items(ctx, e.arch, files, env)
}

// checkExtras adds a failed check for each expected file that is missing or wrong. Except in a
// preflight, it also adds a passed check for each destination that is right.
func (e *exam) checkExtras(ctx context.Context) error {
	if len(e.items) == 0 {
		return nil
	}
	for _, item := range e.items {
		e.process.Files.Expect(item.Path)
	}

	var faulty []string
	for _, item := range e.items {
		finding, err := e.judgeItem(ctx, item)
		switch {
		case isCannotRun(err) && item.Binary != nil:
			finding = &rootfs.ToolError{Name: item.Path, Err: err}
		case isCannotRun(err), rootfs.LeadsNowhere(err):
			finding = aboutFile(item.Path, err)
		case err != nil:
			return err
		case finding == nil:
			continue
		}
		if faulty = append(faulty, item.Path); len(faulty) > maxFindings {
			e.add("extras", Failed, "and more")
			return nil
		}
		e.add("extras", Failed, "%w", finding)
	}
	if e.placed != nil {
		return nil
	}
	for _, dest := range e.opts.Extras.Destinations() {
		if !slices.ContainsFunc(faulty, func(p string) bool { return rootfs.IsUnder(p, dest) }) {
			e.add("extras", OK, "%s", e.describeDestination(dest))
		}
	}
	return nil
}

func (e *exam) describeDestination(dest string) string {
	item := e.items[slices.IndexFunc(e.items, func(item rootfs.Item) bool { return item.Path == dest })]
	if item.Type == tar.TypeDir {
		return dest + ", with all that is copied there"
	}
	return fmt.Sprintf("%s, %s", dest, item.Digest)
}

// judgeItem compares an expected file, folder or link with what the image has at its path, and
// returns the difference or nil. The error is ErrCannotRun if the two match, but a container
// could not use the file.
func (e *exam) judgeItem(ctx context.Context, item rootfs.Item) (finding, err error) {
	stat := e.process.Files.Lstat
	if item.Type == tar.TypeDir || item.Extends {
		stat = e.process.Files.Stat
	}
	_, got, err := stat(ctx, item.Path)
	switch {
	case errors.Is(err, rootfs.ErrMissing):
		return fmt.Errorf("%s is not in the image", item.Path), nil
	case err != nil:
		return nil, err
	case got.Type != item.Type:
		kinds := map[byte]string{tar.TypeDir: "folder", tar.TypeReg: "regular file", tar.TypeSymlink: "symlink"}
		return fmt.Errorf("%s is not a %s", item.Path, kinds[item.Type]), nil
	case got.Type == tar.TypeSymlink && got.Link != item.Link:
		return fmt.Errorf("%s links to %s, not to %s", item.Path, got.Link, item.Link), nil
	case got.Type != tar.TypeReg:
		return nil, e.process.checkMounts(ctx, path.Dir(item.Path))
	}

	content, err := e.process.Files.Digest(ctx, item.Path)
	switch {
	case err != nil:
		return nil, err
	case item.Extends && content != item.Digest:
		return fmt.Errorf("%s lacks the hook", item.Path), nil
	case item.Path == extras.SBOMPath && content != item.Digest:
		return fmt.Errorf("%w: got %s, want %s", ErrOtherSBOM, content, item.Digest), nil
	case content != item.Digest:
		return fmt.Errorf("%s has other content: got %s, want %s", item.Path, content, item.Digest), nil
	case !item.Extends && describe(got) != describe(&rootfs.Entry{Mode: item.Mode}):
		return fmt.Errorf("%s has %s, but should belong to root and have mode %04o", item.Path, describe(got), item.Mode), nil
	}
	switch err := e.process.checkMounts(ctx, item.Path); {
	case err != nil || item.Source != "": // a copy may be meant for root alone
		return nil, err
	case item.Binary == nil:
		return nil, e.process.checkReadable(ctx, item.Path)
	}
	return e.judgeTool(ctx, item)
}

// judgeTool checks that a search of PATH finds an added executable before any other of that
// name, and that it can run in the image.
func (e *exam) judgeTool(ctx context.Context, tool rootfs.Item) (finding, err error) {
	name, facts := tool.Binary.Name(), tool.Binary.ELF()
	found, err := e.process.lookPath(ctx, name)
	if err != nil {
		return nil, err
	} else if found == nil {
		return fmt.Errorf("%s is not on PATH (%s)", name, e.process.searchPath()), nil
	}
	switch isOurs, err := e.process.Files.Holds(ctx, found.realPath, tool); {
	case err != nil:
		return nil, err
	case !isOurs:
		return e.process.shadowedBy(found), nil
	case found.denied != nil || facts.Static():
		return nil, found.denied
	}
	if err := e.process.checkReach(ctx, facts.Loader); err != nil {
		return nil, err
	}
	return nil, e.process.CheckLibraries(ctx, facts)
}

// planExtras returns the plan of the layer that would add the extras to a base. If they do not
// fit that base, it returns an empty plan and a finding that says why.
func (e *exam) planExtras(ctx context.Context, base *rootfs.Base) (plan *rootfs.Plan, findings []string, err error) {
	if e.opts.Extras.Empty() {
		return new(rootfs.Plan), nil, nil
	}
	items, err := e.extrasFor(ctx, base)
	if err == nil {
		plan, err = base.Plan(ctx, nil, items)
	}
	if isExtrasFinding(err) {
		return new(rootfs.Plan), []string{"the extras do not fit the base: " + err.Error()}, nil
	}
	return plan, nil, err
}

// additions says in words what the image may have besides its base.
func (e *exam) additions() string {
	if e.opts.Extras.Empty() {
		return "rtk"
	}
	return "rtk and the extras"
}
