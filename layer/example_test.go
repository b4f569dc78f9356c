package layer_test

import (
	"context"
	"log"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/rtk-inject/rtk-inject/layer"
	"github.com/rtk-inject/rtk-inject/verify"
)

func ExampleBuild() {
	ctx, base := context.Background(), empty.Image // or an image from remote.Image

	release, err := verify.Open(verify.Options{})
	if err != nil {
		log.Fatal(err)
	}
	rtk, err := release.Binary(ctx, "amd64")
	if err != nil {
		log.Fatal(err)
	}
	added, err := layer.Build(ctx, base, rtk)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := mutate.AppendLayers(base, added); err != nil {
		log.Fatal(err)
	}
}
