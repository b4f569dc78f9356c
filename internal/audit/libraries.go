package audit

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/verify"
)

// maxLoaderFiles bounds the files that ld.so.conf may include.
const maxLoaderFiles = 1000

var binDir = path.Dir(rootfs.RTKPath)

// CheckLibraries returns rootfs.ErrCannotRun unless the image has the loader, the
// libraries and the symbol versions that a program in rtk's folder needs.
func (p Process) CheckLibraries(ctx context.Context, program verify.ELF) error {
	if program.Static() {
		return nil
	}
	names := slices.Sorted(maps.Keys(program.Needs))
	p.Files.Expect(append(names, program.Loader)...)
	loaderPath, loader, err := p.findELF(ctx, program.Arch, program.Loader)
	if err != nil {
		return err
	} else if loader == nil {
		return fmt.Errorf("%w: it is dynamically linked, and the image lacks the loader %s", rootfs.ErrCannotRun, program.Loader)
	}

	list := strings.NewReplacer("$ORIGIN", binDir, "${ORIGIN}", binDir).Replace(program.RunPath)
	if fromEnv, ok := oci.Getenv(p.Env, "LD_LIBRARY_PATH"); ok && !p.lacksValue("LD_LIBRARY_PATH") {
		list = fromEnv + ":" + list
	}
	firstDirs := slices.DeleteFunc(strings.Split(list, ":"), func(dir string) bool { return !path.IsAbs(dir) })
	// A distribution keeps the C library beside the loader's real file.
	usualDirs := []string{path.Dir(loaderPath)}
	if machine, ok := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[program.Arch]; ok {
		usualDirs = append(usualDirs, "/lib/"+machine+"-linux-gnu", "/usr/lib/"+machine+"-linux-gnu")
	}
	usualDirs = append(usualDirs, "/lib64", "/usr/lib64", "/lib", "/usr/lib")

	for _, name := range names {
		// Try the usual folders first, and read the loader's settings only if that fails. Shared
		// scans do not include those files, so reading them may cost a download. They are not
		// consulted for a C library that is too old, because that must match the loader.
		found, err := p.checkLibrary(ctx, program, name, pathsIn(slices.Concat(firstDirs, usualDirs), name))
		isPartOfLibc := found && (strings.HasPrefix(name, "libc.") || strings.HasPrefix(name, "libm."))
		if isCannotRun(err) && !isPartOfLibc {
			var configured []string
			if configured, err = p.configuredLibraries(ctx, program.Loader, name); err == nil {
				_, err = p.checkLibrary(ctx, program, name, slices.Concat(pathsIn(firstDirs, name), configured, pathsIn(usualDirs, name)))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func pathsIn(dirs []string, name string) (paths []string) {
	for _, dir := range dirs {
		paths = append(paths, strings.TrimRight(dir, "/")+"/"+name) // path.Join would resolve ".." before symlinks
	}
	return paths
}

// checkLibrary reports whether one of the candidates is the library called name.
// The error is ErrCannotRun if none is, or if the first lacks a symbol version.
func (p Process) checkLibrary(ctx context.Context, program verify.ELF, name string, candidates []string) (found bool, err error) {
	realPath, library, err := p.findELF(ctx, program.Arch, candidates...)
	if err != nil {
		return false, err
	} else if library == nil {
		return false, fmt.Errorf("%w: it is dynamically linked, and the image lacks %s", rootfs.ErrCannotRun, name)
	}
	missing := slices.DeleteFunc(slices.Clone(program.Needs[name]), func(v string) bool { return slices.Contains(library.Provides, v) })
	if len(missing) > 0 {
		return true, fmt.Errorf("%w: it needs %s, which the image's %s lacks", rootfs.ErrCannotRun, strings.Join(missing, ", "), realPath)
	}
	return true, nil
}

// findELF returns the first candidate that is an ELF file for arch, or nil.
func (p Process) findELF(ctx context.Context, arch string, candidates ...string) (string, *verify.ELF, error) {
	p.Files.Expect(candidates...)
	for _, candidate := range candidates {
		realPath, e, err := p.Files.Stat(ctx, candidate)
		if rootfs.LeadsNowhere(err) || err == nil && e.Type != tar.TypeReg {
			continue
		} else if err != nil {
			return "", nil, err
		}
		content, err := p.Files.Inspect(ctx, realPath)
		if err != nil {
			return "", nil, err
		} else if content.ELF != nil && content.ELF.Arch == arch {
			return realPath, content.ELF, nil
		}
	}
	return "", nil, nil
}

// configuredLibraries returns the paths at which the loader's settings say that a
// library may be.
//
// musl reads a list of folders. glibc reads ld.so.cache, which ldconfig makes from
// ld.so.conf. If the image has no such cache, ld.so.conf stands in for it.
func (p Process) configuredLibraries(ctx context.Context, loader, name string) ([]string, error) {
	const localDir = "/usr/local/lib"
	if stem, _, _ := strings.Cut(path.Base(loader), "."); strings.HasPrefix(stem, "ld-musl-") {
		list, err := p.readIfThere(ctx, "/etc/"+stem+".path")
		if list == nil {
			return pathsIn([]string{localDir}, name), err
		}
		return pathsIn(strings.FieldsFunc(string(list), func(r rune) bool { return r == ':' || r == '\n' }), name), nil
	}

	cache, err := p.readIfThere(ctx, "/etc/ld.so.cache")
	if err != nil {
		return nil, err
	} else if !bytes.Contains(cache, []byte("glibc-ld.so.cache")) {
		dirs, err := p.readLoaderConfig(ctx, "/etc/ld.so.conf", map[string]bool{})
		return pathsIn(append(dirs, localDir), name), err
	}
	var paths []string
	for text := range strings.SplitSeq(string(cache), "\x00") { // the cache ends with a table of such strings
		if path.IsAbs(text) && path.Base(text) == name {
			paths = append(paths, text)
		}
	}
	if len(paths) > 0 {
		return paths, nil
	}
	dirs, err := p.readLoaderConfig(ctx, "/etc/ld.so.conf", map[string]bool{})
	for _, candidate := range pathsIn(dirs, name) {
		if _, _, err := p.Files.Stat(ctx, candidate); err == nil {
			return nil, fmt.Errorf("%w: it needs %s, which /etc/ld.so.cache does not list; run ldconfig in the base", rootfs.ErrCannotRun, candidate)
		}
	}
	return nil, err
}

// readLoaderConfig returns the folders that an ld.so.conf file lists, with those
// of the files that it includes. It skips the files in seen.
func (p Process) readLoaderConfig(ctx context.Context, file string, seen map[string]bool) (dirs []string, err error) {
	if seen[file] || len(seen) == maxLoaderFiles {
		return nil, nil
	}
	seen[file] = true
	content, err := p.readIfThere(ctx, file)
	for line := range strings.Lines(string(content)) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) == 0 || words[0] != "include" {
			if line = strings.TrimSpace(line); path.IsAbs(line) {
				dirs = append(dirs, line)
			}
			continue
		}
		for _, pattern := range words[1:] {
			if !path.IsAbs(pattern) {
				pattern = path.Join(path.Dir(file), pattern)
			}
			included, err := p.Files.Glob(ctx, pattern)
			if err != nil {
				return nil, err
			}
			for _, other := range included {
				more, err := p.readLoaderConfig(ctx, other, seen)
				if err != nil {
					return nil, err
				}
				dirs = append(dirs, more...)
			}
		}
	}
	return dirs, err
}

// readIfThere returns the content of a regular file in the image, or nil if there is none at
// that path.
func (p Process) readIfThere(ctx context.Context, file string) ([]byte, error) {
	content, err := p.Files.ReadFile(ctx, file)
	if rootfs.LeadsNowhere(err) {
		return nil, nil
	}
	return content, err
}
