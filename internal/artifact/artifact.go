// Package artifact stores a list of JSON values under a tag, in a registry or a
// layout. The scan cache and the record of `mirror --prune` are kept this way.
//
// An artifact is an OCI manifest with one layer of gzipped JSON lines, whose media
// type states the format and its version. docs/reference/formats.md describes it.
package artifact

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
)

const (
	// configType is the generic type that ORAS writes. GitLab refuses a manifest
	// whose config type or artifactType is not on its list, and this one is.
	configType  = "application/vnd.unknown.config.v1+json"
	typePrefix  = "application/vnd.rtk-inject."
	layerSuffix = "+jsonl.gzip"

	// MaxLineSize limits the JSON of one value.
	MaxLineSize = 256 << 10
)

var (
	// ErrDamaged means that an artifact has our format but cannot be decoded, so it may be replaced.
	ErrDamaged = errors.New("it is damaged")
	// ErrForeign means that the tag holds something that is not this kind of artifact.
	ErrForeign = errors.New("the tag holds something else, which is kept")
)

// Format is one kind of artifact, whose values have the type T.
type Format[T any] struct {
	Name    string // as it appears in the media type
	Version int
	// An artifact is full once it has reached one of these limits.
	MaxValues, MaxSize, MaxCompressedSize int
}

func (f Format[T]) mediaType() string { return fmt.Sprint(typePrefix, f.Name, ".v", f.Version) }

// Pack builds an artifact from as many of the values as fit, taken from the start of the list.
// It also returns the values that it has packed.
func (f Format[T]) Pack(values []T) (store.Image, []T) {
	blob, packed := f.encode(values)
	content := &store.Overlay{}
	manifest := rawjson.Encode(v1.Manifest{
		SchemaVersion: 2,
		MediaType:     types.OCIManifestSchema1,
		Config:        content.Put(configType, []byte("{}")),
		Layers:        []v1.Descriptor{content.Put(types.MediaType(f.mediaType()+layerSuffix), blob)},
	})
	return store.Image{Descriptor: content.Put(types.OCIManifestSchema1, manifest), Source: content}, packed
}

// Unpack returns the values of an artifact. After any error but ErrDamaged, the
// caller must not replace the artifact.
func (f Format[T]) Unpack(ctx context.Context, artifact store.Image) ([]T, error) {
	m, err := oci.ReadManifest(ctx, artifact.Source.Manifest, artifact.Descriptor)
	if err != nil {
		return nil, err
	}
	stated := m.ArtifactType // the first release of the scan cache stated its format here
	if stated == "" && len(m.Layers) > 0 {
		stated = strings.TrimSuffix(string(m.Layers[0].MediaType), layerSuffix)
	}
	limit := 2 * int64(f.MaxCompressedSize) // encode stops only after it has passed MaxCompressedSize
	switch {
	case !strings.HasPrefix(stated, typePrefix+f.Name+"."):
		return nil, ErrForeign
	case stated != f.mediaType():
		return nil, fmt.Errorf("it has the format %q, from a newer rtk-inject, and is kept", stated)
	case len(m.Layers) != 1 || m.Layers[0].Size > limit:
		return nil, ErrDamaged
	}
	blob, err := oci.ReadAll(ctx, artifact.Source.Blob, m.Layers[0], limit)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrCorrupt) {
		return nil, ErrDamaged
	} else if err != nil {
		return nil, err
	}
	values, err := f.decode(blob)
	if err != nil {
		return nil, ErrDamaged
	}
	return values, nil
}

func (f Format[T]) encode(values []T) (blob []byte, packed []T) {
	var out bytes.Buffer
	zw, size := gzip.NewWriter(&out), 0
	for _, value := range values {
		line := append(rawjson.Encode(value), '\n')
		if len(line) > MaxLineSize {
			continue
		}
		size += len(line)
		if size > f.MaxSize || out.Len() > f.MaxCompressedSize || len(packed) == f.MaxValues {
			break
		}
		_, _ = zw.Write(line) // a write to memory cannot fail
		packed = append(packed, value)
	}
	_ = zw.Close()
	return out.Bytes(), packed
}

func (f Format[T]) decode(blob []byte) ([]T, error) {
	zr, err := gzip.NewReader(bytes.NewReader(blob))
	if err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(io.LimitReader(zr, int64(f.MaxSize)))
	lines.Buffer(nil, MaxLineSize)
	var values []T
	for len(values) < f.MaxValues && lines.Scan() {
		var value T
		if err := json.Unmarshal(lines.Bytes(), &value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, lines.Err()
}
