package rootfs

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// A view is one of the ways in which container runtimes merge layers. For layers from the
// usual builders, all views give the same files. They differ when a layer writes into a folder
// for which it has no tar entry.
type view int8

const (
	// In mergedView, which is containerd's, such a folder keeps the owner and mode that a lower
	// layer gave it. If the lower layer has a symlink there, the folder replaces it.
	mergedView view = iota
	// In overlayView, which is that of the overlay drivers, each layer is unpacked alone. Such
	// a folder then gets mode 0755 and the owner root.
	overlayView
	// In flatView, which is that of the vfs drivers, each layer is unpacked on top of the lower
	// ones. Its files are then written through their symlinks.
	flatView
)

// EachRuntime calls a function once for each kind of container runtime, with the name of that
// kind and the image's files as it would unpack them. The first call is for containerd, and is
// given the receiver itself.
func (b *Base) EachRuntime(ctx context.Context, look func(runtime string, files *Base) error) error {
	if err := look("containerd", b); err != nil {
		return err
	}
	overlay, flat := *b, *b
	overlay.view = overlayView
	if err := look("the overlay drivers of podman and Docker", &overlay); err != nil {
		return err
	}
	indexes, err := b.layerIndexes(ctx, nil)
	if err != nil {
		return err
	} else if writesThroughLinks(indexes) {
		flat.view = flatView
	}
	return look("the vfs drivers of podman and Docker", &flat)
}

// Faults describes, for each scanned layer, the first entry that runtimes refuse
// or unpack differently.
func (b *Base) Faults() []error {
	if b.view == flatView {
		if b.flat == nil || b.flat.Fault == "" {
			return nil
		}
		return []error{fmt.Errorf("in a layer, %s", b.flat.Fault)}
	}
	var faults []error
	for i, l := range b.layers {
		if l.index != nil && l.index.Fault != "" {
			faults = append(faults, fmt.Errorf("in layer %d, %s", i+1, l.index.Fault))
		}
	}
	return faults
}

// indexAllLayers returns the index of the flat view.
func (b *Base) indexAllLayers(ctx context.Context) (*index, error) {
	listed, err := b.listings(ctx, b.layers)
	if err != nil {
		return nil, err
	}
	return b.cache.makeIndex(ctx, maps.Clone(b.watched), listed, true)
}

// maxTraced limits the number of hashes in each set of a trace in memory, and maxStoredTraced
// limits it in a cached index.
const maxTraced, maxStoredTraced = 100_000, 4096

// A trace records what is needed to tell whether a layer may write through a lower layer's
// symlink, in which case the costly flatView must be examined too. It holds hashes of paths,
// including paths that the index leaves out. A hash collision is harmless, because it only
// causes that view to be examined needlessly.
type trace struct {
	// Unlisted are the folders that the layer writes into, and for which it may have no tar
	// entry. Relevant are those among them into which it writes a link, or a file whose name
	// look-ups use.
	Unlisted pathSet `json:"-"`
	Relevant pathSet `json:"unlisted,omitzero"`
	// NonFolders are all the layer's symlinks, and its files at watched paths.
	NonFolders pathSet `json:"nonFolders,omitzero"`
	// Differs means that the flat view may differ whatever the lower layers hold.
	Differs bool `json:"differs,omitempty"`
	// HardLinked means that a file in the index has a hard link at a path that the index leaves
	// out.
	HardLinked bool `json:"-"`
}

// pathSet is a set of hashes of paths.
type pathSet struct {
	Hashes []uint32 `json:"hashes,omitempty"`
	// Overflow means that there were too many, so any path may be in the set.
	Overflow bool `json:"overflow,omitempty"`
}

func (s *pathSet) add(hash uint32) {
	if n := len(s.Hashes); s.Overflow || n > 0 && s.Hashes[n-1] == hash {
		return
	}
	if s.Hashes = append(s.Hashes, hash); len(s.Hashes) == 2*maxTraced {
		*s = s.limited(maxTraced)
	}
}

// limited returns the set without duplicates. If it is still larger than the limit, the result
// has no hashes and has Overflow set.
func (s pathSet) limited(limit int) pathSet {
	if s.Hashes = slices.Compact(slices.Sorted(slices.Values(s.Hashes))); len(s.Hashes) > limit {
		return pathSet{Overflow: true}
	}
	return s
}

func (s pathSet) isEmpty() bool { return len(s.Hashes) == 0 && !s.Overflow }

// limited bounds the size of a trace. Each of its sets of paths that is over the limit
// is emptied and marked Overflow, which means that any path may be in it.
func (t trace) limited(limit int) trace {
	t.Unlisted, t.Relevant, t.NonFolders = t.Unlisted.limited(limit), t.Relevant.limited(limit), t.NonFolders.limited(limit)
	return t
}

func (t trace) footprint() int {
	return 4 * (len(t.Unlisted.Hashes) + len(t.Relevant.Hashes) + len(t.NonFolders.Hashes))
}

// writesThroughLinks reports whether a layer may write through a lower layer's
// link, or otherwise give other files in the flat view.
//
// Examining the flat view needs every layer's listing, which costs a download if only the
// index was cached. In that case the function considers only the writes that could change a
// look-up.
func writesThroughLinks(indexes []*index) bool {
	allFresh := !slices.ContainsFunc(indexes, func(x *index) bool { return x == nil || !x.isFresh })
	unlisted, overflow := map[uint32]bool{}, false
	for _, x := range slices.Backward(indexes) {
		if x == nil {
			continue
		}
		t := x.Trace
		if t.Differs || allFresh && t.HardLinked || overflow && !t.NonFolders.isEmpty() || t.NonFolders.Overflow && len(unlisted) > 0 ||
			slices.ContainsFunc(t.NonFolders.Hashes, func(hash uint32) bool { return unlisted[hash] }) {
			return true
		}
		written := t.Relevant
		if allFresh {
			written = t.Unlisted
		}
		for _, hash := range written.Hashes {
			unlisted[hash] = true
		}
		overflow = overflow || written.Overflow || len(unlisted) > maxTraced
	}
	return false
}
