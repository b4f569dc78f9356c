package testkit

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Content is an image, index or artifact, with all that it refers to.
type Content struct {
	v1.Descriptor
	Blobs map[v1.Hash][]byte // manifests too
}

func (c *Content) add(mediaType types.MediaType, data []byte) v1.Descriptor {
	if c.Blobs == nil {
		c.Blobs = map[v1.Hash][]byte{}
	}
	c.Blobs[Digest(data)] = data
	return v1.Descriptor{MediaType: mediaType, Digest: Digest(data), Size: int64(len(data))}
}

// Image describes an image. The zero value is a small OCI one for linux/amd64.
type Image struct {
	Platform string
	Docker   bool
	// Layers are lowest first. Nil means one usual layer.
	Layers [][]File
	// LayerType defaults to the gzip type of the manifest's family.
	LayerType types.MediaType
	// Settings is the config's "config". Nil means a usual PATH.
	Settings Object
	// Config and Manifest add to, or replace, their document's members.
	Config, Manifest Object
}

// UsualLayer has rtk's parent folders, and a marker to tell images apart.
func UsualLayer(marker string) []File {
	return []File{Dir("etc"), Text("etc/marker", marker), Dir("usr"), Dir("usr/local"), Dir("usr/local/bin")}
}

// Build makes the image.
func (i Image) Build() Content {
	var c Content
	manifestType, configType, layerType := types.OCIManifestSchema1, types.OCIConfigJSON, types.OCILayer
	if i.Docker {
		manifestType, configType, layerType = types.DockerManifestSchema2, types.DockerConfigJSON, types.DockerLayer
	}
	platform := Must(v1.ParsePlatform(cmp.Or(i.Platform, "linux/amd64")))
	if i.Layers == nil {
		i.Layers = [][]File{UsualLayer(platform.String())}
	}
	if i.Settings == nil {
		i.Settings = Object{"Env": []string{"PATH=/usr/local/bin:/usr/bin:/bin"}}
	}

	layers, diffIDs, history := []v1.Descriptor{}, []v1.Hash{}, []Object{}
	for _, files := range i.Layers {
		data := Tar(files...)
		diffIDs, history = append(diffIDs, Digest(data)), append(history, Object{"created": "2020-01-02T03:04:05Z", "created_by": "testkit"})
		switch layerType = cmp.Or(i.LayerType, layerType); layerType {
		case types.OCILayerZStd:
			data = Zstd(data)
		case types.OCILayer, types.DockerLayer:
			data = Gzip(data)
		}
		layers = append(layers, c.add(layerType, data))
	}
	config := Decode[Object](JSON(platform))
	maps.Copy(config, Object{"created": "2020-01-02T03:04:05Z", "config": i.Settings, "rootfs": Object{"type": "layers", "diff_ids": diffIDs}, "history": history})
	maps.Copy(config, i.Config)
	manifest := Object{"schemaVersion": 2, "mediaType": manifestType, "config": c.add(configType, JSON(config)), "layers": layers}
	maps.Copy(manifest, i.Manifest)
	c.Descriptor = c.add(manifestType, JSON(manifest))
	c.Platform = platform
	return c
}

// Index makes an index: a Docker list if the first child is Docker's.
func Index(annotations map[string]string, children ...Content) Content {
	c := Content{Blobs: map[v1.Hash][]byte{}}
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Annotations: annotations, Manifests: []v1.Descriptor{}}
	if len(children) > 0 && children[0].MediaType == types.DockerManifestSchema2 {
		index.MediaType = types.DockerManifestList
	}
	for _, child := range children {
		maps.Copy(c.Blobs, child.Blobs)
		index.Manifests = append(index.Manifests, child.Descriptor)
	}
	c.Descriptor = c.add(index.MediaType, JSON(index))
	return c
}

// Artifact makes a manifest that is no image, such as a Helm chart.
func Artifact(configType, layerType types.MediaType, body string) Content {
	var c Content
	c.Descriptor = c.add(types.OCIManifestSchema1, JSON(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1,
		Config: c.add(configType, []byte("{}")), Layers: []v1.Descriptor{c.add(layerType, []byte(body))},
	}))
	return c
}

// Attestation makes what BuildKit puts beside an image in an index.
func Attestation(of Content) Content {
	c := Artifact(types.OCIConfigJSON, "application/vnd.in-toto+json", of.Digest.String())
	c.Platform = &v1.Platform{OS: "unknown", Architecture: "unknown"}
	c.Annotations = map[string]string{"vnd.docker.reference.type": "attestation-manifest", "vnd.docker.reference.digest": of.Digest.String()}
	return c
}

// Named returns c with a name for a layout's index.
func (c Content) Named(name string) Content {
	c.Platform, c.Annotations = nil, map[string]string{"org.opencontainers.image.ref.name": name}
	return c
}

// LayoutFiles returns the files of an OCI layout or archive.
func LayoutFiles(images ...Content) []File {
	index := Index(nil, images...)
	document := Decode[v1.IndexManifest](index.Blobs[index.Digest])
	document.MediaType = types.OCIImageIndex
	delete(index.Blobs, index.Digest)
	var files []File
	for digest, data := range index.Blobs {
		files = append(files, Text("blobs/sha256/"+digest.Hex, string(data)))
	}
	slices.SortFunc(files, func(a, b File) int { return cmp.Compare(a.Name, b.Name) })
	return append(files, Text("index.json", string(JSON(document))), Text("oci-layout", `{"imageLayoutVersion":"1.0.0"}`))
}

// WriteLayout writes an OCI layout.
func WriteLayout(dir string, images ...Content) {
	check(os.MkdirAll(filepath.Join(dir, "blobs/sha256"), 0o755))
	for _, f := range LayoutFiles(images...) {
		check(os.WriteFile(filepath.Join(dir, f.Name), f.Body, 0o644))
	}
}

// Manifest reads an image's manifest.
func (c Content) Manifest() v1.Manifest { return Decode[v1.Manifest](c.Blobs[c.Digest]) }

// Config reads an image's config.
func (c Content) Config() v1.ConfigFile { return Decode[v1.ConfigFile](c.RawConfig()) }

// RawConfig returns an image's config as it is stored.
func (c Content) RawConfig() []byte { return c.Blobs[c.Manifest().Config.Digest] }

// Children returns the entries of an index, and none for an image.
func (c Content) Children() []Content {
	var children []Content
	for _, desc := range Decode[v1.IndexManifest](c.Blobs[c.Digest]).Manifests {
		children = append(children, Content{desc, c.Blobs})
	}
	return children
}

// TopLayer unpacks an image's last layer.
func (c Content) TopLayer() []File {
	layers := c.Manifest().Layers
	return Untar(c.Blobs[layers[len(layers)-1].Digest])
}
