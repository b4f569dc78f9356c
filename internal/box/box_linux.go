package box

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"runtime"
	"slices"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/user"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// maxAccountsMiB limits the size of an image's /etc/passwd and /etc/group.
const maxAccountsMiB = 16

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

// fill unpacks the layers, and prepares the mount points and the working folder.
func (b *Box) fill(ctx context.Context, spec Spec) error {
	root := b.folder.root()
	for _, layer := range spec.Layers {
		if err := oci.ReadEntries(ctx, spec.Open, layer, newUnpacker(root).put); err != nil {
			return err
		}
	}
	if err := b.applyConfig(spec.Config); err != nil {
		return err
	}

	u := newUnpacker(root)
	// Each mount point must be a real folder. Bubblewrap mounts while it can still
	// see the host's files, so it would follow a symlink there out of the box.
	for _, dir := range []string{"/dev", "/proc", "/run", "/tmp"} {
		if err := u.emptyFolder(dir); err != nil {
			return err
		}
	}
	if spec.Copy != "" || len(spec.Files) > 0 {
		b.workDir = Workspace
		if err := u.fillWorkspace(ctx, spec, b.folder.path); err != nil {
			return fmt.Errorf("fill %s: %w", Workspace, err)
		}
	} else if err := u.ensureFolder(b.workDir); err != nil {
		return fmt.Errorf("make the image's WORKDIR: %w", err)
	}
	return b.folder.chownToGuest(ctx)
}

// applyConfig takes the user, the variables and the working folder from the image's
// config, with the same defaults as container runtimes.
func (b *Box) applyConfig(config *oci.Config) error {
	settings := config.Config
	name := settings.User
	if name == "root" {
		name = "0" // root works even if /etc/passwd does not list it
	}
	passwd, passwdErr := b.readAccounts("/etc/passwd")
	group, groupErr := b.readAccounts("/etc/group")
	if err := cmp.Or(passwdErr, groupErr); err != nil {
		return err
	}
	account, err := user.GetExecUser(name, &user.ExecUser{Home: "/"}, bytes.NewReader(passwd), bytes.NewReader(group))
	if err != nil {
		return fmt.Errorf("%w as its USER %q: %w", ErrUnknownUser, settings.User, err)
	}
	b.uid, b.gid = account.Uid, account.Gid
	b.env = slices.Concat([]string{"PATH=" + oci.DefaultPath, "HOME=" + account.Home}, settings.Env)
	b.workDir = path.Join("/", settings.WorkingDir)
	return nil
}

// readAccounts reads the image's /etc/passwd or /etc/group. A file that is missing
// or unreadable counts as empty, since many images have none.
func (b *Box) readAccounts(name string) ([]byte, error) {
	onHost, err := securejoin.SecureJoin(b.folder.root(), name)
	if err != nil {
		return nil, nil
	}
	info, err := os.Lstat(onHost)
	if err != nil || !info.Mode().IsRegular() {
		return nil, nil
	} else if info.Size() > maxAccountsMiB<<20 {
		return nil, fmt.Errorf("the image's %s is larger than the limit of %d MiB", name, maxAccountsMiB)
	}
	data, _ := os.ReadFile(onHost)
	return data, nil
}
