package layer

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"io"
	"iter"
	"sync"
)

// index is what one layer says about the paths that its scan watched.
type index struct {
	Root *node `json:"root"`
	// StrayRTK means that the layer has a file named rtk other than at Path.
	StrayRTK bool `json:"strayRTK,omitempty"`
	// Fault is the first entry that runtimes refuse, or unpack differently.
	Fault string `json:"fault,omitempty"`

	watched *watchlist
	size    int    // in memory, roughly
	trace   *trace // nil if the index is out of a cache
	shared  sync.Once
}

// node is a path in an index.
type node struct {
	Entry    *Entry           `json:"entry,omitempty"`    // nil for a whiteout alone
	Whiteout bool             `json:"whiteout,omitempty"` // hides what lower layers have here
	Opaque   bool             `json:"opaque,omitempty"`   // hides what they have in this folder
	Children map[string]*node `json:"children,omitempty"`

	cost  int // its part of index.size
	layer int // in a replay of several layers, the last that listed it
}

// find returns the layer's entry at a path, if any, and whether the layer hides
// what lower ones hold there. With overlay, it reads the layer as overlayfs does.
func (x *index) find(parts []string, overlay bool) (e *Entry, hides bool) {
	n := x.Root
	for depth, name := range parts {
		hides = hides || n.hidesChildren(overlay, depth == 0)
		if n = n.Children[name]; n == nil {
			return nil, hides
		}
		// For overlayfs a whiteout is a file, which a later entry replaces.
		hides = hides || n.Whiteout && (!overlay || n.Entry == nil)
	}
	return n.Entry, hides
}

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

// encode returns nil for an index that JSON cannot hold as it is, such as one
// with a name that is not UTF-8.
func (x *index) encode() []byte {
	data, err := json.Marshal(x)
	if err != nil || bytes.Contains(data, []byte(`\ufffd`)) {
		return nil
	}
	return data
}

// decodeIndex returns nil unless data is an index that a scan could have made.
func decodeIndex(data []byte, watched *watchlist) *index {
	x := &index{watched: watched}
	if json.Unmarshal(data, x) != nil {
		return nil
	}
	for n := range x.Root.all() {
		if n == nil || n.Entry != nil && !n.Entry.plausible() {
			return nil
		}
		if x.size += nodeFootprint; n.Entry != nil {
			x.size += n.Entry.footprint()
		}
	}
	if x.size > maxIndexSize {
		return nil
	}
	return x
}

// plausible reports whether e is within a scan's limits and, if a folder, can
// be repeated in a layer.
func (e *Entry) plausible() bool {
	if e.Mode&^0o7777 != 0 || len(e.Link) > maxLinkSize {
		return false
	}
	return !e.IsDir() || tar.NewWriter(io.Discard).WriteHeader(folderHeader("/dir", e)) == nil
}
