package rootfs

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
	nodeFootprint  = 96
)

// unpacker makes an index. It applies a listing's entries as a runtime applies a
// tar to a folder: in order, and through the links that earlier entries made.
type unpacker struct {
	*index
	// missed are the unwatched names that a link led to. The index is right only
	// if there are none.
	missed names
	// layer counts the layers of a flat index from 1, and is 0 for a single layer.
	layer int

	// links has nil for each symlink at an unwatched path. For a hard link from an
	// unwatched path to a recorded file, it has that file.
	links   map[pathID]*Entry
	seen    seenNames
	stack   []place          // the folders that the last call of resolve went through
	listed  [maxDepth]pathID // the last folder entry at each depth
	detours int
}

func newUnpacker(watched names) *unpacker {
	u := &unpacker{missed: names{}, links: map[pathID]*Entry{}}
	u.index = &index{Root: &node{}, Watched: maps.Clone(watched), isFresh: true}
	for name := range watched {
		u.size += nodeFootprint + len(name)
	}
	return u
}

func (u *unpacker) unpack(ctx context.Context, l listedLayer) error {
	u.seen = seenNames{}
	return l.listing.each(ctx, func(name string, e *Entry) error {
		e.from = l.scan
		return cmp.Or(u.apply(name, e), u.checkLimits())
	})
}

// apply unpacks the entry that the layer's tar calls tarName.
func (u *unpacker) apply(tarName string, e *Entry) error {
	parts := cleanComponents(tarName)
	if u.seen.add(tarName, parts) {
		u.fault("%s is listed twice; podman and Docker refuse that, and containerd takes the last", tarName)
	}
	if len(parts) == 0 {
		u.setRoot(e)
		return nil
	}
	name := parts[len(parts)-1]
	hidden, isWhiteout := strings.CutPrefix(name, whiteoutPrefix)
	var target place
	if e.Type == tar.TypeLink && !isWhiteout {
		target = u.locate(e.Link)
	}
	dir, err := u.resolve(parts[:len(parts)-1], true)
	if err != nil && !isWhiteout { // builders leave whiteouts under a file that has replaced a folder
		u.fault("%s %v, so runtimes refuse the layer", tarName, err)
	}
	if dir == nil {
		return nil
	}
	u.traceFolders(e.Link != "" || name == opaqueMarker || u.Watched.watches(hidden))

	switch {
	case name == opaqueMarker:
		u.makeOpaque(dir.node)
	case isWhiteout:
		u.whiteOut(tarName, *dir, hidden)
	case e.Type == tar.TypeLink:
		u.hardLink(tarName, e, u.step(*dir, name), target)
	default:
		return u.create(tarName, e, u.step(*dir, name))
	}
	return nil
}

// traceFolders notes the folders on the way to an entry that the layer may not
// have listed. A relevant entry is one that can change the result of a look-up.
func (u *unpacker) traceFolders(isRelevant bool) {
	for _, at := range u.stack[1:] {
		if at.depth < maxDepth && u.listed[at.depth] == at.id {
			continue
		}
		if u.Trace.Unlisted.add(at.hash); isRelevant {
			u.Trace.Relevant.add(at.hash)
		}
	}
}

// setRoot applies an entry for the root folder, which only the flat view obeys.
func (u *unpacker) setRoot(e *Entry) {
	if u.layer > 0 {
		u.Root.Entry = &Entry{Type: tar.TypeDir, Mode: e.Mode, UID: e.UID, GID: e.GID}
	} else if e.Mode&0o111 != 0o111 {
		u.Trace.Differs = true
	}
}

// create applies any entry other than a whiteout or a hard link.
func (u *unpacker) create(tarName string, e *Entry, at place) error {
	if e.IsDir() && at.depth < maxDepth {
		u.listed[at.depth] = at.id
	}
	if at.parent == nil {
		if delete(u.links, at.id); e.Type == tar.TypeSymlink {
			u.noteSymlink(at)
		}
		return nil
	}
	if len(e.Link) > maxLinkSize {
		return fmt.Errorf("the target of %s has over %d bytes, which is the limit", tarName, maxLinkSize)
	}
	if e.overlayMark("redirect") != "" || e.HasXattr("trusted.overlay.metacopy") {
		u.fault("%s has a mark by which overlayfs takes its content from elsewhere, and other drivers do not", tarName)
	}
	u.put(at, new(*e))
	return nil
}

// noteSymlink remembers that an unwatched path is a symlink.
func (u *unpacker) noteSymlink(at place) {
	u.links[at.id] = nil
	u.Trace.NonFolders.add(at.hash)
}

// hardLink gives the file at target another name. Runtimes then apply the link's
// own mode, owner and attributes to the file, under all its names.
func (u *unpacker) hardLink(tarName string, link *Entry, at, target place) {
	file, isKnown := u.links[target.id]
	if target.node != nil {
		file = target.node.Entry
	}
	if at.id == target.id {
		u.fault("the hard link %s is to itself, so runtimes refuse the layer", tarName)
	}
	targetParts := cleanComponents(link.Link)
	switch {
	case isKnown && file == nil && at.parent == nil:
		u.noteSymlink(at)
		return
	case isKnown && file == nil:
		u.miss(targetParts)
		return
	case file == nil || file.IsDir():
		isWatched := target.parent != nil || u.Watched.watchesAll(targetParts)
		// Once an entry was written through a symlink, it may have another name.
		isUnseen := u.detours == 0 && u.seen.lacks(targetParts)
		if isWatched || isUnseen {
			u.fault("the hard link %s is to %s, which is no file of the same layer; overlay drivers refuse that", tarName, link.Link)
		}
		if at.parent == nil {
			delete(u.links, at.id)
			return
		}
		u.miss(targetParts)
		file = new(*link) // a look-up that comes to it tries the lower layers
	default:
		u.size -= file.footprint()
		file.Relinked = file.Relinked || file.Mode != link.Mode || file.UID != link.UID || file.GID != link.GID
		file.Mode, file.UID, file.GID = link.Mode, link.UID, link.GID
		for name, value := range link.Xattrs {
			file.setXattr(name, value)
		}
		u.size += file.footprint()
	}

	switch {
	case at.parent != nil:
		u.put(at, file)
	case file.Type == tar.TypeSymlink:
		u.noteSymlink(at)
	default:
		u.links[at.id] = file
		u.size += file.footprint()
		// In the flat view, an upper layer can link to this name and so change the file.
		u.Trace.HardLinked = true
	}
}

// put records e at a watched place. If a layer repeats a path, the last entry
// wins. A folder's contents survive only if another folder replaces it.
func (u *unpacker) put(at place, e *Entry) *node {
	n := u.makeNode(at)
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
	if !e.IsDir() {
		u.Trace.NonFolders.add(at.hash)
	}
	return n
}

// makeNode returns the node at a watched place, and adds it if there is none.
func (u *unpacker) makeNode(at place) *node {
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

// whiteOut hides a name in dir from the lower layers. In a flat index, it removes the entry.
func (u *unpacker) whiteOut(tarName string, dir place, name string) {
	switch at := u.step(dir, name); {
	case at.parent == nil:
	case u.layer == 0:
		if at.node != nil {
			u.fault("%s removes what the same layer holds, which runtimes refuse, obey or ignore", tarName)
		}
		u.makeNode(at).Whiteout = true
	case at.node != nil:
		u.remove(at.parent, name)
	}
}

// makeOpaque hides all that the lower layers have in dir. In a flat index, it removes that.
func (u *unpacker) makeOpaque(dir *node) {
	switch {
	case dir == nil:
	case u.layer == 0:
		dir.Opaque = true
		u.Trace.Differs = u.Trace.Differs || len(dir.Children) > 0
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

// fault records the first thing that is wrong with the layer.
func (u *unpacker) fault(format string, args ...any) {
	if u.Fault == "" {
		u.Fault = fmt.Sprintf("%.1000s", fmt.Sprintf(format, args...))
	}
}

// miss notes that a link led to these names. If one is not watched, the unpacking is
// repeated with it.
func (u *unpacker) miss(parts []string) {
	for _, name := range parts {
		if name != ".." && !u.Watched.watches(name) && !u.missed.has(name) {
			u.missed.add([]string{name})
			u.size += nodeFootprint + len(name)
		}
	}
}

// finish returns the index.
func (u *unpacker) finish() *index {
	u.Trace = u.Trace.limited(maxTraced)
	u.size += u.Trace.footprint()
	u.forgetAccountDigests()
	return u.index
}
