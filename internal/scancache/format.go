package scancache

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
	"unicode/utf8"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
)

// The artifact's types. docs/formats.md describes it.
const (
	typePrefix   = "application/vnd.rtk-inject.scans."
	artifactType = typePrefix + "v1"
	notesType    = artifactType + "+jsonl.gzip"
	emptyType    = "application/vnd.oci.empty.v1+json"
)

// The bounds of an artifact.
const (
	fullSize     = 1 << 20 // compressed: no note is added beyond this
	maxSize      = 2 << 20 // compressed: no more is read
	maxPlainSize = 8 << 20
	maxLineSize  = 256 << 10
	maxNotes     = 20_000
)

// errDamaged marks an artifact that is surely ours, and so may be replaced.
var errDamaged = errors.New("it is damaged")

// note is one line: the scan of a layer, under the key that package layer gave it.
type note struct {
	Key  string          `json:"key"`
	Scan json.RawMessage `json:"scan"`
}

// fitsALine reports whether a note would come back from encode as it went in.
func fitsALine(key string, scan []byte) bool {
	return utf8.ValidString(key) && json.Valid(scan) && len(rawjson.Encode(note{key, scan})) < maxLineSize
}

// encode packs the first notes, as many as the bounds allow, and returns those too.
func encode(notes []note) (blob []byte, packed []note) {
	var out bytes.Buffer
	zw, plainSize := gzip.NewWriter(&out), 0
	for _, n := range notes {
		line := append(rawjson.Encode(n), '\n')
		if len(line) > maxLineSize {
			continue
		}
		plainSize += len(line)
		if plainSize > maxPlainSize || out.Len() > fullSize || len(packed) == maxNotes {
			break
		}
		_, _ = zw.Write(line) // to memory
		packed = append(packed, n)
	}
	_ = zw.Close()
	return out.Bytes(), packed
}

func decode(blob []byte) ([]note, error) {
	zr, err := gzip.NewReader(bytes.NewReader(blob))
	if err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(io.LimitReader(zr, maxPlainSize))
	lines.Buffer(nil, maxLineSize)
	var notes []note
	for len(notes) < maxNotes && lines.Scan() {
		var n note
		if err := json.Unmarshal(lines.Bytes(), &n); err != nil {
			return nil, err
		}
		notes = append(notes, n)
	}
	return notes, lines.Err()
}

// pack returns the artifact for a blob from encode.
func pack(blob []byte) store.Image {
	content := &store.Overlay{}
	manifest := rawjson.Encode(map[string]any{
		"schemaVersion": 2, "mediaType": types.OCIManifestSchema1, "artifactType": artifactType,
		"config": content.Put(emptyType, []byte("{}")), "layers": []v1.Descriptor{content.Put(notesType, blob)},
	})
	return store.Image{Descriptor: content.Put(types.OCIManifestSchema1, manifest), Source: content}
}

func unpack(ctx context.Context, artifact store.Image) ([]note, error) {
	m, err := oci.ReadManifest(ctx, artifact.Source.Manifest, artifact.Descriptor)
	switch {
	case err != nil:
		return nil, err
	case !strings.HasPrefix(m.ArtifactType, typePrefix):
		return nil, errors.New("the tag holds something else, which is kept; choose another tag")
	case m.ArtifactType != artifactType:
		return nil, fmt.Errorf("it has the format %q, from a newer rtk-inject, and is kept", m.ArtifactType)
	case len(m.Layers) != 1 || m.Layers[0].Size > maxSize:
		return nil, errDamaged
	}
	blob, err := oci.ReadAll(ctx, artifact.Source.Blob, m.Layers[0], maxSize)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrCorrupt) {
		return nil, errDamaged
	} else if err != nil {
		return nil, err
	}
	notes, err := decode(blob)
	if err != nil {
		return nil, errDamaged
	}
	return notes, nil
}
