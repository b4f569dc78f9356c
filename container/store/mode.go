package store

import (
	"io/fs"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// A mask holds the permission bits that a copy of local content must not have, like
// a umask. It keeps the twin of a private archive or layout private.
type mask fs.FileMode

// maskOf returns the read and write permissions that the files and folders withhold
// from their group and from others. A path that does not exist withholds none.
func maskOf(paths ...string) (m mask) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			m |= mask(^info.Mode()&0o011) * 0o6 // whoever cannot enter a folder can neither read nor write in it
		} else if err == nil && info.Mode().IsRegular() {
			m |= mask(^info.Mode() & 0o066)
		}
	}
	return m
}

// file returns the permissions for a new file.
func (m mask) file() fs.FileMode { return 0o666 &^ fs.FileMode(m) }

// narrow removes all permissions of the group if the mask denies it reading, and does
// the same for others.
func (m mask) narrow(perm fs.FileMode) fs.FileMode { return perm &^ (fs.FileMode(m&0o044) >> 2 * 0o7) }

// localSource is a Source whose content is in files.
type localSource interface {
	// masks returns the mask for all of its content, and the mask of one blob's own file.
	masks(digest v1.Hash) (all, blob mask)
}

// sourceMasks returns the permission masks for content that is read from the Source.
// Generated content inherits the masks of its base image, because it repeats parts of
// that image, such as variables, which may be private.
func sourceMasks(s Source, digest v1.Hash) (all, blob mask) {
	switch s := originOf(s, digest).(type) {
	case *Overlay:
		return sourceMasks(s.Base, digest)
	case localSource:
		return s.masks(digest)
	}
	return 0, 0
}
