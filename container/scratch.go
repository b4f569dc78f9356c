package container

import (
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
)

// Scratch names an empty base. Its twin holds only what is added, for each
// platform whose executables need no libraries.
const Scratch = "scratch"

// emptyBase is the store that holds Scratch: an index of images without layers.
// Only its Ref and Close are ever called, so the embedded Store stays nil.
type emptyBase struct {
	store.Store
	Image store.Image
}

func (*emptyBase) Ref() store.Ref { return store.Ref{Kind: store.Layout} }
func (*emptyBase) Close() error   { return nil }

// scratch returns the empty base. Its twins record its digest in their labels, so
// its bytes must never change.
var scratch = sync.OnceValue(func() *emptyBase {
	content := &store.Overlay{}
	var images []v1.Descriptor
	for _, arch := range []string{"amd64", "arm64"} {
		config := content.Put(types.OCIConfigJSON, []byte(`{"architecture":"`+arch+`","os":"linux","created":"1970-01-01T00:00:00Z",`+
			`"config":{},"rootfs":{"type":"layers","diff_ids":[]},"history":[]}`))
		image := content.Put(types.OCIManifestSchema1, []byte(`{"schemaVersion":2,"mediaType":"`+string(types.OCIManifestSchema1)+`",`+
			`"config":`+string(rawjson.Encode(config))+`,"layers":[]}`))
		image.Platform = &v1.Platform{OS: "linux", Architecture: arch}
		images = append(images, image)
	}
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: images}
	top := content.Put(index.MediaType, rawjson.Encode(index))
	return &emptyBase{Image: store.Image{Descriptor: top, Source: content, Kind: store.Layout}}
})

// isScratch reports whether a digest belongs to the empty base.
func isScratch(digest string) bool {
	hash, _ := v1.NewHash(digest)
	return scratch().Image.IsGenerated(hash)
}
