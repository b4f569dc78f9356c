package layer

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/verify"
)

// Process is how an image's config starts a command.
type Process struct {
	User       string
	Env        []string // KEY=VALUE
	WorkingDir string
}

// SearchPath returns PATH, or the runtimes' default.
func (p Process) SearchPath() string {
	if list, ok := oci.Getenv(p.Env, "PATH"); ok {
		return list
	}
	return oci.DefaultPath
}

// Candidates returns the paths at which a search of PATH looks for name.
func (p Process) Candidates(name string) []string {
	var paths []string
	for dir := range strings.SplitSeq(p.SearchPath(), ":") {
		if !path.IsAbs(dir) {
			dir = path.Join("/", p.WorkingDir) + "/" + dir
		}
		// Not path.Join: after a symlink, ".." is not the lexical parent.
		paths = append(paths, strings.TrimRight(dir, "/")+"/"+name)
	}
	return paths
}

// Program is a file that a search of PATH has come upon.
type Program struct {
	Path, RealPath string
	*Entry
	// Denied, an ErrCannotRun, says why the process cannot execute it.
	Denied error
}

// LookPath searches as a shell does. It returns the first file that the process
// may execute, or else the first file at all, or else nil. A program that is
// closed to the process ends the search too, as it does for runc.
func (b *Base) LookPath(ctx context.Context, proc Process, name string) (*Program, error) {
	return b.search(ctx, proc.User, proc.Candidates(name))
}

func (b *Base) search(ctx context.Context, user string, candidates []string) (*Program, error) {
	b.Expect(candidates...)
	var first *Program
	for _, p := range candidates {
		realPath, e, err := b.Stat(ctx, p)
		if LeadsNowhere(err) || err == nil && e.Type != tar.TypeReg {
			continue
		} else if err != nil {
			return nil, err
		}
		found := &Program{p, realPath, e, b.CheckMounts(ctx, p)}
		if found.Denied == nil {
			found.Denied = b.CheckAccess(ctx, user, p)
		}
		if !errors.Is(found.Denied, ErrCannotRun) {
			return found, found.Denied
		}
		dir, _ := path.Split(p)
		isVisible := b.CheckMounts(ctx, p) == nil && b.CheckAccess(ctx, user, dir) == nil
		if root := (Account{}); isVisible && root.mayExecute(e) {
			return found, nil
		}
		first = cmp.Or(first, found)
	}
	return first, nil
}

// mountPoints are where every runtime mounts something over the image.
var mountPoints = []string{"/dev", "/proc", "/sys", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf"}

// CheckMounts returns ErrCannotRun if the way to p leads through a place, such
// as /dev, that a container does not take from its image.
func (b *Base) CheckMounts(ctx context.Context, p string) error {
	steps, err := b.walk(ctx, p)
	for _, s := range steps {
		if slices.Contains(mountPoints, s.path) {
			return fmt.Errorf("%w: %s leads into %s, which runtimes mount over", ErrCannotRun, p, s.path)
		}
	}
	return err
}

// Hazards returns what may keep proc from running bin, once l, which Build
// returned for it, is added: another rtk on PATH, an undefined USER, and
// [Base.Faults]. It reads no further layer, so an empty result is no proof.
func (b *Base) Hazards(ctx context.Context, proc Process, l *Layer, bin *verify.Binary) ([]error, error) {
	lowest := len(b.layers)
	for lowest > 0 && b.indexes[lowest-1] != nil {
		lowest--
	}
	read, hazards := b.slice(lowest, len(b.layers)), b.Faults()
	for _, err := range []error{read.checkUser(ctx, proc.User, lowest == 0), read.checkShadowed(ctx, proc, l, bin)} {
		if errors.Is(err, ErrCannotRun) {
			hazards = append(hazards, err)
		} else if err != nil {
			return nil, err
		}
	}
	return hazards, nil
}

// checkUser resolves a USER, unless b is not the whole image and lacks a table
// that this takes.
func (b *Base) checkUser(ctx context.Context, user string, whole bool) error {
	if user == "" || len(b.layers) == 0 {
		return nil
	}
	tables := []string{passwdFile}
	if strings.Contains(user, ":") {
		tables = append(tables, groupFile)
	}
	for _, file := range tables {
		if _, _, err := b.Stat(ctx, file); LeadsNowhere(err) && !whole {
			return nil
		}
	}
	_, err := b.Account(ctx, user)
	return err
}

// checkShadowed looks for another rtk that PATH finds before l's.
func (b *Base) checkShadowed(ctx context.Context, proc Process, l *Layer, bin *verify.Binary) error {
	if !slices.ContainsFunc(b.indexes, func(x *index) bool { return x.StrayRTK }) {
		return nil // so an unusual PATH costs no second read
	}
	candidates := proc.Candidates(path.Base(Path))
	b.Expect(candidates...)
	for i, p := range candidates {
		steps, err := b.walk(ctx, p)
		if err != nil && !LeadsNowhere(err) {
			return err
		} else if slices.ContainsFunc(steps, func(s step) bool { return s.path == l.RealPath }) || p == Path {
			candidates = candidates[:i]
			break
		}
	}
	other, err := b.search(ctx, proc.User, candidates)
	if err != nil || other == nil || other.Denied != nil || other.Digest == bin.Digest() {
		return err
	}
	return fmt.Errorf("%w by its name: PATH finds %s first, which is another file; remove that from the base, or put %s before it",
		ErrCannotRun, other.Path, path.Dir(Path))
}
