package audit

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/rootfs"
)

// Planned is an image that is about to be written.
type Planned struct {
	// Process has the files and the settings that the image will have.
	Process
	Architecture string
	// RTK is the file that PATH must find. Without a Binary, its libraries are not checked.
	RTK rootfs.Item
	// Extras are the other files, folders and links that are added. Destinations are
	// the paths among them that were asked for, without the contents of copied folders.
	Extras       []rootfs.Item
	Destinations []string
}

// Outlook lists the problems that [Preflight] finds in an image that is about to be written.
type Outlook struct {
	// Findings are problems that would keep rtk or another added file from working.
	Findings []error
	// BaseFaults are problems that would keep the base from starting even without rtk, in at
	// least one runtime.
	BaseFaults []error
	// Notices name the copied files that the image's USER cannot read. That may be intended, so
	// they are only warnings.
	Notices []error
}

// Preflight applies the rules of [Audit] to a planned image.
func Preflight(ctx context.Context, image Planned) (outlook Outlook, err error) {
	// Skip the files inside a copied folder, because they are written exactly as planned and
	// looking each one up is slow. The exception is a file at a path that runtimes mount over.
	items := slices.DeleteFunc(slices.Clone(image.Extras), func(item rootfs.Item) bool {
		return item.Source != "" && !slices.Contains(image.Destinations, item.Path) && !isMountedOver(item.Path)
	})
	e := &exam{process: image.Process, arch: image.Architecture, placed: &image.RTK, items: items}
	if err := e.checkUnderEachRuntime(ctx); err != nil {
		return outlook, err
	}
	e.checkTelemetry()
	for _, c := range e.Checks {
		if isOwnFinding(c) {
			outlook.Findings = append(outlook.Findings, c.Cause)
		} else if isFinding(c) {
			outlook.BaseFaults = append(outlook.BaseFaults, fmt.Errorf("the base itself may not start: %w", c.Cause))
		}
	}
	for _, dest := range image.Destinations {
		if err := image.checkCopy(ctx, dest); isCannotRun(err) && !isBaseFault(err) {
			outlook.Notices = append(outlook.Notices, aboutFile(dest, err))
		} else if err != nil && !isCannotRun(err) && !rootfs.LeadsNowhere(err) {
			return outlook, err
		}
	}
	return outlook, nil
}

// WouldFail reports whether an rtk of the given digest surely cannot run once it is
// added to a base. It is false if the base's files cannot all be looked up.
func WouldFail(ctx context.Context, base Process, rtk digest.Digest) bool {
	if err := base.checkReach(ctx, path.Dir(rootfs.RTKPath)); isCannotRun(err) {
		return !isBaseFault(err)
	}
	item := rootfs.Item{Path: rootfs.RTKPath, Type: tar.TypeReg, Mode: 0o755, Digest: rtk}
	plan, err := base.Files.PlanRTK(ctx, item)
	if err != nil {
		return errors.Is(err, rootfs.ErrBadPath)
	}
	base.Files = base.Files.With(plan)
	outlook, _ := Preflight(ctx, Planned{Process: base, RTK: item})
	return len(outlook.Findings) > 0
}

// checkCopy returns ErrCannotRun if the image's USER cannot read all that is copied to dest.
func (image Planned) checkCopy(ctx context.Context, dest string) error {
	// All copied files belong to root, so it is enough to check one file of each mode.
	checked := map[[2]int64]bool{}
	for _, item := range image.Extras {
		mode := [2]int64{item.Mode, item.Withheld}
		if item.Source == "" || item.Type == tar.TypeSymlink || checked[mode] || !rootfs.IsUnder(item.Path, dest) {
			continue
		}
		checked[mode] = true
		if err := image.checkReadable(ctx, item.Path); err != nil {
			return err
		}
	}
	return nil
}

// baseFault marks a finding that would keep the image from starting even without rtk.
type baseFault struct{ error }

func (f baseFault) Unwrap() error { return f.error }

func isBaseFault(err error) bool {
	_, is := errors.AsType[baseFault](err)
	return is
}

// isOwnFinding reports whether c is a finding about what was added, and not about the base.
func isOwnFinding(c Check) bool { return isFinding(c) && !isBaseFault(c.Cause) }

// ShadowedError means that PATH finds another file before an executable that was added.
type ShadowedError struct {
	Name  string // of the executable
	Found string // the path of the other file
	// WorkingPath is the image's PATH, with the executable's folder moved to the front.
	WorkingPath string
}

func (e *ShadowedError) Error() string {
	return fmt.Sprintf("PATH finds another %s first, at %s; remove that file, or put %s before it on PATH",
		e.Name, e.Found, path.Dir(rootfs.RTKPath))
}

func (p Process) shadowedBy(found *program) error {
	own := path.Dir(rootfs.RTKPath)
	others := slices.DeleteFunc(strings.Split(p.searchPath(), ":"), func(dir string) bool { return dir == own })
	return &ShadowedError{path.Base(found.path), found.path, strings.Join(append([]string{own}, others...), ":")}
}

func isCannotRun(err error) bool { return errors.Is(err, rootfs.ErrCannotRun) }

// aboutFile rewords an ErrCannotRun for a file that is not a program, so that its message says
// "FILE is out of reach" in place of "rtk cannot run".
func aboutFile(file string, err error) error { return fileError{file, err} }

type fileError struct {
	file string
	error
}

func (e fileError) Error() string {
	return strings.Replace(e.error.Error(), rootfs.ErrCannotRun.Error(), e.file+" is out of reach", 1)
}

func (e fileError) Unwrap() error { return e.error }
