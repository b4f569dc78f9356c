package layer

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// A View is one of the ways in which runtimes merge layers. All give the same
// files for layers as builders write them, and differ on some odd ones.
type View string

const (
	// Merged is a [Base]'s own view: a folder that a layer does not list keeps its
	// owner and mode, and replaces a symlink.
	Merged View = "containerd"
	// overlayView unpacks each layer alone, and such a folder becomes 0755 root.
	overlayView View = "the overlay drivers of podman and Docker"
	// flatView unpacks each layer over the last, through its symlinks.
	flatView View = "the vfs drivers of podman and Docker"
)

// EachView calls look with the image's files as each kind of runtime has them,
// Merged first. look must ask the same of each. Flat reads every layer again,
// and only where it may differ.
func (b *Base) EachView(ctx context.Context, look func(View, *Base) error) error {
	if err := look(Merged, b); err != nil {
		return err
	}
	overlay, flat := *b, *b
	overlay.view = overlayView
	if err := look(overlayView, &overlay); err != nil {
		return err
	}
	differs, err := b.dependsOnOrder(ctx)
	if err != nil {
		return err
	} else if differs {
		flat.view, flat.indexes = flatView, make([]*index, 1)
	}
	return look(flatView, &flat)
}

// Faults describes, for each layer read so far, the first entry that was seen
// to be one that runtimes refuse or unpack differently.
func (b *Base) Faults() []error {
	var faults []error
	for i, x := range b.indexes {
		if x == nil || x.Fault == "" {
			continue
		} else if b.view == flatView {
			return []error{fmt.Errorf("in a layer, %s", x.Fault)}
		}
		faults = append(faults, fmt.Errorf("in layer %d, %s", i+1, x.Fault))
	}
	return faults
}

// maxUnlisted bounds a trace. Past it, a layer is taken to depend on order.
const maxUnlisted = 100_000

// trace is what a scan saw of all paths, watched or not, that may make a layer
// give other files when it is unpacked over the lower ones.
type trace struct {
	unlisted   map[pathID]bool // folders that were written into, and maybe not listed before
	nonFolders []pathID        // every symlink, and each recorded file
	ordered    bool            // it may, whatever those hold
}

func (t *trace) addUnlisted(id pathID) {
	if len(t.unlisted) < maxUnlisted {
		t.unlisted[id] = true
	} else {
		t.ordered = true
	}
}

func (t *trace) addNonFolders(dir *node, id pathID) {
	for name, n := range dir.Children {
		if n.Entry != nil && n.Entry.Type != tar.TypeDir {
			t.nonFolders = append(t.nonFolders, id.child(name))
		}
		t.addNonFolders(n, id.child(name))
	}
}

// dependsOnOrder reports whether a layer that has been read may write through a
// lower one's link. It reads on only under a layer that leaves folders out.
func (b *Base) dependsOnOrder(ctx context.Context) (bool, error) {
	unlisted := map[pathID]bool{}
	for i, x := range slices.Backward(b.indexes) {
		if x == nil && len(unlisted) == 0 {
			break
		}
		x, err := b.index(ctx, i, nil)
		if err != nil {
			return false, err
		}
		t := x.trace
		if t == nil || t.ordered || slices.ContainsFunc(t.nonFolders, func(id pathID) bool { return unlisted[id] }) {
			return true, nil
		}
		for id := range t.unlisted {
			unlisted[id] = true
		}
	}
	return false, nil
}

// replay unpacks all the layers into one index.
func (b *Base) replay(ctx context.Context, watched *watchlist) (*index, error) {
	return build(watched, func(u *unpacker) error {
		for i, desc := range b.layers {
			u.layer = i + 1
			if err := oci.ReadLayer(ctx, b.open, desc, func(r io.Reader) error { return u.unpack(ctx, r) }); err != nil {
				return err
			}
		}
		return nil
	})
}
