package layer

import (
	"archive/tar"
	"bufio"
	"bytes"
	"debug/elf"
	"io"
	"path"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/verify"
)

const (
	xattrPrefix = "SCHILY.xattr."

	maxELFSize  = 64 << 20 // a larger program is only hashed
	maxTextSize = 4 << 20  // and so is a larger passwd or group file
)

// Entry is a file, folder or link in an image.
type Entry struct {
	Type     byte   // a tar type flag
	Link     string `json:",omitempty"`
	Mode     int64
	UID, GID int               `json:",omitempty"`
	User     string            `json:",omitempty"`
	Group    string            `json:",omitempty"`
	ModTime  time.Time         `json:",omitzero"`
	Xattrs   map[string][]byte `json:",omitempty"`
	// Implied marks a folder that no layer lists, but that has contents.
	Implied bool `json:",omitempty"`

	Digest digest.Digest `json:",omitempty"` // of a regular file
	ELF    *verify.ELF   `json:",omitempty"` // of a program or library
	Text   string        `json:",omitempty"` // of a passwd or group file

	// overLink marks an implied folder above a lower layer's symlink. Overlay
	// filesystems show the folder, and other unpackers keep the link.
	overLink bool
	// relinked marks a file whose mode or owner a hard link's header changed.
	relinked bool
}

// IsDir reports whether e is a folder.
func (e *Entry) IsDir() bool { return e.Type == tar.TypeDir }

func impliedFolder() *Entry { return &Entry{Type: tar.TypeDir, Mode: 0o755, Implied: true} }

func newEntry(h *tar.Header) *Entry {
	// Clones: a header's strings are slices of a PAX block of up to 1 MiB.
	e := &Entry{
		Type: h.Typeflag, Link: strings.Clone(h.Linkname), ModTime: h.ModTime.UTC(),
		User: strings.Clone(h.Uname), Group: strings.Clone(h.Gname),
	}
	if e.Type == tar.TypeGNUSparse {
		e.Type = tar.TypeReg
	}
	e.setAttributes(h)
	return e
}

func (e *Entry) setAttributes(h *tar.Header) {
	e.Mode, e.UID, e.GID = h.Mode&0o7777, h.Uid, h.Gid
	for key, value := range h.PAXRecords {
		if name, ok := strings.CutPrefix(key, xattrPrefix); ok {
			if e.Xattrs == nil {
				e.Xattrs = map[string][]byte{}
			}
			e.Xattrs[strings.Clone(name)] = []byte(value)
		}
	}
}

// overlayMark returns the value of one of overlayfs's own attributes.
func (e *Entry) overlayMark(name string) string {
	return string(e.Xattrs["trusted.overlay."+name]) + string(e.Xattrs["user.overlay."+name])
}

// accountRow matches a line of passwd or group, for images such as Nix's, where
// those are links to files of other names.
var accountRow = regexp.MustCompile(`(?m)^[^:\n]+:[^:\n]*:\d+:(\d+(:[^:\n]*){3}|[^:\n]*)$`)

// readContent notes what matters of a regular file. It holds the file in memory
// only if that may be a program or a table of accounts.
func (e *Entry) readContent(h *tar.Header, content io.Reader) (err error) {
	r := bufio.NewReaderSize(io.LimitReader(content, oci.HashedSize(h)), 1024)
	head, _ := r.Peek(1024) // the next read meets the error again
	name := path.Base(h.Name)
	isProgram := bytes.HasPrefix(head, []byte(elf.ELFMAG)) && h.Size <= maxELFSize
	isTable := (name == "passwd" || name == "group" || accountRow.Match(head)) && h.Size <= maxTextSize
	if !isProgram && !isTable {
		e.Digest, err = digest.FromReader(r)
		return err
	}
	data := make([]byte, h.Size)
	if _, err := io.ReadFull(r, data); err != nil {
		return err
	}
	e.Digest = digest.FromBytes(data)
	if !isProgram {
		e.Text = strings.ToValidUTF8(string(data), string(utf8.RuneError))
	} else if facts, err := verify.ReadELF(data); err == nil {
		e.ELF = &facts
	}
	return nil
}

// footprint estimates the bytes that e takes in memory.
func (e *Entry) footprint() int {
	const fixed, perString = 256, 48
	size := fixed + len(e.Link) + len(e.User) + len(e.Group) + len(e.Text)
	for name, value := range e.Xattrs {
		size += perString + len(name) + len(value)
	}
	if e.ELF != nil {
		size += len(e.ELF.Loader)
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
