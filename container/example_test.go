package container_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/verify"
)

// This pushes registry.example.com/app:1.0-rtk0.50.0.
func ExampleAdd() {
	results, err := container.Add(context.Background(), "registry.example.com/app:1.0", "", container.AddOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(results[0].Status, results[0].Reference, results[0].Image.Descriptor.Digest)
}

func ExampleAdd_options() {
	results, err := container.Add(context.Background(), "python:3.12", "oci:images", container.AddOptions{
		Options:   container.Options{Env: []string{"TZ=UTC"}, Unsupported: container.Fail},
		RTK:       verify.Options{Version: "1.2.1"},
		NoClobber: true,
		Verify:    true,
	})
	if errors.Is(err, container.ErrExists) {
		log.Fatal("the tag names another image")
	} else if err != nil {
		log.Fatal(err)
	}
	fmt.Println(results[0].Platforms, results[0].Notices)
}

func ExampleCheck() {
	reports, err := container.Check(context.Background(), "registry.example.com/app:1.0-rtk0.50.0",
		container.CheckOptions{Base: "registry.example.com/app:1.0"})
	for _, report := range reports {
		for _, platform := range report.Platforms {
			fmt.Println(platform.Platform, platform.Status)
		}
	}
	if err != nil {
		log.Fatal(err)
	}
}

// One Injector shares its scans and its compressed rtk among many images.
func ExampleInjector() {
	ctx := context.Background()
	client := must(store.NewClient(store.Options{}))
	pool := container.NewPool(container.PoolOptions{Client: client})
	injector := must(pool.Injector(ctx, verify.Options{}, container.Options{}, ""))
	images := must(client.Select(ctx, must(store.ParseRef("oci:images"))))
	defer images.Close()

	job := container.Job{To: store.NewWriter(images.Store)}
	for _, image := range images.Images {
		tag := image.Name + "-rtk" + injector.Version()
		if err := job.LookUp(ctx, image.Resolve, tag); err != nil {
			log.Panic(err)
		}
		twin := must(injector.Prepare(ctx, job))
		err := job.Publish(ctx, twin)
		twin.Close()
		fmt.Println(tag, twin.Status, err)
	}
	if err := job.Commit(ctx); err != nil {
		log.Print(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
