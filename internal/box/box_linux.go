package box

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"runtime"
	"slices"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/user"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// Box is an unpacked image. Its commands share its files, and run one at a time.
type Box struct {
	bwrap  *bubblewrap
	folder *folder

	uid, gid int
	env      []string
	workDir  string
}

// New unpacks an image. If this machine cannot run it, the error is
// ErrUnavailable, and no layer has been read.
func New(ctx context.Context, spec Spec) (*Box, error) {
	if p := spec.Platform; p.OS != "linux" || p.Architecture != runtime.GOARCH {
		return nil, fmt.Errorf("%w: it is for %s, and this machine is linux/%s; use a machine of that kind", ErrUnavailable, p, runtime.GOARCH)
	}
	folder, err := newFolder()
	if err != nil {
		return nil, fmt.Errorf("make the box's folder: %w; set TMPDIR to a folder with room for the image", err)
	}
	b := &Box{folder: folder}
	if b.bwrap, err = findBubblewrap(ctx, folder.guest); err == nil {
		err = b.fill(ctx, spec)
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Close removes the box.
func (b *Box) Close() error { return b.folder.remove() }

func (b *Box) fill(ctx context.Context, spec Spec) error {
	root := b.folder.root()
	for _, layer := range spec.Layers {
		if err := oci.ReadEntries(ctx, spec.Open, layer, newUnpacker(root).put); err != nil {
			return err
		}
	}
	if err := b.adopt(spec.Config); err != nil {
		return err
	}

	u := newUnpacker(root)
	// Bubblewrap would follow a link at a mount point while it still sees the host.
	for _, dir := range []string{"/dev", "/proc", "/run", "/tmp"} {
		if err := u.emptyFolder(dir); err != nil {
			return err
		}
	}
	if spec.Copy != "" || len(spec.Files) > 0 {
		b.workDir = Workspace
		if err := u.workspace(ctx, spec, b.folder.path); err != nil {
			return fmt.Errorf("fill %s: %w", Workspace, err)
		}
	} else if err := u.ensureFolder(b.workDir); err != nil {
		return fmt.Errorf("make the image's WORKDIR: %w", err)
	}
	return b.folder.handOver(ctx)
}

// adopt takes the user, variables and working folder as runtimes do.
func (b *Box) adopt(config *oci.Config) error {
	settings := config.Config
	name := settings.User
	if name == "root" {
		name = "0" // it needs no row
	}
	account, err := user.GetExecUser(name, &user.ExecUser{Home: "/"}, b.table("/etc/passwd"), b.table("/etc/group"))
	if err != nil {
		return fmt.Errorf("%w as its USER %q: %w", ErrUnknownUser, settings.User, err)
	}
	b.uid, b.gid = account.Uid, account.Gid
	b.env = slices.Concat([]string{"PATH=" + oci.DefaultPath, "HOME=" + account.Home}, settings.Env)
	b.workDir = path.Join("/", settings.WorkingDir)
	return nil
}

// table reads the image's passwd or group. One that cannot be read is empty.
func (b *Box) table(name string) io.Reader {
	var data []byte
	if p, err := securejoin.SecureJoin(b.folder.root(), name); err == nil {
		if info, err := os.Lstat(p); err == nil && info.Mode().IsRegular() && info.Size() <= 16<<20 {
			data, _ = os.ReadFile(p)
		}
	}
	return bytes.NewReader(data)
}
