package store_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// place is where a test's store is. Each open gives a handle of its own, as another process would have.
type place struct {
	*testing.T
	ref    store.Ref
	server *kit.Server // nil unless it is in a registry
}

func inFolder(t *testing.T, kind store.Kind, name string) place {
	return place{T: t, ref: store.Ref{Kind: kind, Location: filepath.Join(t.TempDir(), name)}}
}

func inRegistry(t *testing.T, server *kit.Server, repository string) place {
	return place{t, store.Ref{Kind: store.Registry, Location: server.Ref(repository)}, server}
}

var places = map[string]func(*testing.T) place{
	"registry": func(t *testing.T) place { return inRegistry(t, kit.Serve(t, &kit.Registry{}), "app") },
	"registry with referrers": func(t *testing.T) place {
		return inRegistry(t, kit.Serve(t, &kit.Registry{Referrers: true}), "app")
	},
	"layout":         func(t *testing.T) place { return inFolder(t, store.Layout, "images") },
	"oci-archive":    func(t *testing.T) place { return inFolder(t, store.OCIArchive, "images.tar") },
	"docker-archive": func(t *testing.T) place { return inFolder(t, store.DockerArchive, "images.tar.gz") },
}

func everywhere(t *testing.T, test func(place)) {
	t.Parallel()
	for name, at := range places {
		t.Run(name, func(t *testing.T) { test(at(t)) })
	}
}

func (p place) open() *store.Writer { return p.openWith(kit.Must(store.NewClient(store.Options{}))) }

func (p place) openWith(client *store.Client) *store.Writer {
	p.Helper()
	s, err := client.Destination(p.Context(), p.ref, store.Detect)
	p.ok(err)
	p.Cleanup(func() { s.Close() })
	return store.NewWriter(s)
}

func (p place) ok(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p place) fails(err, want error) {
	p.Helper()
	if !errors.Is(err, want) {
		p.Fatalf("got %v, want %v", err, want)
	}
}

// publish writes c and commits.
func (p place) publish(w *store.Writer, c kit.Content, names ...string) {
	p.Helper()
	p.ok(w.Write(p.Context(), imageOf(c), names...))
	p.ok(w.Commit(p.Context()))
}

// holds wants just these names in s, and in the store as opened anew, each with all of its content.
func (p place) holds(s store.Store, want map[string]kit.Content) {
	p.Helper()
	for _, s := range []store.Store{s, p.open()} {
		names, err := s.Names(p.Context())
		p.ok(err)
		if slices.Sort(names); !slices.Equal(names, slices.Sorted(maps.Keys(want))) {
			p.Fatalf("it has the names %q, want %q", names, slices.Sorted(maps.Keys(want)))
		}
		for name, c := range want {
			image, err := s.Resolve(p.Context(), name)
			p.ok(err)
			if got := image.Descriptor; got.Digest != c.Digest || got.MediaType != c.MediaType || got.Size != c.Size {
				p.Fatalf("%s is %v, want %v", name, got, c.Descriptor)
			}
			p.hasAllOf(image.Source, c)
		}
	}
}

func (p place) hasAllOf(s store.Source, c kit.Content) {
	p.Helper()
	_, err := s.Manifest(p.Context(), c.Descriptor)
	p.ok(err)
	for _, child := range c.Children() {
		p.hasAllOf(s, child)
	}
	if c.MediaType.IsIndex() {
		return
	}
	for _, blob := range append(c.Manifest().Layers, c.Manifest().Config) {
		r, err := s.Blob(p.Context(), blob)
		p.ok(err)
		if got := kit.Must(io.ReadAll(r)); !bytes.Equal(got, c.Blobs[blob.Digest]) {
			p.Fatalf("blob %s has changed", blob.Digest)
		}
		r.Close()
	}
}

func marked(marker string) kit.Content {
	return kit.Image{Layers: [][]kit.File{kit.UsualLayer("shared"), kit.UsualLayer(marker)}}.Build()
}

// memory is a Source of the test's own.
type memory map[v1.Hash][]byte

func imageOf(c kit.Content) store.Image {
	return store.Image{Descriptor: c.Descriptor, Source: memory(c.Blobs)}
}

func (m memory) Manifest(_ context.Context, desc v1.Descriptor) ([]byte, error) {
	data, ok := m[desc.Digest]
	if !ok {
		return nil, store.ErrNotFound
	}
	return data, nil
}

func (m memory) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	data, err := m.Manifest(ctx, desc)
	return io.NopCloser(bytes.NewReader(data)), err
}
