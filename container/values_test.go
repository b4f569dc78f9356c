package container_test

import (
	"context"
	"errors"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/rtk-inject/rtk-inject/container"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func TestValuesGetTheCommandsDigestAndTheirLayersAreMounted(t *testing.T) {
	t.Parallel()
	image, docker := kit.Image{}.Build(), kit.Image{Docker: true}.Build()
	index := kit.Index(nil, image, kit.Attestation(image), kit.Image{Platform: "linux/s390x"}.Build())
	for title, tc := range map[string]struct {
		base kit.Content
		opts container.Options
	}{
		"an image":          {image, container.Options{Env: []string{"A=1"}, Extras: container.Extras{SBOM: true}}},
		"Docker's types":    {docker, container.Options{}},
		"converted types":   {docker, container.Options{Format: container.OCI}},
		"an index":          {index, container.Options{}},
		"a platform kept":   {index, container.Options{Unsupported: container.Keep}},
		"an index of those": {kit.Index(nil, index), container.Options{}},
	} {
		t.Run(title, func(t *testing.T) {
			reg := kit.Serve(t, &kit.Registry{})
			reg.Put("app:1", tc.base)
			opts := container.AddOptions{Options: tc.opts, RTK: standIn(t), CacheDir: t.TempDir()}
			want := kit.Must(container.Add(t.Context(), reg.Ref("app:1"), "", opts))[0].Image.Descriptor.Digest
			src, dst := kit.Must(name.ParseReference(reg.Ref("app:1"))), kit.Must(name.ParseReference(reg.Ref("copy:1")))
			reg.Requests()

			var twin remote.Taggable
			var check func() error
			if tc.base.MediaType.IsIndex() {
				index := kit.Must(container.AddToIndex(t.Context(), kit.Must(remote.Index(src)), opts))
				twin, check = index, func() error { return validate.Index(index) }
			} else {
				image := kit.Must(container.AddToImage(t.Context(), kit.Must(remote.Image(src)), opts))
				twin, check = image, func() error { return validate.Image(image) }
			}
			if err := remote.Push(dst, twin); err != nil {
				t.Fatal(err)
			}

			if got := reg.Get("copy:1").Digest; got != want {
				t.Errorf("got %s, and Add gives %s", got, want)
			}
			layer := image.Manifest().Layers[0].Digest
			if downloads := kit.Matching(reg.Requests(), "^GET .*/blobs/"+layer.String()); len(downloads) > 0 {
				t.Errorf("a layer with a cached scan was read: %q", downloads)
			}
			if err := check(); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestAddToImageAppliesItsChecks(t *testing.T) {
	t.Parallel()
	reg := kit.Serve(t, &kit.Registry{})
	reg.Put("app:1", kit.Image{}.Build())
	base := kit.Must(remote.Image(kit.Must(name.ParseReference(reg.Ref("app:1")))))
	refused := errors.New("refused")
	for want, opts := range map[error]container.AddOptions{
		nil:                           {Verify: true},
		refused:                       {Check: func(context.Context, *container.Result) error { return refused }},
		container.ErrInvalid:          {Tags: []string{"a"}},
		container.ErrUnexpectedDigest: {ExpectDigest: kit.Digest(nil)},
		container.ErrUnsupported:      {Options: container.Options{Platforms: []v1.Platform{{OS: "linux", Architecture: "arm64"}}}},
	} {
		opts.RTK, opts.NoCache = standIn(t), true
		if _, err := container.AddToImage(t.Context(), base, opts); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
