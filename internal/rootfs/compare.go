package rootfs

import (
	"bytes"
	"maps"
	"slices"
)

// contradicts reports whether two indexes of the same layer disagree about a path that both of
// them record. It is used to detect a wrong scan in a shared cache.
func (x *index) contradicts(other *index) bool {
	// If a layer has an entry that runtimes refuse, an index in the old format may record it
	// differently without being wrong, so the two are not compared.
	if other.isOld && x.Fault+other.Fault != "" {
		return false
	}
	var differ func(a, b *node) bool
	differ = func(a, b *node) bool {
		if a == nil || b == nil {
			return a != b
		} else if a.Whiteout != b.Whiteout || a.Opaque != b.Opaque || a.Entry.contradicts(b.Entry) {
			return true
		}
		for _, children := range []map[string]*node{a.Children, b.Children} {
			for name := range children {
				if x.Watched.watches(name) && other.Watched.watches(name) && differ(a.Children[name], b.Children[name]) {
					return true
				}
			}
		}
		return false
	}
	return differ(x.Root, other.Root)
}

// contradicts reports whether two entries for the same path differ. Facts about the content,
// such as the digest, are compared only if both entries have them.
func (e *Entry) contradicts(other *Entry) bool {
	switch {
	case e == nil || other == nil:
		return e != other
	case e.Type != other.Type, e.Link != other.Link, e.Implied != other.Implied:
	case e.Mode != other.Mode, e.UID != other.UID, e.GID != other.GID, !maps.EqualFunc(e.Xattrs, other.Xattrs, bytes.Equal):
	case e.IsDir() && (e.User != other.User || e.Group != other.Group || !e.ModTime.Equal(other.ModTime)):
	case e.Digest != "" && other.Digest != "" && e.Digest != other.Digest:
	case e.Accounts != "" && other.Accounts != "" && e.Accounts != other.Accounts:
	case e.ELF != nil && other.ELF != nil && (e.ELF.Arch != other.ELF.Arch || !slices.Equal(e.ELF.Provides, other.ELF.Provides)):
	default:
		return false
	}
	return true
}
