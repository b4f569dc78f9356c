package container_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// Whatever config can be patched, patching its twin gives what patching it does:
// the same bytes or, if it is not UTF-8, the same as a runtime reads it.
func FuzzConfig(f *testing.F) {
	patchable := []string{
		`{"os":"linux","architecture":"amd64"}`,
		`{"os":"linux","architecture":"amd64","Config":{"env":["A=1","A=2","PATH=","x"],"Labels":{"l":"1"}},"created":null,"history":[{"empty_layer":true}]}`,
		`{"os":"linux","architecture":"amd64","config":{"Labels":{"l":"` + "\x80" + `"}}}`,
	}
	for _, config := range patchable {
		f.Add(config)
	}
	f.Add(`{"os":"linux","architecture":"amd64","rootfs":{"type":"layers"},"RootFS":null}`)
	f.Add(`{"os":"linux","architecture":"amd64","config":{"Env":["A=1"]},"config":{}}`)
	// Both set A, because a twin does not store the value that it overrides.
	plain := newInjector(f, container.Options{Env: []string{"A=4"}})
	other := newInjector(f, container.Options{Env: []string{"A=3"}, Labels: map[string]string{"l": "2"}})

	f.Fuzz(func(t *testing.T, config string) {
		source := &store.Overlay{}
		add := func(mediaType types.MediaType, data []byte) v1.Descriptor {
			source.AddBytes(kit.Digest(data), data)
			return v1.Descriptor{MediaType: mediaType, Digest: kit.Digest(data), Size: int64(len(data))}
		}
		manifest := kit.JSON(v1.Manifest{SchemaVersion: 2, Config: add(types.OCIConfigJSON, []byte(config))})
		base := store.Image{Descriptor: add(types.OCIManifestSchema1, manifest), Source: source, Kind: store.Layout}

		direct, err := plain.Inject(t.Context(), base)
		if err != nil && slices.Contains(patchable, config) {
			t.Fatal(err)
		} else if err != nil {
			return
		}
		again, err := plain.Inject(t.Context(), kit.Must(other.Inject(t.Context(), base)).Image)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(decodedConfig(t, direct.Image), decodedConfig(t, again.Image)); diff != "" {
			t.Errorf("by way of a twin, the config differs:\n%s", diff)
		} else if utf8.ValidString(config) && again.Image.ID() != direct.Image.ID() {
			t.Errorf("by way of a twin the digest is %s, and not %s", again.Image.ID(), direct.Image.ID())
		}
	})
}

func decodedConfig(t *testing.T, image store.Image) (config any) {
	manifest := kit.Must(v1.ParseManifest(bytes.NewReader(kit.Must(image.Source.Manifest(t.Context(), image.Descriptor)))))
	blob := kit.Must(image.Source.Blob(t.Context(), manifest.Config))
	defer blob.Close()
	decoder := json.NewDecoder(blob)
	decoder.UseNumber()
	if err := decoder.Decode(&config); err != nil {
		t.Fatal(err)
	}
	return config
}
