package rootfs

import (
	"iter"
	"slices"
)

// maxOthers limits the length of node.Others, the hashes of the names in a folder that an
// index leaves out.
const maxOthers = 256

// An index is the small part of a layer that look-ups need. It is a tree of only those paths
// whose components are all watched, which means that look-ups have asked for those names.
// Indexes are shared with other machines, and reveal the name of no other file.
type index struct {
	Root *node `json:"root"`
	// Watched holds the file and folder names that this index records in addition to
	// usualNames.
	Watched names `json:"watched,omitempty"`
	// Fault describes the first entry that runtimes refuse, or unpack differently.
	Fault string `json:"fault,omitempty"`
	Trace trace  `json:"trace,omitzero"`

	size  int   // in memory, roughly
	trust Trust // the strictest level of Trust at which it may be used
	// isFresh means that the index was made from a listing in this process, and was not loaded
	// from a cache.
	isFresh bool
	// isOld means that the index was loaded from the format of an earlier release.
	isOld bool
	// sharedBy is the shared cache that the index was loaded from, if any. sharedWith lists the
	// shared caches to which it has been sent.
	sharedBy   ScanStore
	sharedWith []ScanStore
}

// node is a path in an index.
type node struct {
	Entry    *Entry           `json:"entry,omitempty"`    // nil if there is only a whiteout
	Whiteout bool             `json:"whiteout,omitempty"` // hides what lower layers have at this path
	Opaque   bool             `json:"opaque,omitempty"`   // hides what lower layers have in this folder
	Children map[string]*node `json:"children,omitempty"`
	// Others has a short hash of the name of each child that the index leaves out. A name whose
	// hash is not here is certainly not in the folder. If there were too many such children,
	// Others is empty and Crowded is set.
	Others  []uint16 `json:"others,omitempty"`
	Crowded bool     `json:"crowded,omitempty"`

	cost  int // the bytes that this node adds to index.size
	layer int // in a flat index, the last layer that listed it
}

func shortHash(nameHash uint32) uint16 { return uint16(nameHash ^ nameHash>>16) }

// mayHaveOther reports whether the layer may have a file of this name in the folder, among
// those that the index leaves out.
func (n *node) mayHaveOther(name string) bool {
	return n.Crowded || slices.Contains(n.Others, shortHash(hashName(name)))
}

// covers reports whether x can tell what the layer has at a path. A nil index covers nothing.
func (x *index) covers(parts []string) bool {
	if x == nil {
		return false
	}
	n := x.Root
	for _, name := range parts {
		if !x.Watched.watches(name) {
			return !n.mayHaveOther(name)
		} else if n = n.Children[name]; n == nil {
			break
		}
	}
	return true
}

// nodeAt returns the node of a path, or nil.
func (x *index) nodeAt(parts []string) *node {
	n := x.Root
	for _, name := range parts {
		if n = n.Children[name]; n == nil {
			break
		}
	}
	return n
}

// find returns the layer's entry at a path, if any, and whether the layer hides what lower
// layers have there. If the overlay argument is true, it follows the rules of overlayfs for
// whiteouts and opaque folders.
func (x *index) find(parts []string, overlay bool) (e *Entry, hides bool) {
	n := x.Root
	for depth, name := range parts {
		hides = hides || n.hidesChildren(overlay, depth == 0)
		if n = n.Children[name]; n == nil {
			return nil, hides
		}
		// For overlayfs a whiteout is a file, so a later entry replaces it.
		hides = hides || n.Whiteout && (!overlay || n.Entry == nil)
	}
	return n.Entry, hides
}

// hidesChildren reports whether n hides what lower layers have inside its path.
func (n *node) hidesChildren(overlay, isRoot bool) bool {
	switch {
	case overlay && isRoot:
		return false
	case n.Opaque || n.Entry == nil:
		return n.Opaque
	}
	return !n.Entry.IsDir() || overlay && n.Entry.overlayMark("opaque") == "y"
}

// all yields n and every node under it, parents first.
func (n *node) all() iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for todo := []*node{n}; len(todo) > 0; {
			next := todo[len(todo)-1]
			if todo = todo[:len(todo)-1]; !yield(next) {
				return
			}
			for _, child := range next.Children {
				todo = append(todo, child)
			}
		}
	}
}

// forgetAccountDigests drops the digest of each passwd and group file. Anyone who reads a
// shared index could otherwise use that digest to test guesses at the redacted fields, such as
// passwords.
func (x *index) forgetAccountDigests() {
	for n := range x.Root.all() {
		if n.Entry != nil && n.Entry.Accounts != "" {
			n.Entry.Digest = ""
		}
	}
}

// footprint estimates the bytes that x takes in memory.
func (x *index) footprint() int {
	if x == nil {
		return 0
	}
	return x.size
}

// watched returns the names that x watches, and none for a nil index.
func (x *index) watched() names {
	if x == nil {
		return nil
	}
	return x.Watched
}
