package oci_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

func TestALargeLayerIsVerifiedHoweverMuchOfItIsRead(t *testing.T) {
	content := bytes.Repeat([]byte("0123456789abcdef!"), 1<<20)
	desc := oci.Describe("", content)
	open := func(context.Context, v1.Descriptor) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(content)), nil
	}
	for _, want := range []error{nil, oci.ErrCorrupt} {
		for _, length := range []int{10, len(content)} {
			got := make([]byte, length)
			err := oci.ReadLayer(t.Context(), open, desc, func(tar io.Reader) error {
				_, err := io.ReadFull(tar, got)
				return err
			})
			if !errors.Is(err, want) || want == nil && !bytes.Equal(got, content[:length]) {
				t.Errorf("reading %d bytes gave other content, or the error %v; want %v", length, err, want)
			}
		}
		content[len(content)-1]++
	}
}
