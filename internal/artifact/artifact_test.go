package artifact

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func TestAFullArtifactHoldsTheFirstValues(t *testing.T) {
	format := Format[string]{Name: "test", Version: 1, MaxValues: 5000, MaxSize: 1 << 20, MaxCompressedSize: 128 << 10}
	for name, value := range map[string]func(i int) string{
		"many":       func(int) string { return "" },
		"repetitive": func(int) string { return strings.Repeat("x", 1000) },
		"random":     func(i int) string { return kit.Digest(fmt.Append(nil, i)).Hex + kit.Digest(fmt.Append(nil, -i)).Hex },
	} {
		var values []string
		for i := range format.MaxValues + 1 {
			values = append(values, fmt.Sprint(i, value(i)))
		}

		image, packed := format.Pack(values)

		read, err := format.Unpack(t.Context(), image)
		if err != nil || len(packed) < 1000 || len(packed) == len(values) {
			t.Errorf("%s: packed %d values: %v", name, len(packed), err)
		}
		if !slices.Equal(read, values[:len(packed)]) {
			t.Errorf("%s: read %d values, which are not the first %d", name, len(read), len(packed))
		}
	}
}

func FuzzDecodedValuesSurviveAWrite(f *testing.F) {
	format := Format[json.RawMessage]{MaxValues: 100, MaxSize: 1 << 20, MaxCompressedSize: 1 << 20}
	f.Add([]byte(`{"key":"a","scan":{"b": [1]}}` + "\n"))
	f.Add([]byte("{}\nnull\n"))
	f.Fuzz(func(t *testing.T, lines []byte) {
		values, err := format.decode(kit.Gzip(lines))
		if err != nil {
			return
		}
		blob, packed := format.encode(values)
		if again, err := format.decode(blob); err != nil || len(again) != len(packed) {
			t.Errorf("%d values came back as %d: %v", len(packed), len(again), err)
		}
	})
}
