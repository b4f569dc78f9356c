package rootfs_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// The time here is virtual, so it counts the rounds of downloads.
func TestLayersAreScannedInParallelWithinABound(t *testing.T) {
	for _, tc := range []struct{ layers, size, rounds int }{{32, 10, 1}, {100, 10, 4}, {8, 600 << 10, 1}, {9, 600 << 10, 2}} {
		synctest.Test(t, func(t *testing.T) {
			var layers []v1.Descriptor
			blobs := map[v1.Hash][]byte{}
			for i := range tc.layers {
				data := kit.Tar(kit.Text(fmt.Sprint("file", i), string(make([]byte, tc.size))))
				layers = append(layers, v1.Descriptor{Digest: kit.Digest(data), Size: int64(len(data))})
				blobs[layers[i].Digest] = data
			}
			base := new(rootfs.Cache).Base(layers, func(_ context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
				time.Sleep(time.Second)
				return io.NopCloser(bytes.NewReader(blobs[desc.Digest])), nil
			})
			began := time.Now()
			kit.Must(base.Walk(t.Context(), rootfs.RTKPath))
			kit.Must(base.Walk(t.Context(), "/file0")) // an unforeseen name needs no further round
			if rounds := int(time.Since(began) / time.Second); rounds != tc.rounds {
				t.Errorf("%d layers of %d bytes took %d rounds, want %d", tc.layers, tc.size, rounds, tc.rounds)
			}
		})
	}
}
