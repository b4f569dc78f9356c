package container

import (
	"context"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/image/rawjson"
)

// Scratch names an empty base. Its twin holds only what is added, for each
// platform whose executables need no libraries.
const Scratch = "scratch"

// selectImages opens the images that a name stands for, given what it parses to.
func selectImages(ctx context.Context, client *store.Client, name string, ref store.Ref) (*store.Selection, error) {
	if name != Scratch {
		return client.Select(ctx, ref)
	}
	resolve := func(context.Context) (store.Image, error) { return scratch().Image, nil }
	return &store.Selection{Store: scratch(), Images: []store.Selected{{ID: Scratch, Resolve: resolve}}}, nil
}

// emptyBase is an index of images without layers. As a Store it is only asked
// what it is, and closed.
type emptyBase struct {
	store.Store
	Image   store.Image
	digests []string // of its manifests
}

func (*emptyBase) Ref() store.Ref { return store.Ref{Kind: store.Layout} }
func (*emptyBase) Close() error   { return nil }

// scratch is part of its twins' digests, so its bytes must never change.
var scratch = sync.OnceValue(func() *emptyBase {
	base, content := &emptyBase{}, &store.Overlay{}
	add := func(mediaType types.MediaType, document string) v1.Descriptor {
		desc := content.Put(mediaType, []byte(document))
		base.digests = append(base.digests, desc.Digest.String())
		return desc
	}
	var images []v1.Descriptor
	for _, arch := range []string{"amd64", "arm64"} {
		config := add(types.OCIConfigJSON, `{"architecture":"`+arch+`","os":"linux","created":"1970-01-01T00:00:00Z",`+
			`"config":{},"rootfs":{"type":"layers","diff_ids":[]},"history":[]}`)
		image := add(types.OCIManifestSchema1, `{"schemaVersion":2,"mediaType":"`+string(types.OCIManifestSchema1)+`",`+
			`"config":`+string(rawjson.Encode(config))+`,"layers":[]}`)
		image.Platform = &v1.Platform{OS: "linux", Architecture: arch}
		images = append(images, image)
	}
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: images}
	base.Image = store.Image{Descriptor: add(index.MediaType, string(rawjson.Encode(index))), Source: content, Kind: store.Layout}
	return base
})

// isScratch reports whether a digest is the empty base's, which no registry has.
func isScratch(digest string) bool { return slices.Contains(scratch().digests, digest) }
