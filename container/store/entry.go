package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
)

// The files of an OCI layout, in a folder or in an archive.
const (
	indexFile  = "index.json"
	markerFile = "oci-layout"
	markerText = `{"imageLayoutVersion":"1.0.0"}`
)

func blobPath(digest v1.Hash) string { return "blobs/" + digest.Algorithm + "/" + digest.Hex }

// The annotations of an entry in index.json.
const (
	refNameKey  = "org.opencontainers.image.ref.name"
	fullNameKey = "io.containerd.image.name"
	referrerKey = "io.containerd.manifest.subject"
)

// entry is a top-level image of a layout or an archive.
type entry struct {
	name string // the tag or REPOSITORY:TAG that selects it; may be empty
	full string // REPOSITORY:TAG, if known
	desc v1.Descriptor
	raw  json.RawMessage // the descriptor exactly as it is in index.json, with any unknown members
	// synthesize builds the manifest of an entry that has none on disk, such as a legacy image.
	synthesize func(context.Context) (Image, error)

	hidden bool // it is a referrer or one platform of another entry, so Names leaves it out
	isNew  bool // it was written through this Store
}

// newEntry returns the entry for an image under the given name. It also records the
// image's repository, which Docker and containerd need in order to name it on loading.
func newEntry(name string, image Image) entry {
	e := entry{name: name, desc: oci.Bare(image.Descriptor)}
	if name == "" {
		return e
	}
	if repository, _ := oci.SplitName(name); repository != "" {
		e.full = name
	} else if repository, _ := oci.SplitName(image.Name); repository != "" {
		e.full = repository + ":" + name
	}
	e.desc.Annotations = map[string]string{refNameKey: name}
	if e.full != "" {
		e.desc.Annotations[fullNameKey] = canonicalName(e.full)
	}
	return e
}

// completeName sets the entry's REPOSITORY:TAG from manifest.json, if index.json lacks it.
func (e *entry) completeName(full string) {
	if e.full != "" || full == "" {
		return
	} else if e.desc.Annotations == nil {
		e.desc.Annotations = map[string]string{}
	}
	e.name, e.full, e.raw = full, full, nil
	e.desc.Annotations[fullNameKey] = canonicalName(full)
}

// key identifies an entry by its name, or by its digest if it has no name.
func (e entry) key() string { return cmp.Or(canonicalName(e.name), e.desc.Digest.String()) }

// parseIndex reads the entries of an index.json.
func parseIndex(data []byte, kind Kind) ([]entry, error) {
	var index struct{ Manifests []json.RawMessage }
	if err := json.Unmarshal(data, &index); err != nil {
		return nil, fmt.Errorf("%s is %w: %w", indexFile, ErrCorrupt, err)
	}
	entries := make([]entry, len(index.Manifests))
	for i, raw := range index.Manifests {
		e := entry{raw: raw}
		if err := json.Unmarshal(raw, &e.desc); err != nil {
			return nil, fmt.Errorf("%s is %w: %w", indexFile, ErrCorrupt, err)
		} else if e.desc.Digest == (v1.Hash{}) {
			return nil, fmt.Errorf("%s is %w: an entry lacks its digest", indexFile, ErrCorrupt)
		}
		e.name, e.full = e.desc.Annotations[refNameKey], e.desc.Annotations[fullNameKey]
		if repository, _ := oci.SplitName(e.name); e.full == "" && repository != "" {
			e.full = e.name
		}
		if e.full != "" && (kind == DockerArchive || e.name == "") {
			e.name = e.full // the short name is ambiguous: after `docker save a:1 b:1`, both have "1"
		}
		_, e.hidden = e.desc.Annotations[referrerKey]
		entries[i] = e
	}
	return entries, nil
}

// editIndex replaces the entries of an index.json, and leaves its other members unchanged.
func editIndex(data []byte, entries []entry) []byte {
	manifests := make([]json.RawMessage, len(entries))
	for i, e := range entries {
		manifests[i] = e.raw
		if e.raw == nil {
			manifests[i] = rawjson.Encode(e.desc)
		}
	}
	index := rawjson.Parse(data)
	index.Set(index.Field("manifests"), manifests)
	return rawjson.Encode(index)
}

func encodeIndex(manifests ...v1.Descriptor) []byte {
	manifests = append([]v1.Descriptor{}, manifests...) // so that an empty list is encoded as [], and not as null
	return rawjson.Encode(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: manifests})
}

// bundlePlatforms presents unnamed entries with distinct platforms as one
// multi-platform image. apko writes an image's index as index.json itself.
func bundlePlatforms(s snapshot, source Source) []entry {
	entries := slices.Clone(s.entries)
	var bundled []entry
	platforms := map[string]bool{}
	for i, e := range entries {
		if e.name != "" || e.hidden || e.desc.Platform == nil {
			continue
		}
		if _, attests := oci.Attests(e.desc); !attests {
			platform := fmt.Sprint(e.desc.Platform, e.desc.Platform.OSFeatures)
			if platforms[platform] {
				return s.entries
			}
			platforms[platform] = true
		}
		entries[i].hidden, bundled = true, append(bundled, e)
	}
	if len(bundled) < 2 || len(platforms) == 0 {
		return s.entries
	}
	image := imageInMemory(source, types.OCIImageIndex, editIndex(s.index, bundled))
	return append(entries, entry{desc: image.Descriptor, synthesize: func(context.Context) (Image, error) { return image, nil }})
}

// tooLarge returns the error for writing a file that would be too large to read back.
func tooLarge(name string, limit int) error {
	return fmt.Errorf("its %s would be over the limit of %d MiB; write some of the images elsewhere", name, limit>>20)
}
