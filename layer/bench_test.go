package layer_test

import (
	"fmt"
	"os"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/layer"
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
		if _, err := baseOf(new(layer.Cache), data).Walk(b.Context(), layer.Path); err != nil {
			b.Fatal(err)
		}
	}
}
