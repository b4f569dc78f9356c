package rootfs

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// A view is one of the ways in which runtimes merge layers. All views give the
// same files for layers as builders write them. They differ when a layer writes
// into a folder without listing it.
type view int8

const (
	// In mergedView, such a folder keeps its owner and mode, and replaces a symlink.
	mergedView view = iota
	// In overlayView, each layer is unpacked alone, so the folder becomes 0755 root.
	overlayView
	// In flatView, each layer is unpacked over the last, and follows its symlinks.
	flatView
)

// EachRuntime calls look with the image's files as each kind of runtime would
// unpack them, and with the name of that kind. The first call is given b itself,
// which follows containerd.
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

// maxTraced bounds each set of a trace in memory, and maxStoredTraced in a cache.
const maxTraced, maxStoredTraced = 100_000, 4096

// A trace records, as hashes of paths, what can make a layer give other files in
// the flat view. It covers all paths, watched or not. Two equal hashes only cause
// a needless look at that view.
type trace struct {
	// Unlisted are the folders that the layer writes into, and may not have listed.
	// Relevant are those among them that got a link or an entry of a watched name.
	Unlisted pathSet `json:"-"`
	Relevant pathSet `json:"unlisted,omitzero"`
	// NonFolders are all the layer's symlinks, and its files at watched paths.
	NonFolders pathSet `json:"nonFolders,omitzero"`
	// Differs means that the flat view may differ whatever the lower layers hold.
	Differs bool `json:"differs,omitempty"`
	// HardLinked means that a watched file also has an unwatched name.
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

// limited returns s without repeats, or an overflowed set if over limit remain.
func (s pathSet) limited(limit int) pathSet {
	if s.Hashes = slices.Compact(slices.Sorted(slices.Values(s.Hashes))); len(s.Hashes) > limit {
		return pathSet{Overflow: true}
	}
	return s
}

func (s pathSet) isEmpty() bool { return len(s.Hashes) == 0 && !s.Overflow }

// limited returns t with each set limited.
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
// That view needs every layer's listing. So where an index came from a cache, and
// the listing may cost a download, only writes that can change a look-up count.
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
