package layer_test

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"log"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/layer"
)

func ExampleBase_Stat() {
	var blob bytes.Buffer
	w := tar.NewWriter(&blob)
	_ = w.WriteHeader(&tar.Header{Name: "usr/local", Typeflag: tar.TypeSymlink, Linkname: "../var/usrlocal"})
	_ = w.WriteHeader(&tar.Header{Name: "var/usrlocal/bin", Typeflag: tar.TypeDir, Mode: 0o2775})
	_ = w.Close()
	digest, size, _ := v1.SHA256(bytes.NewReader(blob.Bytes()))
	layers := []v1.Descriptor{{Digest: digest, Size: size}}

	var cache layer.Cache
	base := cache.Base(layers, func(context.Context, v1.Descriptor) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(blob.Bytes())), nil
	})
	realPath, entry, err := base.Stat(context.Background(), "/usr/local/bin")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %o\n", realPath, entry.Mode)
	// Output: /var/usrlocal/bin 2775
}
