package layer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/verify"
)

// ErrCannotRun means that an image keeps a program from running.
var ErrCannotRun = errors.New("rtk cannot run")

// ToolError says that an error, such as ErrCannotRun, is about an executable
// other than rtk.
type ToolError struct {
	Name string
	Err  error
}

func (e *ToolError) Error() string {
	return strings.Replace(e.Err.Error(), ErrCannotRun.Error(), e.Name+" cannot run", 1)
}

func (e *ToolError) Unwrap() error { return e.Err }

// CheckLibraries returns ErrCannotRun unless the base has the loader, the
// libraries and the symbol versions that program needs. env is the image's
// environment. A static program needs nothing, and no layer is read for it.
func (b *Base) CheckLibraries(ctx context.Context, program verify.ELF, env []string) error {
	if program.Static() {
		return nil
	}
	var dirs []string
	if list, ok := oci.Getenv(env, "LD_LIBRARY_PATH"); ok {
		dirs = slices.DeleteFunc(strings.Split(list, ":"), func(dir string) bool { return !path.IsAbs(dir) })
	}
	names := slices.Sorted(maps.Keys(program.Needs))
	b.Expect(slices.Concat(dirs, names)...)

	loaderPath, loader, err := b.findELF(ctx, program.Arch, program.Loader)
	if err != nil {
		return err
	} else if loader == nil {
		return fmt.Errorf("%w: it is dynamically linked, and the image lacks the loader %s", ErrCannotRun, program.Loader)
	}
	// A distribution keeps the C library beside the loader's real file.
	dirs = append(dirs, path.Dir(loaderPath))
	if machine, ok := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[program.Arch]; ok {
		dirs = append(dirs, "/lib/"+machine+"-linux-gnu", "/usr/lib/"+machine+"-linux-gnu")
	}
	dirs = append(dirs, "/lib64", "/usr/lib64", "/lib", "/usr/lib", "/usr/local/lib")

	for _, name := range names {
		var candidates []string
		for _, dir := range dirs {
			candidates = append(candidates, path.Join(dir, name))
		}
		found, library, err := b.findELF(ctx, program.Arch, candidates...)
		if err != nil {
			return err
		} else if library == nil {
			return fmt.Errorf("%w: it is dynamically linked, and the image lacks %s", ErrCannotRun, name)
		}
		missing := slices.DeleteFunc(slices.Clone(program.Needs[name]), func(v string) bool { return slices.Contains(library.Provides, v) })
		if len(missing) > 0 {
			return fmt.Errorf("%w: it needs %s, which the image's %s lacks", ErrCannotRun, strings.Join(missing, ", "), found)
		}
	}
	return nil
}

// findELF returns the first candidate that is an ELF file for arch, or nil.
func (b *Base) findELF(ctx context.Context, arch string, candidates ...string) (string, *verify.ELF, error) {
	for _, p := range candidates {
		realPath, e, err := b.Stat(ctx, p)
		if LeadsNowhere(err) {
			continue
		} else if err != nil {
			return "", nil, err
		}
		if e.ELF != nil && e.ELF.Arch == arch {
			return realPath, e.ELF, nil
		}
	}
	return "", nil, nil
}
