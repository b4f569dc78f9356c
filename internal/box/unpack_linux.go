package box

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/apex/log"
	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/opencontainers/umoci/oci/layer"
	"github.com/opencontainers/umoci/pkg/unpriv"

	"github.com/rtk-inject/rtk-inject/internal/flight"
)

// silenceUmoci keeps its global logger off the command's standard error.
var silenceUmoci = sync.OnceFunc(func() { log.SetLevel(log.FatalLevel) })

// unpacker unpacks one layer into the box's root folder. It uses umoci, which keeps every name
// and link from leading out of that folder.
type unpacker struct {
	root      string
	extractor *layer.TarExtractor
}

func newUnpacker(root string) unpacker {
	silenceUmoci()
	return unpacker{root, layer.NewTarExtractor(&layer.UnpackOptions{OnDiskFormat: layer.DirRootfs{MapOptions: layer.MapOptions{Rootless: true}}})}
}

// put unpacks one entry. It drops the owner, set-ID bits and extended attributes,
// because a box has one user and no privileges.
func (u unpacker) put(h *tar.Header, content io.Reader) error {
	plain := &tar.Header{Typeflag: h.Typeflag, Name: h.Name, Linkname: h.Linkname, Size: h.Size, Mode: h.Mode & 0o1777, ModTime: h.ModTime}
	if h.Typeflag == tar.TypeGNUSparse || h.Typeflag == tar.TypeCont {
		plain.Typeflag = tar.TypeReg
	}
	// Umoci would read these as whiteouts of "." and "..", and remove those folders.
	if slices.Contains([]string{".wh.", ".wh..", ".wh..."}, path.Base(path.Clean("/"+h.Name))) {
		return fmt.Errorf("unpack %q: it is a whiteout that names no file", h.Name)
	}
	if err := u.extractor.UnpackEntry(u.root, plain, content); err != nil {
		return fmt.Errorf("unpack %q: %w", h.Name, err)
	}
	return nil
}

// emptyFolder puts an empty folder at a path directly under the root, in place of whatever is there.
func (u unpacker) emptyFolder(name string) error {
	if err := unpriv.RemoveAll(filepath.Join(u.root, name)); err != nil {
		return err
	}
	return u.put(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755}, nil)
}

func (u unpacker) ensureFolder(name string) error {
	p, err := securejoin.SecureJoin(u.root, name)
	if err != nil {
		return err
	}
	return unpriv.MkdirAll(p, 0o755)
}

// fillWorkspace puts spec.Files and spec.Copy into Workspace. It does not copy the
// box's own folder, which may lie inside spec.Copy.
func (u unpacker) fillWorkspace(ctx context.Context, spec Spec, boxFolder string) error {
	if err := u.emptyFolder(Workspace); err != nil {
		return err
	}
	for name, text := range spec.Files {
		h := &tar.Header{Typeflag: tar.TypeReg, Name: path.Join(Workspace, name), Mode: 0o644, Size: int64(len(text))}
		if err := u.put(h, strings.NewReader(text)); err != nil {
			return err
		}
	}
	if spec.Copy == "" {
		return nil
	}
	own, err := os.Stat(boxFolder)
	if err != nil {
		return err
	}
	top, err := filepath.EvalSymlinks(spec.Copy)
	if err != nil {
		return err
	}
	return filepath.Walk(top, func(source string, info fs.FileInfo, err error) error {
		if err := errors.Join(err, context.Cause(ctx)); err != nil {
			return err
		} else if os.SameFile(info, own) {
			return filepath.SkipDir
		}
		name, _ := filepath.Rel(top, source) // the walk began at top
		return copyEntry(ctx, source, filepath.Join(u.root, Workspace, name), info)
	})
}

// copyEntry copies a folder, file or symlink, and leaves sockets, pipes and
// devices out. Umoci cannot do this, as it would take a file named .wh.* for a whiteout.
func copyEntry(ctx context.Context, source, target string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return os.MkdirAll(target, info.Mode().Perm()|0o700)
	case info.Mode()&fs.ModeSymlink != 0:
		link, err := os.Readlink(source)
		if err != nil {
			return err
		}
		return os.Symlink(link, target)
	case !info.Mode().IsRegular():
		return nil
	}
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, flight.Reader(ctx, in))
	return errors.Join(err, out.Chmod(info.Mode().Perm()), out.Close(), os.Chtimes(target, info.ModTime(), info.ModTime()))
}
