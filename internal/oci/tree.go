package oci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// parallelManifests is how many entries of an index are read at once.
const parallelManifests = 16

// NodeKind says what an entry of a tree of manifests turned out to be.
type NodeKind int

// The kinds of nodes.
const (
	Image NodeKind = iota
	Index
	Artifact // a manifest of anything else, such as a signature
	Absent   // listed by an index, but missing from the layout or archive
	Skipped  // not read, because TreeReader.Skip said so
)

// Node is one manifest in a tree of manifests.
type Node struct {
	Kind NodeKind
	Desc v1.Descriptor // as the parent index lists it
	// Platform is what the parent index states, or else what the config states.
	// Runtimes choose by the index, and cross-built configs are often wrong.
	Platform v1.Platform
	Manifest *Manifest // nil if the node is Absent or Skipped
	Config   *Config   // set only for an Image
	Children []*Node   // the entries of an Index, in order
}

// Leaves returns, in order, the nodes of the tree that are not indexes.
func (n *Node) Leaves() (leaves []*Node) {
	if n.Kind != Index {
		return []*Node{n}
	}
	for _, child := range n.Children {
		leaves = append(leaves, child.Leaves()...)
	}
	return leaves
}

// TreeReader loads the manifests and configs of an image or an index.
type TreeReader struct {
	Manifest, Config DocumentReader
	// AllowAbsent makes a missing entry of an index an Absent node instead of an
	// error. Layouts and archives often hold only one platform of their index.
	AllowAbsent bool
	// Skip, if set, is asked about each entry of an index before it is
	// downloaded. Only the node's Desc and Platform are set at that point.
	Skip func(*Node) bool
}

// Read returns the tree under root. It fails with ErrNotImage if root itself is
// neither an image nor an index.
func (r TreeReader) Read(ctx context.Context, root v1.Descriptor) (*Node, error) {
	tree, err := Walk(ctx, root, r.visit)
	if err == nil && tree.Kind == Artifact {
		err = tree.Manifest.CheckImage()
	}
	return tree, err
}

func (r TreeReader) visit(ctx context.Context, at Step[*Node]) (*Node, error) {
	n := &Node{Desc: at.Desc}
	if at.Depth == 0 {
		return n, r.fill(ctx, n, at)
	}
	if n.Desc.Platform != nil {
		n.Platform = Normalize(*n.Desc.Platform)
	}
	if r.Skip != nil && r.Skip(n) {
		n.Kind = Skipped
		return n, nil
	}
	err := r.fill(ctx, n, at)
	if r.AllowAbsent && errors.Is(err, ErrNotFound) {
		n.Kind, n.Manifest, err = Absent, nil, nil
	}
	return n, err
}

// fill reads the node's manifest, and then its config or its children.
func (r TreeReader) fill(ctx context.Context, n *Node, at Step[*Node]) (err error) {
	n.Manifest, err = ReadManifest(ctx, r.Manifest, n.Desc)
	switch {
	case err != nil:
	case n.Manifest.MediaType.IsIndex():
		n.Kind = Index
		n.Children, err = at.Descend(ctx, n.Manifest.Manifests, parallelManifests)
	case n.Manifest.CheckImage() != nil:
		n.Kind = Artifact
	default:
		n.Config, err = n.Manifest.ReadConfig(ctx, r.Config)
		if err == nil && n.Platform.Architecture == "" {
			n.Platform = n.Config.Platform
		}
	}
	return err
}

// errNoPlatform means that an index lacks a platform that was asked for.
var errNoPlatform = errors.New("it holds no image")

// Images returns the images under root that a runtime could choose, in order,
// including Absent ones. If platforms are given, it returns only those, and each
// must be present. The images that fail [Manifest.CheckLayers] come back
// separately, as unusual. It does not use r.Skip.
func (r TreeReader) Images(ctx context.Context, root v1.Descriptor, platforms ...v1.Platform) (images, unusual []*Node, err error) {
	r.Skip = func(n *Node) bool {
		isDescribed := n.Platform.Architecture != "" && n.Desc.MediaType.IsImage()
		return isDescribed && (isAttestation(n) || !Selects(platforms, n.Platform))
	}
	tree, err := r.Read(ctx, root)
	if err != nil {
		return nil, nil, err
	}
	var others []string // the platforms that were not asked for
	for _, n := range tree.Leaves() {
		switch {
		case n.Kind == Artifact || n.Kind == Skipped && isAttestation(n):
		case n.Kind == Image && n.Manifest.CheckLayers() != nil:
			if n == tree {
				return nil, nil, UnusualLayers(n)
			}
			unusual = append(unusual, n)
		case n.Kind == Absent || Selects(platforms, n.Platform):
			images = append(images, n)
		case !slices.Contains(others, PlatformName(n.Platform)):
			others = append(others, PlatformName(n.Platform))
		}
	}
	return images, unusual, checkPresent(images, platforms, others)
}

// isAttestation reports whether an index entry is a BuildKit attestation with the
// platform "unknown". An entry with a real platform does not count, because a runtime
// would run it whatever its annotations say.
func isAttestation(n *Node) bool {
	_, attests := Attests(n.Desc)
	return attests && n.Platform.OS == "unknown"
}

// UnusualLayers returns the ErrNotImage for an image that fails [Manifest.CheckLayers].
func UnusualLayers(n *Node) error {
	return fmt.Errorf("%w of the usual kind: %w", ErrNotImage, n.Manifest.CheckLayers())
}

// checkPresent fails if no image is present, or if a wanted platform has none.
func checkPresent(images []*Node, wanted []v1.Platform, others []string) error {
	present := slices.DeleteFunc(slices.Clone(images), func(n *Node) bool { return n.Kind == Absent })
	for _, want := range wanted {
		if slices.ContainsFunc(present, func(n *Node) bool { return Matches(n.Platform, want) }) {
			continue
		} else if len(others) > 0 {
			return fmt.Errorf("%w for %s, but for %s", errNoPlatform, want, strings.Join(others, ", "))
		}
		return fmt.Errorf("%w for %s", errNoPlatform, want)
	}
	switch {
	case len(present) > 0:
		return nil
	case len(images) > 0:
		return errors.New("the images that the index lists are not there; pull the image in full, and save it again")
	}
	return fmt.Errorf("%w: it is an index of no images", ErrNotImage)
}

// Runnable returns the first image for the given platforms. If none are given,
// it prefers this machine's, and otherwise returns the first image of any.
func (r TreeReader) Runnable(ctx context.Context, root v1.Descriptor, platforms ...v1.Platform) (*Node, error) {
	wanted := platforms
	if len(wanted) == 0 {
		wanted = []v1.Platform{{OS: "linux", Architecture: runtime.GOARCH}}
	}
	images, _, err := r.Images(ctx, root, wanted...)
	if errors.Is(err, errNoPlatform) && len(platforms) == 0 {
		images, _, err = r.Images(ctx, root)
	}
	if err != nil {
		return nil, err
	}
	return images[slices.IndexFunc(images, func(n *Node) bool { return n.Kind == Image })], nil
}

// PlatformName returns a platform as OS/ARCH[/VARIANT], or "unknown" if it is empty.
func PlatformName(p v1.Platform) string { return cmp.Or(p.String(), "unknown") }
