package main

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	specs "github.com/opencontainers/image-spec/specs-go/v1"
)

// imageArchive returns an OCI archive that holds one index. Each of layers is
// ARCH=DIR, and those of one architecture are stacked in order.
func imageArchive(layers []string, version string, date time.Time) ([]byte, error) {
	dir, err := os.MkdirTemp("", "layout")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	store, err := layout.Write(dir, empty.Index)
	if err != nil {
		return nil, err
	}

	dirs := map[string][]string{}
	for _, layer := range layers {
		arch, dir, _ := strings.Cut(layer, "=")
		dirs[arch] = append(dirs[arch], dir)
	}
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	for _, arch := range slices.Sorted(maps.Keys(dirs)) {
		config := imageConfig(arch, version, date)
		image, err := buildImage(config, dirs[arch])
		if err != nil {
			return nil, err
		}
		if err := store.WriteImage(image); err != nil {
			return nil, err
		}
		child, err := partial.Descriptor(image)
		if err != nil {
			return nil, err
		}
		// With an artifactType, older skopeo cannot copy the index and keep its digest.
		child.Platform, child.ArtifactType = config.Platform(), ""
		index.Manifests = append(index.Manifests, *child)
	}
	if err := writeIndex(store, index, strings.ReplaceAll(version, "+", "_")); err != nil { // a tag cannot hold a plus
		return nil, err
	}
	var out bytes.Buffer
	err = writeTar(&out, dir, date)
	return out.Bytes(), err
}

func writeIndex(store layout.Path, index v1.IndexManifest, tag string) error {
	data, err := json.Marshal(index)
	if err != nil {
		return err
	}
	digest, size, err := v1.SHA256(bytes.NewReader(data))
	if err != nil {
		return err
	}
	if err := store.WriteBlob(digest, io.NopCloser(bytes.NewReader(data))); err != nil {
		return err
	}
	return store.AppendDescriptor(v1.Descriptor{
		MediaType: index.MediaType, Digest: digest, Size: size, Annotations: map[string]string{specs.AnnotationRefName: tag},
	})
}

// imageConfig has no entrypoint, because CI runners start their own shell.
func imageConfig(arch, version string, date time.Time) *v1.ConfigFile {
	return &v1.ConfigFile{
		OS: "linux", Architecture: arch, Created: v1.Time{Time: date}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Env: []string{"PATH=/usr/local/bin:/usr/bin:/bin"},
			Cmd: []string{"/bin/sh"},
			Labels: map[string]string{
				specs.AnnotationTitle:       "rtk-inject",
				specs.AnnotationDescription: "Put a verified rtk where an agent's commands run",
				specs.AnnotationVersion:     version,
			},
		},
	}
}

func buildImage(config *v1.ConfigFile, dirs []string) (v1.Image, error) {
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(image, config)
	if err != nil {
		return nil, err
	}
	for _, dir := range dirs {
		data, err := gzippedTar(dir, config.Created.Time)
		if err != nil {
			return nil, err
		}
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
		layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
		if err != nil {
			return nil, err
		}
		history := v1.History{Created: config.Created, CreatedBy: "make dist"}
		if image, err = mutate.Append(image, mutate.Addendum{Layer: layer, History: history}); err != nil {
			return nil, err
		}
	}
	return image, nil
}
