package twin

import (
	"encoding/json"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
)

// RebuildIndex reconstructs the base's index from a twin's index. The entries argument
// gives a replacement for each entry of that index, or nil to drop it. As in
// [Rebuild], exact reports whether the result has the wanted digest.
func RebuildIndex(m *oci.Manifest, entries []*v1.Descriptor, want v1.Hash) (index []byte, exact bool) {
	undone := rawjson.Parse(m.Raw)
	var listed, kept []*rawjson.Object
	_ = json.Unmarshal(undone.Raw(undone.Field("manifests")), &listed) // this JSON was parsed without error when it was loaded
	for i, entry := range listed {
		was, now := m.Manifests[i], entries[i]
		if now == nil {
			continue
		} else if now.Digest != was.Digest {
			entry.Set(entry.Field("digest"), now.Digest)
			entry.Set(entry.Field("size"), now.Size)
			entry.Delete(entry.Field("data"), entry.Field("urls"))
			if now.MediaType != was.MediaType {
				entry.Set(entry.Field("mediaType"), now.MediaType)
			}
			forgetBase(entry, was.Annotations)
		}
		kept = append(kept, entry)
	}
	undone.Set(undone.Field("manifests"), kept)
	forgetBase(undone, m.Annotations)

	index = rawjson.Encode(undone)
	for _, spelling := range manifestSpellings(index) {
		if oci.Describe("", spelling).Digest == want {
			return spelling, true
		}
	}
	return index, false
}
