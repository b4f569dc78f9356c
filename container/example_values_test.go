package container_test

import (
	"context"
	"fmt"
	"log"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/rtk-inject/rtk-inject/container"
)

// The base may be any v1.Image, such as one from remote.Image. Pass the twin to
// remote.Write, which mounts the base's layers if it can.
func ExampleAddToImage() {
	base := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64", RootFS: v1.RootFS{Type: "layers"}}))
	rtk, cleanUp := offlineRTK() // leave AddOptions.RTK out to download the real one
	defer cleanUp()

	twin, err := container.AddToImage(context.Background(), base, container.AddOptions{RTK: rtk, NoCache: true})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(len(must(twin.Layers())), must(twin.ConfigFile()).Config.Env[0], validate.Image(twin))
	// Output: 1 RTK_TELEMETRY_DISABLED=1 <nil>
}

func ExampleAddToIndex() {
	var base v1.ImageIndex = empty.Index
	for _, arch := range []string{"amd64", "s390x"} {
		config := &v1.ConfigFile{OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"}}
		base = mutate.AppendManifests(base, mutate.IndexAddendum{
			Add: must(mutate.ConfigFile(empty.Image, config)), Descriptor: v1.Descriptor{Platform: config.Platform()},
		})
	}
	rtk, cleanUp := offlineRTK() // leave AddOptions.RTK out to download the real one
	defer cleanUp()

	twin, err := container.AddToIndex(context.Background(), base, container.AddOptions{
		Options: container.Options{Unsupported: container.Keep}, RTK: rtk, NoCache: true,
		Check: func(_ context.Context, result *container.Result) error {
			fmt.Println("with rtk:", result.Platforms, "warnings:", len(result.Notices))
			return nil
		},
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(len(must(twin.IndexManifest()).Manifests), validate.Index(twin))
	// Output:
	// with rtk: [linux/amd64] warnings: 1
	// 2 <nil>
}
