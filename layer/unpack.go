package layer

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
	nodeFootprint  = 96
)

// unpacker applies tar entries to an index as a runtime applies them to a
// folder: in order, and through the links that earlier entries made.
type unpacker struct {
	*index
	// names are the index's watched names, and those that earlier reads missed.
	names names
	// missed are names that turned out to matter. The index is right only if
	// there are none.
	missed names
	// layer counts the layers of a replay from 1, and is 0 for a layer alone.
	layer int

	// links are the symlinks at unwatched paths, as nil, and the hard links from
	// such paths to recorded files.
	links   map[pathID]*Entry
	seen    seenNames
	stack   []place          // of the last resolve
	listed  [maxDepth]pathID // the last folder entry at each depth
	detours int
	content int64
}

func newUnpacker(watched *watchlist, missed names) *unpacker {
	u := &unpacker{names: names{}, missed: names{}, links: map[pathID]*Entry{}}
	u.index = &index{Root: &node{}, watched: watched, trace: &trace{unlisted: map[pathID]bool{}}}
	maps.Copy(u.names, watched.names)
	for name := range missed {
		u.names[name] = true
		u.size += nodeFootprint + len(name)
	}
	return u
}

func (u *unpacker) unpack(ctx context.Context, r io.Reader) error {
	u.seen = seenNames{}
	return oci.EachEntry(ctx, r, func(h *tar.Header, content io.Reader) error {
		return cmp.Or(u.apply(h, content), u.checkLimits())
	})
}

func (u *unpacker) apply(h *tar.Header, content io.Reader) error {
	parts := cleanComponents(h.Name)
	if u.seen.add(h.Name) {
		u.fault("%s is listed twice; podman and Docker refuse that, and containerd takes the last", h.Name)
	}
	if len(parts) == 0 {
		u.setRoot(h)
		return nil
	}
	name := parts[len(parts)-1]
	hidden, isWhiteout := strings.CutPrefix(name, whiteoutPrefix)
	if name == path.Base(Path) && h.Typeflag != tar.TypeDir && path.Clean("/"+h.Name) != Path {
		u.StrayRTK = true
	}
	var target place
	if h.Typeflag == tar.TypeLink && !isWhiteout {
		target = u.locate(h.Linkname)
	}
	dir, err := u.resolve(parts[:len(parts)-1], true)
	if err != nil && !isWhiteout { // builders leave whiteouts under a file that has replaced a folder
		u.fault("%s %v, so runtimes refuse the layer", h.Name, err)
	}

	switch {
	case dir == nil:
	case name == opaqueMarker:
		u.makeOpaque(dir.node)
	case isWhiteout:
		u.whiteOut(h, *dir, hidden)
	case h.Typeflag == tar.TypeLink:
		u.hardLink(h, u.step(*dir, name), target)
	default:
		return u.create(h, u.step(*dir, name), content)
	}
	return nil
}

// setRoot applies an entry for the root folder, which only the Flat view obeys.
func (u *unpacker) setRoot(h *tar.Header) {
	if u.layer > 0 {
		u.Root.Entry = &Entry{Type: tar.TypeDir, Mode: h.Mode & 0o7777, UID: h.Uid, GID: h.Gid}
	} else if h.Mode&0o111 != 0o111 {
		u.trace.ordered = true
	}
}

func (u *unpacker) create(h *tar.Header, at place, content io.Reader) error {
	if h.Typeflag == tar.TypeDir && at.depth < maxDepth {
		u.listed[at.depth] = at.id
	}
	if at.parent == nil {
		if delete(u.links, at.id); h.Typeflag == tar.TypeSymlink {
			u.links[at.id] = nil
		}
		return nil
	}
	if len(h.Linkname) > maxLinkSize {
		return fmt.Errorf("the target of %s has over %d bytes, which is the limit", h.Name, maxLinkSize)
	}
	e := newEntry(h)
	if e.Type == tar.TypeReg {
		u.content += oci.HashedSize(h)
		if err := u.checkLimits(); err != nil {
			return err
		}
		if err := e.readContent(h, content); err != nil {
			return err
		}
	}
	if e.overlayMark("redirect") != "" || e.Xattrs["trusted.overlay.metacopy"] != nil {
		u.fault("%s has a mark by which overlayfs takes its content from elsewhere, and other drivers do not", h.Name)
	}
	u.put(at, e)
	return nil
}

// hardLink gives target's file another name. Runtimes then apply the link's
// header to the file, under all its names.
func (u *unpacker) hardLink(h *tar.Header, at, target place) {
	file, isLink := u.links[target.id]
	if target.node != nil {
		file = target.node.Entry
	}
	if at.id == target.id {
		u.fault("the hard link %s is to itself, so runtimes refuse the layer", h.Name)
	}
	switch {
	case isLink && file == nil && at.parent == nil:
		u.links[at.id] = nil
		return
	case isLink && file == nil:
		u.miss(cleanComponents(h.Linkname))
		return
	case file == nil || file.IsDir():
		isWatched := target.parent != nil || u.names.covers(cleanComponents(h.Linkname))
		isUnseen := u.detours == 0 && u.seen.lacks(h.Linkname) // through a link, it may have another name
		if isWatched || isUnseen {
			u.fault("the hard link %s is to %s, which is no file of the same layer; overlay drivers refuse that", h.Name, h.Linkname)
		}
		if at.parent == nil {
			delete(u.links, at.id)
			return
		}
		file = newEntry(h) // a look-up that comes to it will watch the target
	default:
		before := *file
		u.size -= before.footprint()
		file.setAttributes(h)
		u.size += file.footprint()
		file.relinked = file.relinked || file.Mode != before.Mode || file.UID != before.UID || file.GID != before.GID
	}

	switch {
	case at.parent != nil:
		u.put(at, file)
	case file.Type == tar.TypeSymlink:
		u.links[at.id] = nil
	default:
		u.links[at.id] = file
		u.size += file.footprint()
		u.trace.ordered = true // an upper layer can reach the file by this name
	}
}

// put records e at a watched place. Where a layer repeats a path the last entry
// wins, and only a folder keeps a folder's content.
func (u *unpacker) put(at place, e *Entry) *node {
	n := u.nodeAt(at)
	if n.Entry != nil && n.Entry.IsDir() != e.IsDir() {
		n.Whiteout, n.Opaque = true, false
		for name := range n.Children {
			u.remove(n, name)
		}
	}
	u.size -= n.cost
	n.Entry, n.cost = e, nodeFootprint+len(at.name)+e.footprint()
	u.size += n.cost
	if !e.Implied {
		n.layer = u.layer
	}
	return n
}

func (u *unpacker) nodeAt(at place) *node {
	if at.node != nil {
		return at.node
	}
	if at.parent.Children == nil {
		at.parent.Children = map[string]*node{}
	}
	n := &node{cost: nodeFootprint + len(at.name)}
	at.parent.Children[strings.Clone(at.name)] = n
	u.size += n.cost
	return n
}

func (u *unpacker) remove(parent *node, name string) {
	for n := range parent.Children[name].all() {
		u.size -= n.cost
	}
	delete(parent.Children, name)
}

func (u *unpacker) whiteOut(h *tar.Header, dir place, name string) {
	switch at := u.step(dir, name); {
	case at.parent == nil:
	case u.layer == 0:
		if at.node != nil {
			u.fault("%s removes what the same layer holds, which runtimes refuse, obey or ignore", h.Name)
		}
		u.nodeAt(at).Whiteout = true
	case at.node != nil:
		u.remove(at.parent, name)
	}
}

func (u *unpacker) makeOpaque(dir *node) {
	switch {
	case dir == nil:
	case u.layer == 0:
		dir.Opaque = true
		u.trace.ordered = u.trace.ordered || len(dir.Children) > 0
	default:
		for n := range dir.all() {
			u.detours += len(n.Children)
			for name, child := range n.Children {
				if child.layer != u.layer {
					u.remove(n, name)
				}
			}
		}
	}
}

func (u *unpacker) fault(format string, args ...any) {
	if u.Fault == "" {
		u.Fault = fmt.Sprintf("%.1000s", fmt.Sprintf(format, args...))
	}
}

// miss notes that the next read must watch these names.
func (u *unpacker) miss(parts []string) {
	for _, name := range parts {
		if name != ".." && !u.names.watches(name) && !u.missed[name] {
			u.missed[strings.Clone(name)] = true
			u.size += nodeFootprint + len(name)
		}
	}
}

// finish returns the index, with what the unpacker has traced.
func (u *unpacker) finish() *index {
	t := u.trace
	t.nonFolders = slices.AppendSeq(make([]pathID, 0, len(u.links)), maps.Keys(u.links))
	t.addNonFolders(u.Root, 0)
	u.size += 8*len(t.nonFolders) + 32*len(t.unlisted)
	return u.index
}
