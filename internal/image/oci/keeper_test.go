package oci_test

import (
	"bytes"
	"context"
	"io"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
)

func TestKeeper(t *testing.T) {
	content := bytes.Repeat([]byte("layer"), 100_000)
	desc := oci.Describe("", content)
	for name, tc := range map[string]struct {
		first     []byte // what the first download gives
		noTempDir bool
		downloads int
	}{
		"whole":               {first: content, downloads: 1},
		"garbled once":        {first: bytes.ToUpper(content), downloads: 2},
		"no temporary folder": {first: content, noTempDir: true, downloads: 4},
	} {
		t.Run(name, func(t *testing.T) {
			if tc.noTempDir {
				t.Setenv("TMPDIR", t.TempDir()+"/missing")
			}
			var keeper oci.Keeper
			defer keeper.Close()
			downloads := 0 // the keeper lets one caller in at a time
			open := keeper.Wrap(func(context.Context, v1.Descriptor) (io.ReadCloser, error) {
				if downloads++; downloads == 1 {
					return io.NopCloser(bytes.NewReader(tc.first)), nil
				}
				return io.NopCloser(bytes.NewReader(content)), nil
			})
			var readers sync.WaitGroup
			for range 4 {
				readers.Go(func() {
					if got, err := oci.ReadAll(t.Context(), open, desc, desc.Size); err != nil || !bytes.Equal(got, content) {
						t.Errorf("got %d bytes, %v", len(got), err)
					}
				})
			}
			if readers.Wait(); downloads != tc.downloads {
				t.Errorf("%d downloads, want %d", downloads, tc.downloads)
			}
		})
	}
}
