package audit_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/audit"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/verify"
)

// counting serves an image, and counts the reads of its lowest layer.
type counting struct {
	kit.Content
	reads *atomic.Int32
}

func (c counting) Manifest(_ context.Context, desc v1.Descriptor) ([]byte, error) {
	return c.Blobs[desc.Digest], nil
}

func (c counting) Blob(_ context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	if desc.Digest == c.Content.Manifest().Layers[0].Digest {
		c.reads.Add(1)
	}
	return io.NopCloser(bytes.NewReader(c.Blobs[desc.Digest])), nil
}

func TestAuditsShareTheScanOfALayer(t *testing.T) {
	opts := audit.Options{RTK: kit.Must(verify.Open(verify.Options{})), Scans: new(audit.Scans)}
	var images []store.Image
	var reads atomic.Int32
	for i := range 3 {
		content := kit.Image{Settings: kit.Object{"Env": []string{fmt.Sprint("PATH=/app", i)}}}.Build()
		images = append(images, store.Image{Descriptor: content.Descriptor, Source: counting{content, &reads}, Kind: store.Layout})
		opts.Scans.Expect(t.Context(), images[i])
	}
	for _, image := range images {
		kit.Must(audit.Audit(t.Context(), image, opts))
	}
	if reads.Load() != 1 {
		t.Errorf("the layer was read %d times", reads.Load())
	}
}
