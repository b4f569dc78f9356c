package audit

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/verify"
)

// Process describes the environment in which a container of an image starts a command: the
// image's files, and the user, variables and working folder from its config.
type Process struct {
	Files      *rootfs.Base
	User       string
	Env        []string // KEY=VALUE
	WorkingDir string
}

// searchPath returns PATH, or the runtimes' default.
func (p Process) searchPath() string {
	if list, ok := oci.Getenv(p.Env, "PATH"); ok {
		return list
	}
	return oci.DefaultPath
}

// lacksValue reports whether the last entry of Env for a variable is its bare
// name. Runtimes then unset it, take it from the host, or refuse to start.
func (p Process) lacksValue(key string) bool {
	for _, entry := range slices.Backward(p.Env) {
		if entry == key || strings.HasPrefix(entry, key+"=") {
			return entry == key
		}
	}
	return false
}

// candidates returns the paths at which a search of PATH looks for name.
func (p Process) candidates(name string) []string {
	var paths []string
	for dir := range strings.SplitSeq(p.searchPath(), ":") {
		if !path.IsAbs(dir) {
			dir = path.Join("/", p.WorkingDir) + "/" + dir
		}
		// path.Join would be wrong: after a symlink, ".." is not the lexical parent.
		paths = append(paths, strings.TrimRight(dir, "/")+"/"+name)
	}
	return paths
}

// ExpectPrograms announces the paths that the checks of these executables will look up, so
// that one pass over each layer finds them all.
func (p Process) ExpectPrograms(programs ...*verify.Binary) {
	for _, bin := range programs {
		p.Files.Expect(p.candidates(bin.Name())...)
		p.Files.ExpectCopies(bin.Reader().Size())
		if facts := bin.ELF(); !facts.Static() {
			p.Files.Expect(slices.AppendSeq([]string{facts.Loader}, maps.Keys(facts.Needs))...)
		}
	}
}

// program is a file that a search of PATH found.
type program struct {
	path, realPath string
	*rootfs.Entry
	// denied, if not nil, is the ErrCannotRun that says why the process cannot execute it.
	denied error
}

// lookPath searches PATH as a shell does, and returns the first file that the
// process may execute. As in runc, the search also ends at an executable that the
// process can see but may not run. Failing both, it returns the first file of that
// name, or nil.
func (p Process) lookPath(ctx context.Context, name string) (*program, error) {
	p.Files.Expect(p.candidates(name)...)
	var first *program
	for _, candidate := range p.candidates(name) {
		realPath, e, err := p.Files.Stat(ctx, candidate)
		if rootfs.LeadsNowhere(err) || err == nil && e.Type != tar.TypeReg {
			continue
		} else if err != nil {
			return nil, err
		}
		found := &program{candidate, realPath, e, p.checkReach(ctx, candidate)}
		if !errors.Is(found.denied, rootfs.ErrCannotRun) {
			return found, found.denied
		}
		dir, _ := path.Split(candidate)
		if root := (account{}); p.checkReach(ctx, dir) == nil && root.may(execute, e) {
			return found, nil
		}
		first = cmp.Or(first, found)
	}
	return first, nil
}

// checkReach returns rootfs.ErrCannotRun unless the process can get to a path, and
// may execute the file or enter the folder there. A missing path passes.
func (p Process) checkReach(ctx context.Context, target string) error {
	if err := p.checkMounts(ctx, target); err != nil {
		return err
	}
	return p.checkPermissions(ctx, target, execute)
}

// checkReadable returns rootfs.ErrCannotRun unless the process may read the file or folder at a path.
func (p Process) checkReadable(ctx context.Context, target string) error {
	return p.checkPermissions(ctx, target, read)
}

// mountPoints are the places where every runtime mounts something over the image.
var mountPoints = []string{"/dev", "/proc", "/sys", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf"}

func isMountedOver(p string) bool {
	return slices.ContainsFunc(mountPoints, func(mount string) bool { return rootfs.IsUnder(p, mount) })
}

// checkMounts returns ErrCannotRun if the way to target leads through a place,
// such as /dev, that a container does not take from its image.
func (p Process) checkMounts(ctx context.Context, target string) error {
	steps, err := p.Files.Walk(ctx, target)
	for _, step := range steps {
		if slices.Contains(mountPoints, step.Path) {
			return fmt.Errorf("%w: %s leads into %s, which runtimes mount over; choose another place, or mend the link that leads there", rootfs.ErrCannotRun, target, step.Path)
		}
	}
	return err
}
