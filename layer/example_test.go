package layer_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/layer"
)

func ExampleBase_Stat() {
	blob := kit.Tar(kit.Symlink("usr/local", "../var/usrlocal"), kit.Dir("var/usrlocal/bin").With(0o2775, 0, 50))
	layers := []v1.Descriptor{{Digest: kit.Digest(blob), Size: int64(len(blob))}}

	var cache layer.Cache
	base := cache.Base(layers, func(context.Context, v1.Descriptor) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(blob)), nil
	})
	realPath, entry, err := base.Stat(context.Background(), "/usr/local/bin")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %o\n", realPath, entry.Mode)
	// Output: /var/usrlocal/bin 2775
}
