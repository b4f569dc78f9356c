package container

import (
	"context"
	"reflect"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/verify"
)

// recipeOf returns both hashes for a pinned release.
func recipeOf(opts Options) (key, label string) {
	pool := NewPool(PoolOptions{Client: kit.Must(store.NewClient(store.Options{}))})
	in := kit.Must(pool.Injector(context.Background(), verify.Options{Version: "0.50.0"}, opts, ""))
	return in.Key(), in.recipe(store.Image{Name: "example.com/app:1"}, "")
}

func TestKeysOfFormat1StayTheSame(t *testing.T) {
	for want, opts := range map[string]Options{
		"820c675c00f528c9d61e4645bd9482d2c92b92e808a68f2b41555ff4e7e47bbc": {Unsupported: Drop, Labels: map[string]string{}},
		"3aa40fe5022492321046b45c0b813fada1826ebf014ae95d1f453d7fc1e0a502": {
			Platforms: []v1.Platform{{OS: "linux", Architecture: "arm64"}}, Unsupported: Keep, NoScan: true,
			Env: []string{"A=<1>"}, Labels: map[string]string{"b": "2"}, RecordBaseName: true, BaseName: "x",
			Created: time.Unix(1700000000, 0),
		},
	} {
		if got, _ := recipeOf(opts); got != want {
			t.Errorf("%+v has the key %s, want %s", opts, got, want)
		}
	}
}

// A new field of Options needs a row in this test.
func TestEveryOptionThatChangesAnImageChangesTheRecipe(t *testing.T) {
	changesImage := map[string]Options{
		"Platforms":      {Platforms: []v1.Platform{{OS: "linux", Architecture: "amd64"}}},
		"Unsupported":    {Unsupported: Keep},
		"Format":         {Format: OCI},
		"NoScan":         {NoScan: true},
		"Env":            {Env: []string{"A=1"}},
		"Labels":         {Labels: map[string]string{"a": "1"}},
		"RecordBaseName": {RecordBaseName: true},
		"BaseName":       {RecordBaseName: true, BaseName: "other"},
		"Extras":         {Extras: Extras{SBOM: true}},
		"Variant":        {Variant: "gpu"},
		"Created":        {Created: time.Unix(1, 0)},
	}

	key, label := recipeOf(Options{})
	seen := map[string]string{key: "no option", label: "no option"}
	for field := range reflect.TypeFor[Options]().Fields() {
		if field.Name == "KeepPlatforms" {
			continue // where it changes an image, the recipe is that of the policy Keep
		}
		opts, listed := changesImage[field.Name]
		if !listed {
			t.Errorf("Options.%s is not listed here; add it to laterOptions too", field.Name)
			continue
		}
		key, label := recipeOf(opts)
		for _, hash := range []string{key, label} {
			if other, taken := seen[hash]; taken {
				t.Errorf("%s gives the same hash as %s", field.Name, other)
			}
			seen[hash] = field.Name
		}
	}
}
