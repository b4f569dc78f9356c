package layer

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/cache"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
)

// scanFormat versions a cached index.
const scanFormat = "1"

// scan returns a layer's index with the given extra names watched. What a
// layer holds never changes, so it is read once for each set of names.
func (c *Cache) scan(ctx context.Context, open oci.Opener, desc v1.Descriptor, names []string) (*index, error) {
	key := strings.Join(slices.Concat([]string{scanFormat, desc.Digest.String()}, names), "/")
	return c.scans.Do(ctx, key, func() (*index, error) {
		if data, ok := cache.Dir(c.Dir).Get(cache.Scans, key); ok {
			if x := new(index); json.Unmarshal(data, x) == nil {
				return x, nil
			}
		}
		x, err := oci.Reread(func() (x *index, err error) {
			err = oci.ReadLayer(ctx, open, desc, func(content io.Reader) (err error) {
				x, err = readIndex(content, names)
				return err
			})
			return x, err
		})
		if err != nil {
			return nil, err
		}
		// JSON would mend a name that is not UTF-8, and so change the result.
		if data, err := json.Marshal(x); err == nil && !strings.Contains(string(data), `\ufffd`) {
			_ = cache.Dir(c.Dir).Put(cache.Scans, key, data)
		}
		return x, nil
	})
}
