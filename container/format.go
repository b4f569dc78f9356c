package container

import (
	"cmp"
	"encoding/json"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/image/rawjson"
)

// Format is the family of media types that a twin has. Empty means its base's.
type Format string

// OCI converts Docker's media types. Layers and configs keep their bytes.
const OCI Format = "oci"

var ociTypes = map[types.MediaType]types.MediaType{
	types.DockerManifestList:                            types.OCIImageIndex,
	types.DockerManifestSchema2:                         types.OCIManifestSchema1,
	types.DockerConfigJSON:                              types.OCIConfigJSON,
	types.DockerLayer:                                   types.OCILayer,
	types.DockerUncompressedLayer:                       types.OCIUncompressedLayer,
	types.DockerForeignLayer:                            types.OCIRestrictedLayer,
	"application/vnd.docker.image.rootfs.diff.tar.zstd": types.OCILayerZStd,
}

// convertToOCI retypes the manifests that were read under n. Each node keeps
// its descriptor, which still names the base.
func convertToOCI(n *node) (err error) {
	for _, child := range n.children {
		if err := convertToOCI(child); err != nil {
			return err
		}
	}
	if n.manifest == nil || n.role == roleArtifact {
		return nil
	}
	retype := func(o *rawjson.Object) {
		var was types.MediaType
		_ = json.Unmarshal(o.Raw(o.Field("mediaType")), &was) // a manifest may state none
		if to, isDocker := ociTypes[was]; isDocker {
			o.Set(o.Field("mediaType"), to)
			n.converted = true
		}
	}
	manifest := rawjson.Parse(n.raw)
	retype(manifest)
	if n.role != roleIndex {
		rawjson.Edit(manifest, "config", retype)
		rawjson.Edit(manifest, "layers", func(layers *[]*rawjson.Object) {
			for _, layer := range *layers {
				retype(layer)
			}
		})
	}
	if n.converted = n.converted || oci.IsDocker(n.manifest.MediaType); n.converted {
		n.raw = rawjson.Encode(manifest)
		n.manifest, err = oci.ParseManifest(cmp.Or(ociTypes[n.manifest.MediaType], n.manifest.MediaType), n.raw)
	}
	return err
}
