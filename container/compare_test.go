package container_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// Stores and options change how a twin is written, and none of that is an edit.
func TestNoTwinThatAddWroteCountsAsEdited(t *testing.T) {
	t.Parallel()
	named := kit.Object{"annotations": kit.Object{"org.opencontainers.image.base.name": "debian", "a": "b"}}
	image, docker := kit.Image{Manifest: named}.Build(), kit.Image{Docker: true}.Build()
	bases := map[string]kit.Content{
		"annotated":    image,
		"docker":       docker,
		"uncompressed": kit.Image{Docker: true, LayerType: types.DockerUncompressedLayer}.Build(),
		"sparse":       kit.Image{Settings: kit.Object{}, Config: kit.Object{"history": nil, "created": nil}}.Build(),
		"index":        kit.Index(map[string]string{"a": "b"}, image, kit.Attestation(image), kit.Image{Platform: "linux/s390x"}.Build()),
		"list":         kit.Index(nil, docker, kit.Image{Docker: true, Platform: "linux/s390x"}.Build()),
		"nested":       kit.Index(nil, kit.Index(nil, image)),
	}
	options := []container.Options{{}, {Format: container.OCI, Unsupported: container.Keep, Env: []string{"PATH=/x:$PATH"}, Labels: map[string]string{"a": "<"}}}
	rtk := standIn(t)

	for name, base := range bases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			reg, dir := kit.Serve(t, &kit.Registry{}), t.TempDir()
			sources := []string{"oci:" + layoutOf(t, base.Named("1")) + ":1"}
			if name == "uncompressed" { // a registry refuses it, and `docker save` used to write it
				legacy := kit.Tar(kit.Text("c.json", string(base.RawConfig())), kit.Text("l.tar", string(base.Blobs[base.Manifest().Layers[0].Digest])),
					kit.Text("manifest.json", `[{"Config":"c.json","RepoTags":["app:1"],"Layers":["l.tar"]}]`))
				sources = append(sources, writeFile(t, filepath.Join(dir, "legacy.tar"), legacy))
			} else {
				reg.Put("app:1", base)
				sources = append(sources, reg.Ref("app:1"))
			}
			client := kit.Must(store.NewClient(store.Options{}))
			open := func(name string) store.Image {
				images := kit.Must(client.Select(t.Context(), kit.Must(store.ParseRef(name))))
				t.Cleanup(func() { images.Close() })
				return kit.Must(images.One(t.Context()))
			}
			for i, src := range sources {
				for j, opts := range options {
					id := fmt.Sprintf("twin%d-%d", i, j)
					for _, dst := range []string{reg.Ref(id + ":1"), "oci:" + filepath.Join(dir, id) + ":1", "docker-archive:" + filepath.Join(dir, id+".tar") + ":app:1"} {
						if _, err := container.Add(t.Context(), src, dst, container.AddOptions{Options: opts, RTK: rtk, NoCache: true}); err != nil {
							t.Fatal(err)
						}
						base, twin := open(src), open(dst)
						for against, base := range map[string]store.Image{"its base": base, "itself": twin, "nothing": {}} {
							pool := container.NewPool(container.PoolOptions{Client: client})
							injector := kit.Must(pool.Injector(t.Context(), rtk, opts, ""))
							if drift, err := injector.Compare(t.Context(), base, twin, container.CompareOptions{}); err != nil || drift != (container.Drift{}) {
								t.Errorf("%s from %s, against %s: %v, %v", dst, src, against, drift, err)
							}
						}
					}
				}
			}
		})
	}
}
