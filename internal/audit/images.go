package audit

import (
	"context"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/box"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
)

// Image is one platform of an index, or a single image.
type Image struct {
	box.Spec
	Digest v1.Hash
	// Absent marks a platform that a layout or archive lists without its content.
	// It has no Layers and no Config.
	Absent bool
}

// process returns how the image starts a command, given its files.
func (i *Image) process(files *rootfs.Base) Process {
	c := i.Config.Config
	return Process{Files: files, User: c.User, Env: c.Env, WorkingDir: c.WorkingDir}
}

func (i *Image) sharesPlatform(other *Image) bool {
	return oci.Matches(i.Platform, other.Platform) || oci.Matches(other.Platform, i.Platform)
}

// Images returns the images of an index in order, or a single image by itself. It leaves out
// attestations and other artifacts. If platforms are given, it returns only those, and fails
// if one is missing.
func Images(ctx context.Context, top store.Image, platforms ...v1.Platform) ([]*Image, error) {
	images, _, err := readImages(ctx, top, platforms)
	return images, err
}

// readImages is like Images, and also returns a report for each image that cannot be examined
// because its layers need a special snapshotter, such as Nydus. It uses no cache.
func readImages(ctx context.Context, top store.Image, platforms []v1.Platform) (images []*Image, unusual []Report, err error) {
	reader := oci.TreeReader{Manifest: top.Source.Manifest, Config: oci.ConfigReader(top.Source.Blob), AllowAbsent: top.Kind != store.Registry}
	nodes, unusualNodes, err := reader.Images(ctx, top.Descriptor, platforms...)
	if err != nil {
		return nil, nil, err
	}
	for _, n := range nodes {
		image := &Image{Digest: n.Desc.Digest, Absent: n.Kind == oci.Absent, Spec: box.Spec{Platform: n.Platform, Open: top.Source.Blob}}
		if n.Desc.Digest == top.Descriptor.Digest {
			image.Digest = top.ID()
		}
		if !image.Absent {
			image.Layers, image.Config = n.Manifest.Layers, n.Config
		}
		images = append(images, image)
	}
	for _, n := range unusualNodes {
		checks := []Check{{Name: "content", Status: Absent, Detail: oci.UnusualLayers(n).Error()}}
		unusual = append(unusual, Report{platformName(n.Platform), n.Desc.Digest, Absent, checks})
	}
	return images, unusual, nil
}

func platformName(p v1.Platform) string { return oci.PlatformName(p) }
