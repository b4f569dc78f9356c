package main

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	specs "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
)

// imageArchive returns an OCI archive that holds one index. Each of layers is
// ARCH=DIR, and those of one architecture are stacked in order.
func imageArchive(layers []string, version string, date time.Time) ([]byte, error) {
	dirs := map[string][]string{}
	for _, layer := range layers {
		arch, dir, _ := strings.Cut(layer, "=")
		dirs[arch] = append(dirs[arch], dir)
	}
	content := &store.Overlay{}
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	for _, arch := range slices.Sorted(maps.Keys(dirs)) {
		image, err := addImage(content, imageConfig(arch, version, date), dirs[arch])
		if err != nil {
			return nil, err
		}
		index.Manifests = append(index.Manifests, image)
	}

	var out bytes.Buffer
	ctx, tag := context.Background(), strings.ReplaceAll(version, "+", "_") // a tag cannot hold a plus
	client, err := store.NewClient(store.Options{Stdout: &out})
	if err != nil {
		return nil, err
	}
	archive, err := client.Destination(ctx, store.Ref{Kind: store.OCIArchive, Location: store.Stdio}, store.OCIArchive)
	if err != nil {
		return nil, err
	}
	top := store.Image{Descriptor: content.Put(index.MediaType, rawjson.Encode(index)), Source: content}
	err = cmp.Or(store.NewWriter(archive).Write(ctx, top, tag), archive.Commit(ctx))
	return out.Bytes(), err
}

func addImage(content *store.Overlay, config *v1.ConfigFile, dirs []string) (v1.Descriptor, error) {
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1}
	for _, dir := range dirs {
		plain, gzipped, err := pack(dir, config.Created.Time)
		if err != nil {
			return v1.Descriptor{}, err
		}
		manifest.Layers = append(manifest.Layers, content.Put(types.OCILayer, gzipped))
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, oci.Describe("", plain).Digest)
		config.History = append(config.History, v1.History{Created: config.Created, CreatedBy: "make dist"})
	}
	manifest.Config = content.Put(types.OCIConfigJSON, rawjson.Encode(config))
	image := content.Put(manifest.MediaType, rawjson.Encode(manifest))
	image.Platform = config.Platform()
	return image, nil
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
