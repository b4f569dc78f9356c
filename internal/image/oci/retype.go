package oci

import (
	"cmp"
	"encoding/json"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/image/rawjson"
)

var ociTypes = map[types.MediaType]types.MediaType{
	types.DockerManifestList:                            types.OCIImageIndex,
	types.DockerManifestSchema2:                         types.OCIManifestSchema1,
	types.DockerConfigJSON:                              types.OCIConfigJSON,
	types.DockerLayer:                                   types.OCILayer,
	types.DockerUncompressedLayer:                       types.OCIUncompressedLayer,
	types.DockerForeignLayer:                            types.OCIRestrictedLayer,
	"application/vnd.docker.image.rootfs.diff.tar.zstd": types.OCILayerZStd,
}

// Retype returns m with OCI's media types in place of Docker's: its own, and
// those of its config and layers. If it has none of them, that is m itself.
func (m *Manifest) Retype() (*Manifest, error) {
	changed := IsDocker(m.MediaType)
	retype := func(o *rawjson.Object) {
		var was types.MediaType
		_ = json.Unmarshal(o.Raw(o.Field("mediaType")), &was) // a manifest may state none
		if to, isDocker := ociTypes[was]; isDocker {
			o.Set(o.Field("mediaType"), to)
			changed = true
		}
	}
	manifest := rawjson.Parse(m.Raw)
	retype(manifest)
	if !m.MediaType.IsIndex() {
		rawjson.Edit(manifest, "config", retype)
		rawjson.Edit(manifest, "layers", func(layers *[]*rawjson.Object) {
			for _, layer := range *layers {
				retype(layer)
			}
		})
	}
	if !changed {
		return m, nil
	}
	return ParseManifest(cmp.Or(ociTypes[m.MediaType], m.MediaType), rawjson.Encode(manifest))
}
