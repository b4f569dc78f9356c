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
	// missed collects the names that links led to, but that the index does not record. If there
	// are any, the index is incomplete and must be made again with them.
	missed names
	// layer is the number of the current layer, from 1, when all layers are unpacked into one
	// index. It is 0 when a layer is unpacked alone.
	layer int

	// links tracks the links at paths that the index leaves out. A symlink has the value nil,
	// and a hard link to a recorded file has that file's entry.
	links   map[pathID]*Entry
	seen    seenNames
	stack   []position       // the folders that the last call of resolve went through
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
	var target position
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

// traceFolders records in the Trace each parent folder of the current entry for which the
// layer may have no tar entry. isRelevant says that the current entry could change the result
// of a look-up.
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

// setRoot applies a tar entry for the root folder. Only the runtimes of flatView use such an
// entry, and the others ignore it.
func (u *unpacker) setRoot(e *Entry) {
	if u.layer > 0 {
		u.Root.Entry = &Entry{Type: tar.TypeDir, Mode: e.Mode, UID: e.UID, GID: e.GID}
	} else if e.Mode&0o111 != 0o111 {
		u.Trace.Differs = true
	}
}

// create applies any entry other than a whiteout or a hard link.
func (u *unpacker) create(tarName string, e *Entry, at position) error {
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

// noteSymlink remembers that there is a symlink at a path that the index leaves out.
func (u *unpacker) noteSymlink(at position) {
	u.links[at.id] = nil
	u.Trace.NonFolders.add(at.hash)
}

// hardLink unpacks a hard link. As runtimes do, it also applies the mode, owner and attributes
// in the link's header to the target file, under all of that file's names.
func (u *unpacker) hardLink(tarName string, link *Entry, at, target position) {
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
		// The target is known to be missing only if no symlink has been followed so far. An
		// entry that was written through one is listed under another path.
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

// put records an entry in the index. If a layer repeats a path, the last entry wins. A
// folder's contents survive only if another folder replaces it.
func (u *unpacker) put(at position, e *Entry) *node {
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

// makeNode returns the index's node for a path, and adds one if there is none.
func (u *unpacker) makeNode(at position) *node {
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

// whiteOut applies a whiteout, which hides a file of the lower layers. When all layers are
// unpacked into one index, it removes the file's node instead.
func (u *unpacker) whiteOut(tarName string, dir position, name string) {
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

// makeOpaque marks a folder as opaque, which hides all that the lower layers have in it. When
// all layers are unpacked into one index, it removes those nodes instead.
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

// finish returns the completed index, after it has limited the size of its Trace and removed
// the digests of passwd and group files.
func (u *unpacker) finish() *index {
	u.Trace = u.Trace.limited(maxTraced)
	u.size += u.Trace.footprint()
	u.forgetAccountDigests()
	return u.index
}
