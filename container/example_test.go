package container_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/verify"
)

func ExampleInjector_Add() {
	ctx := context.Background()
	dir, rtkOptions := exampleFiles() // the zero verify.Options would download the pinned rtk
	defer os.RemoveAll(dir)

	rtk := kit.Must(verify.Open(rtkOptions))
	injector := kit.Must(container.New(rtk, container.Options{}))
	client := kit.Must(store.NewClient(store.Options{}))
	images := kit.Must(client.Source(ctx, store.Ref{Kind: store.Layout, Location: dir}))
	defer images.Close()

	tag := kit.Must(container.TwinTag("1.0", rtk.Version()))
	result := kit.Must(injector.Add(ctx, container.Job{
		Base:  func(ctx context.Context) (store.Image, error) { return images.Resolve(ctx, "1.0") },
		To:    store.NewWriter(images),
		Names: []string{tag},
	}))
	if err := images.Commit(ctx); err != nil {
		log.Print(err)
	}
	fmt.Println(result.Status, tag, result.Platforms)
	// Output: created 1.0-rtk0.0.0-standin [linux/amd64]
}

// exampleFiles writes a layout with one image, and a stand-in for rtk.
func exampleFiles() (string, verify.Options) {
	dir, standIn := kit.Must(os.MkdirTemp("", "example")), kit.ELF{}.Bytes()
	kit.WriteLayout(dir, kit.Image{}.Build().Named("1.0"))
	file := filepath.Join(dir, "standin")
	if err := os.WriteFile(file, standIn, 0o600); err != nil {
		log.Fatal(err)
	}
	return dir, verify.Options{Version: kit.StandInVersion, Files: []string{file}, SHA256: []string{kit.Digest(standIn).Hex}}
}

func ExampleTwinTag() {
	fmt.Println(container.TwinTag("3.12-slim-rtk0.50.0", "1.2.1"))
	// Output: 3.12-slim-rtk1.2.1 <nil>
}
