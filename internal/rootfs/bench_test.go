package rootfs_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// BenchmarkScan scans the layer in the file $RTK_TEST_LAYER, or else one of many small files.
func BenchmarkScan(b *testing.B) {
	var data []byte
	if file := os.Getenv("RTK_TEST_LAYER"); file != "" {
		data = kit.Must(os.ReadFile(file))
	} else {
		data = kit.Gzip(repeat(20_000, func(i int) []kit.File {
			return []kit.File{kit.Text(fmt.Sprint("app/module", i/20, "/file", i), "module.exports = {}\n")}
		}))
	}
	b.SetBytes(int64(len(data)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := baseOf(new(rootfs.Cache), data).Walk(b.Context(), rootfs.RTKPath); err != nil {
			b.Fatal(err)
		}
	}
}
