package extras

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
)

// Copy is a local file or folder that is to be copied into an image. It records the names,
// modes and digests that the files had when they were read.
type Copy struct {
	Dest string
	// Digest is a hash of the names, modes and content of all files in a folder, and does not
	// depend on Dest. For a single file it is the digest of its content.
	Digest digest.Digest

	items []rootfs.Item
}

// mountOptions matches the end of a `docker run -v` argument, such as :ro or :ro,Z.
var mountOptions = regexp.MustCompile(`:(\w+,)*(ro|rw|z|Z)(,\w+)*$`)

// SplitCopy parses and validates the description of a copy, which has the form SRC:DEST.
func SplitCopy(spec string) (source, dest string, err error) {
	source, dest, found := strings.Cut(spec, ":/")
	dest = "/" + dest
	switch {
	case !found || source == "":
		return "", "", fmt.Errorf("%q is not SRC:DEST, with a DEST that starts with /", spec)
	case slices.Contains(strings.Split(dest, "/"), ".."):
		return "", "", fmt.Errorf("%q has .. in its DEST; write the path out", spec)
	case !utf8.ValidString(dest):
		return "", "", fmt.Errorf("%q has a DEST that is not UTF-8, which an image's label cannot record", spec)
	case mountOptions.MatchString(dest):
		return "", "", fmt.Errorf("%q is a copy, which takes no mount options; leave out %s", spec, mountOptions.FindString(dest))
	}
	return source, dest, rootfs.CheckName(dest)
}

// readCopy lists and hashes local files, and keeps none of their content.
// It follows SRC itself if it is a symlink, and no link under it.
func readCopy(ctx context.Context, spec string) (Copy, error) {
	source, dest, err := SplitCopy(spec)
	if err != nil {
		return Copy{}, err
	}
	info, err := os.Stat(source)
	if err != nil {
		return Copy{}, err
	}
	if !info.IsDir() && strings.HasSuffix(dest, "/") {
		dest += filepath.Base(source)
	}
	result := Copy{Dest: path.Clean(dest)}
	if result.items, err = appendTree(ctx, nil, source, result.Dest, info); err != nil {
		return Copy{}, err
	}
	if result.Digest = result.items[0].Digest; info.IsDir() {
		result.Digest = fingerprint(result.items, result.Dest)
	}
	return result, nil
}

// appendTree appends an item for a local file, symlink or folder. A folder is followed by its
// contents, sorted by name.
func appendTree(ctx context.Context, items []rootfs.Item, source, dest string, info fs.FileInfo) ([]rootfs.Item, error) {
	item := rootfs.Item{Path: dest, Source: source}
	var children []fs.DirEntry
	var err error
	switch info.Mode().Type() {
	case 0:
		err = describeFile(ctx, &item, info)
	case fs.ModeSymlink:
		item.Type = tar.TypeSymlink
		item.Link, err = os.Readlink(source)
	case fs.ModeDir:
		item.Type, item.Withheld = tar.TypeDir, widestMode&^int64(info.Mode().Perm())
		children, err = os.ReadDir(source)
	default:
		err = fmt.Errorf("%s is a pipe, socket or device; only files, folders and symlinks are copied", source)
	}
	if err != nil {
		return nil, err
	}
	items = append(items, item)
	for _, child := range children {
		info, err := child.Info()
		if err != nil {
			return nil, err
		}
		// Not filepath.Join, which would drop a ".." that follows a symlink.
		from := strings.TrimSuffix(source, "/") + "/" + child.Name()
		if items, err = appendTree(ctx, items, from, path.Join(dest, child.Name()), info); err != nil {
			return nil, err
		}
	}
	return items, context.Cause(ctx)
}

// widestMode is the mask for the mode of a copied file. It clears write permission for group
// and others, so that files created under the umasks 002 and 022 give the same image.
const widestMode = 0o755

// describeFile fills in a regular file's mode, size and digest. As in git, only
// a file that its owner may execute is executable.
func describeFile(ctx context.Context, item *rootfs.Item, info fs.FileInfo) error {
	item.Type, item.Mode = tar.TypeReg, int64(info.Mode().Perm())&widestMode
	if item.Mode&0o100 == 0 {
		item.Mode &^= 0o111
	}
	source := item.Source
	item.Open = func() (io.ReadCloser, error) { return os.Open(source) }
	f, err := item.Open()
	if err != nil {
		return err
	}
	defer f.Close()
	sum := digest.SHA256.Digester()
	item.Size, err = io.Copy(sum.Hash(), flight.Reader(ctx, f))
	item.Digest = sum.Digest()
	return err
}

// fingerprint hashes items, with their paths relative to root.
func fingerprint(items []rootfs.Item, root string) digest.Digest {
	sum := digest.SHA256.Digester()
	for _, item := range items {
		name := strings.TrimPrefix(strings.TrimPrefix(item.Path, root), "/")
		fmt.Fprintf(sum.Hash(), "%c %o %x %x %s\n", item.Type, item.Mode|item.Withheld, name, item.Link, item.Digest)
	}
	return sum.Digest()
}
