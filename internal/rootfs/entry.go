package rootfs

import (
	"archive/tar"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/verify"
)

const xattrPrefix = "SCHILY.xattr."

// Entry is a file, folder or link in an image.
type Entry struct {
	Type     byte   // a tar type flag
	Link     string `json:",omitempty"`
	Mode     int64
	UID, GID int               `json:",omitempty"`
	Size     int64             `json:",omitempty"`
	Xattrs   map[string][]byte `json:",omitempty"`

	// User, Group and ModTime are kept only for a folder.
	User    string    `json:",omitempty"`
	Group   string    `json:",omitempty"`
	ModTime time.Time `json:",omitzero"`

	// Implied marks a folder that has no tar entry of its own, and exists only because files
	// were written into it.
	Implied bool `json:",omitempty"`
	// Relinked marks a file whose mode or owner was overwritten by the tar header of a later
	// hard link to it.
	Relinked bool `json:",omitempty"`

	// Content is empty unless the scan happened to read the file. Call
	// [Base.Inspect] to be sure of it.
	Content

	// coversLink marks an implied folder at a path where a lower layer has a symlink. Runtimes
	// disagree about it: overlay filesystems show the folder, and the others keep the link.
	coversLink bool

	// from is the scan that has the entry. number is its position in the layer,
	// counted from 1, or 0 if the entry comes from a cached index.
	from   *scan
	number int
	// data holds the bytes of a settings file. It is never stored in an index.
	data []byte
}

// Content is what a scan learns by reading a regular file.
type Content struct {
	// Inspected reports whether the file's content was examined. If not, the fields ELF and
	// Accounts are empty whatever the file holds.
	Inspected bool `json:",omitempty"`
	// Digest may be empty for a passwd or group file. [Base.Digest] always has it.
	Digest digest.Digest `json:",omitempty"`
	// ELF is set for a program or library of up to 64 MiB.
	ELF *verify.ELF `json:",omitempty"`
	// Accounts is set for a passwd or group file of up to 4 MiB. It holds the file's text, with
	// everything removed but the names, the IDs and the group members.
	Accounts string `json:"Text,omitempty"`
}

// IsDir reports whether e is a folder.
func (e *Entry) IsDir() bool { return e.Type == tar.TypeDir }

// HasXattr reports whether e has an extended attribute, even an empty one.
func (e *Entry) HasXattr(name string) bool {
	_, ok := e.Xattrs[name]
	return ok
}

func impliedFolder() *Entry { return &Entry{Type: tar.TypeDir, Mode: 0o755, Implied: true} }

// entryOf returns the entry for a tar header, without its content.
func entryOf(h *tar.Header) Entry {
	e := Entry{Type: h.Typeflag, Link: h.Linkname, Mode: h.Mode & 0o7777, UID: h.Uid, GID: h.Gid}
	switch e.Type {
	case tar.TypeDir:
		e.User, e.Group, e.ModTime = h.Uname, h.Gname, h.ModTime.UTC()
	case tar.TypeReg, tar.TypeGNUSparse:
		e.Type, e.Size = tar.TypeReg, h.Size
	}
	for key, value := range h.PAXRecords {
		if name, ok := strings.CutPrefix(key, xattrPrefix); ok {
			e.setXattr(name, []byte(value))
		}
	}
	return e
}

func (e *Entry) setXattr(name string, value []byte) {
	if e.Xattrs == nil {
		e.Xattrs = map[string][]byte{}
	}
	e.Xattrs[name] = value
}

// overlayMark returns the value of an attribute that overlayfs keeps for itself.
func (e *Entry) overlayMark(name string) string {
	return string(e.Xattrs["trusted.overlay."+name]) + string(e.Xattrs["user.overlay."+name])
}

// footprint estimates the bytes that e takes in memory.
func (e *Entry) footprint() int {
	const fixed, perString = 256, 48
	size := fixed + len(e.Link) + len(e.User) + len(e.Group) + len(e.Accounts) + len(e.data)
	for name, value := range e.Xattrs {
		size += perString + len(name) + len(value)
	}
	if e.ELF != nil {
		size += len(e.ELF.Loader) + len(e.ELF.RunPath)
		count := func(list ...string) {
			for _, s := range list {
				size += perString + len(s)
			}
		}
		count(e.ELF.Provides...)
		for library, versions := range e.ELF.Needs {
			count(library)
			count(versions...)
		}
	}
	return size
}
