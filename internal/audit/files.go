package audit

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/internal/twin"
	"github.com/rtk-inject/rtk-inject/verify"
)

// maxAdditions limits how many entries of the added layers are compared with the base, apart
// from the expected extras. It is far more than rtk's layer holds.
const maxAdditions = 200

// addition is an entry of one of the layers that the image has on top of its base.
type addition struct {
	path string
	rootfs.Entry
}

// compareFiles describes what the image's own layers change in the base, other
// than adding rtk and the extras.
func (e *exam) compareFiles(ctx context.Context, base *Image) ([]string, error) {
	files := e.filesystem(e.image.Layers[:len(base.Layers)]) // compare has shown these to be the base's
	plan, findings, err := e.planExtras(ctx, files)
	if err != nil {
		return nil, err
	}
	var added []addition
	for i := len(base.Layers); i < len(e.image.Layers) && len(added) <= maxAdditions; i++ {
		matchesDiffID, err := readLayer(ctx, e.image, i, func(r io.Reader) (err error) {
			added, err = appendEntries(ctx, added, r, plan)
			return err
		})
		if err != nil {
			return nil, err
		} else if !matchesDiffID {
			findings = append(findings, fmt.Sprintf("layer %s does not have the diff ID that the config lists", oci.Short(e.image.Layers[i].Digest)))
		}
	}
	if len(added) > maxAdditions {
		findings = append(findings, fmt.Sprintf("it adds over %d files and folders", maxAdditions))
	}

	c := &comparison{exam: e, base: files, added: added}
	for _, a := range added {
		c.base.Expect(a.path)
	}
	if err := c.locate(ctx); err != nil {
		return nil, err
	}
	for _, a := range added {
		finding, err := c.judge(ctx, a)
		if err != nil {
			return nil, err
		} else if finding != "" && !slices.Contains(findings, finding) {
			findings = append(findings, finding)
		}
	}
	return findings, nil
}

// appendEntries appends the entries of a layer to a list, except for the expected extras in
// the plan. If the layer has no entry for a parent folder, one with mode 0755 and the owner
// root is assumed, because overlay filesystems create it that way.
func appendEntries(ctx context.Context, added []addition, r io.Reader, plan *rootfs.Plan) ([]addition, error) {
	listed := map[string]bool{}
	note := func(a addition) {
		listed[a.path] = true
		if !plan.Has(a.path, &a.Entry) {
			added = append(added, a)
		}
	}
	err := oci.EachEntry(ctx, r, func(h *tar.Header, content io.Reader) (err error) {
		a := addition{path.Clean("/" + h.Name), rootfs.Entry{Type: h.Typeflag, Link: h.Linkname, Mode: h.Mode & 0o7777, UID: h.Uid, GID: h.Gid, Xattrs: map[string][]byte{}}}
		if len(added) > maxAdditions {
			return fs.SkipAll
		} else if a.path == "/" && a.IsDir() { // runtimes ignore it
			return nil
		}
		for key, value := range h.PAXRecords {
			if name, ok := strings.CutPrefix(key, "SCHILY.xattr."); ok {
				a.Xattrs[name] = []byte(value)
			}
		}
		a.Digest, err = digest.FromReader(io.LimitReader(content, oci.HashedSize(h)))
		note(a)
		return err
	})
	for _, p := range slices.Sorted(maps.Keys(listed)) {
		for dir := path.Dir(p); dir != "/" && !listed[dir] && len(added) <= maxAdditions; dir = path.Dir(dir) {
			note(addition{dir, rootfs.Entry{Type: tar.TypeDir, Mode: 0o755}})
		}
	}
	return added, err
}

// comparison holds what is needed to check the entries of the added layers against the base's
// filesystem.
type comparison struct {
	*exam
	base  *rootfs.Base
	added []addition

	places   []string // the real paths at which rtk, or a link to it, may be added
	licences string   // the licence folder, after symlinks
}

// locate finds the real paths at which the image may add rtk and its licence files.
func (c *comparison) locate(ctx context.Context) (err error) {
	paths := []string{rootfs.RTKPath}
	if c.rtk != nil {
		paths = append(paths, c.rtk.path, c.rtk.realPath)
	}
	for _, p := range paths {
		if realPath, _, err := c.process.Files.Lstat(ctx, p); err == nil {
			c.places = append(c.places, realPath)
		} else if !rootfs.LeadsNowhere(err) {
			return err
		}
	}
	if slices.ContainsFunc(c.added, func(a addition) bool { return !a.IsDir() && !slices.Contains(c.places, a.path) }) {
		if c.licences, _, err = c.process.Files.Stat(ctx, twin.LicenceDir); rootfs.LeadsNowhere(err) {
			return nil
		}
	}
	return err
}

// judge describes what is wrong with an addition, or returns "".
func (c *comparison) judge(ctx context.Context, a addition) (string, error) {
	dir, name := path.Dir(a.path), path.Base(a.path)
	target, isWhiteout := strings.CutPrefix(name, ".wh.")
	if isWhiteout {
		if a.path = path.Join(dir, target); name == ".wh..wh..opq" {
			a.path = dir
		}
	}
	_, old, err := c.base.Lstat(ctx, a.path)
	if err != nil && !rootfs.LeadsNowhere(err) {
		return "", err
	}

	switch {
	case isWhiteout && old == nil:
		return "", nil // builders mark a new folder as opaque
	case isWhiteout:
		return "it removes " + a.path, nil
	case a.IsDir():
		return c.judgeFolder(a, old), nil
	case old != nil && old.IsDir():
		return "it replaces the folder " + a.path, nil
	case old != nil && name != "rtk" && dir != c.licences:
		return "it replaces " + a.path, nil // even with rtk itself
	}
	if belongs, err := c.belongsToRTK(ctx, a); err != nil {
		return "", err
	} else if belongs && (a.Mode&(setID|0o002) != 0 && a.Type == tar.TypeReg || len(attributes(&a.Entry)) > 0) {
		return fmt.Sprintf("it gives %s %s", a.path, describe(&a.Entry)), nil
	} else if belongs {
		return "", nil
	} else if old != nil {
		return "it replaces " + a.path, nil
	}
	return "it adds " + a.path, nil
}

func (c *comparison) judgeFolder(a addition, old *rootfs.Entry) string {
	switch {
	case old != nil && old.Type == tar.TypeSymlink:
		return "it replaces the symlink " + a.path + " with a folder"
	case old != nil && !old.IsDir():
		return "it replaces the file " + a.path + " with a folder"
	case old != nil:
		was := *old
		// The attributes that overlayfs sets describe one layer and not the folder, so the image
		// need not repeat them.
		was.Xattrs = maps.Clone(old.Xattrs)
		maps.DeleteFunc(was.Xattrs, func(name string, _ []byte) bool {
			_, repeated := a.Xattrs[name]
			return !repeated && (strings.Contains(name, ".overlay.") || strings.Contains(name, ".fuseoverlayfs."))
		})
		if describe(&was) != describe(&a.Entry) {
			return fmt.Sprintf("it changes %s from %s to %s", a.path, describe(&was), describe(&a.Entry))
		}
	case !slices.ContainsFunc(c.added, func(other addition) bool { return strings.HasPrefix(other.path, a.path+"/") }):
		return "it adds the folder " + a.path
	case describe(&a.Entry) != describe(&rootfs.Entry{Mode: 0o755}):
		return fmt.Sprintf("it adds the folder %s with %s", a.path, describe(&a.Entry))
	}
	return ""
}

// belongsToRTK reports whether a is the executable, a link to it, or one of the
// release's licence files.
func (c *comparison) belongsToRTK(ctx context.Context, a addition) (bool, error) {
	var want digest.Digest
	var err error
	switch {
	case a.Type == tar.TypeSymlink && c.rtk != nil && slices.Contains(c.places, a.path):
		realPath, _, err := c.process.Files.Stat(ctx, a.path)
		if rootfs.LeadsNowhere(err) {
			return false, nil
		}
		return realPath == c.rtk.realPath, err
	case a.Type != tar.TypeReg:
	case slices.Contains(c.places, a.path):
		want, err = c.expected(ctx, a.Digest)
	case path.Dir(a.path) == c.licences:
		var binary *verify.Binary
		if binary, err = c.opts.RTK.Binary(ctx, c.arch); err == nil {
			if text, ok := binary.Licences()[path.Base(a.path)]; ok {
				want = digest.FromString(text)
			}
		}
	}
	if errors.Is(err, verify.ErrNoBuild) {
		return false, nil
	}
	return a.Digest == want, err
}

// describe gives an entry's mode, owner and attributes, which are what is compared.
func describe(e *rootfs.Entry) string {
	return strings.Join(append([]string{fmt.Sprintf("mode %04o, owner %d:%d", e.Mode, e.UID, e.GID)}, attributes(e)...), ", ")
}

// attributes lists an entry's extended attributes. It leaves out the SELinux
// label, which comes from the build machine.
func attributes(e *rootfs.Entry) []string {
	var list []string
	for _, name := range keys(e.Xattrs) {
		if name != "security.selinux" {
			list = append(list, fmt.Sprintf("%s=%q", name, e.Xattrs[name]))
		}
	}
	return list
}
