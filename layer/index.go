package layer

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/verify"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
	xattrPrefix    = "SCHILY.xattr."

	maxRecorded = 100_000  // paths that one index may hold
	maxELFSize  = 64 << 20 // a larger file is only hashed
	maxTextSize = 1 << 20
)

// index is what one layer says about the paths that matter.
//
// Listing every path would make memory grow with the image. So a path is
// recorded only if each of its components is a watched name. A link to any
// other name costs one more read of the layer, with that name watched too.
type index struct {
	Names     []string          `json:"names,omitempty"` // watched besides the usual ones
	Entries   map[string]*Entry `json:"entries"`
	Whiteouts map[string]bool   `json:"whiteouts,omitempty"`
	Opaque    map[string]bool   `json:"opaque,omitempty"`
}

// usualNames cover rtk's path, the places that bases link it to, and what a
// dynamic rtk and a USER need. Changing them needs a new scanFormat.
var usualNames = map[string]bool{
	"usr": true, "local": true, "bin": true, "sbin": true, "rtk": true,
	"share": true, "doc": true, "var": true, "usrlocal": true, "opt": true,
	"etc": true, "passwd": true, "group": true,
	"lib": true, "lib64": true, "aarch64-linux-gnu": true, "x86_64-linux-gnu": true,
}

var usualLibraries = []string{"ld", "libc", "libm", "libgcc_s", "libpthread", "libdl", "librt", "libutil"}

func (x *index) watches(name string) bool {
	if usualNames[name] || slices.Contains(x.Names, name) {
		return true
	}
	end := strings.IndexAny(name, ".-")
	return end > 0 && strings.Contains(name, ".so") && slices.Contains(usualLibraries, name[:end])
}

func (x *index) covers(p string) bool {
	return !slices.ContainsFunc(components(p), func(name string) bool { return !x.watches(name) })
}

// hides reports whether this layer conceals what lower ones hold at p.
func (x *index) hides(p string) bool {
	for ; p != "/"; p = path.Dir(p) {
		parent := path.Dir(p)
		if e := x.Entries[parent]; x.Whiteouts[p] || x.Opaque[parent] || e != nil && !e.IsDir() {
			return true
		}
	}
	return false
}

func readIndex(r io.Reader, names []string) (*index, error) {
	x := &index{Names: names, Entries: map[string]*Entry{}, Whiteouts: map[string]bool{}, Opaque: map[string]bool{}}
	tr := tar.NewReader(r)
	for range oci.MaxLayerEntries {
		h, err := tr.Next()
		if err == io.EOF { // a wrapped EOF is a failed read
			return x, nil
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) { // names are never used on disk
			return nil, err
		}
		if err := x.add(h, tr); err != nil {
			return nil, err
		}
		if len(x.Entries)+len(x.Whiteouts)+len(x.Opaque) > maxRecorded {
			return nil, fmt.Errorf("it has over %d paths that bear on rtk, which is the limit", maxRecorded)
		}
	}
	return nil, fmt.Errorf("it has over %d entries, which is the limit", oci.MaxLayerEntries)
}

func (x *index) add(h *tar.Header, content io.Reader) error {
	if h.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	dir, name := path.Split(path.Clean("/" + h.Name))
	dir, ok := x.enter(dir)
	if !ok || name == "" {
		return nil
	}
	if name == opaqueMarker {
		x.Opaque[dir] = true
		return nil
	}
	name, isWhiteout := strings.CutPrefix(name, whiteoutPrefix)
	if !x.watches(name) {
		return nil
	}
	p := path.Join(dir, name)
	if isWhiteout {
		x.Whiteouts[p] = true
		return nil
	}
	e, err := newEntry(h, content)
	if err != nil {
		return err
	}
	if old := x.Entries[p]; old != nil && old.IsDir() != e.IsDir() {
		// A path that the layer repeats: the last wins, and what was under it goes.
		x.Whiteouts[p] = true
		for other := range x.Entries {
			if strings.HasPrefix(other, p+"/") {
				delete(x.Entries, other)
			}
		}
	}
	x.Entries[p] = e
	return nil
}

// enter goes to dir as an unpacker of this layer alone would: through the
// layer's own links, and making the folders that it leaves out. It stops at
// the first name that is not watched.
func (x *index) enter(dir string) (resolved string, ok bool) {
	resolved = "/"
	for rest, links := components(dir), 0; len(rest) > 0; {
		name := rest[0]
		rest = rest[1:]
		if name != ".." && !x.watches(name) {
			return "", false
		}
		next := path.Join(resolved, name)
		switch e := x.Entries[next]; {
		case next == "/":
		case e == nil:
			x.Entries[next] = &Entry{Type: tar.TypeDir, Mode: 0o755, Implied: true}
		case e.Type == tar.TypeSymlink && links < maxLinks:
			links++
			next, rest = follow(resolved, e.Link, rest)
		case !e.IsDir():
			return "", false
		}
		resolved = next
	}
	return resolved, true
}

func newEntry(h *tar.Header, content io.Reader) (*Entry, error) {
	e := &Entry{
		Type: h.Typeflag, Link: h.Linkname, Mode: h.Mode & 0o7777,
		UID: h.Uid, GID: h.Gid, User: h.Uname, Group: h.Gname,
		ModTime: h.ModTime.UTC(),
	}
	for key, value := range h.PAXRecords {
		if name, ok := strings.CutPrefix(key, xattrPrefix); ok {
			if e.Xattrs == nil {
				e.Xattrs = map[string][]byte{}
			}
			e.Xattrs[name] = []byte(value)
		}
	}
	if e.Type != tar.TypeReg && e.Type != tar.TypeGNUSparse {
		return e, nil
	}
	e.Type = tar.TypeReg
	if h.Size > maxELFSize {
		var err error
		e.Digest, err = digest.FromReader(io.LimitReader(content, 1<<30)) // a sparse file can claim any size
		return e, err
	}
	data := make([]byte, h.Size)
	if _, err := io.ReadFull(content, data); err != nil {
		return nil, err
	}
	e.Digest = digest.FromBytes(data)
	if facts, err := verify.ReadELF(data); err == nil {
		e.ELF = &facts
	} else if name := path.Base(h.Name); (name == "passwd" || name == "group") && len(data) <= maxTextSize {
		e.Text = strings.ToValidUTF8(string(data), string(utf8.RuneError))
	}
	return e, nil
}

// components splits a path, and keeps "..", which means something after a link.
func components(p string) []string {
	return slices.DeleteFunc(strings.Split(p, "/"), func(s string) bool { return s == "" || s == "." })
}

// follow returns where a walk goes on after a link in dir.
func follow(dir, target string, rest []string) (string, []string) {
	if path.IsAbs(target) {
		dir = "/"
	}
	return dir, append(components(target), rest...)
}
