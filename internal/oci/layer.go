package oci

import (
	"context"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// ReadLayer gives read the tar of a layer, and then checks the whole blob
// against its digest.
func ReadLayer(ctx context.Context, open Opener, desc v1.Descriptor, read func(tar io.Reader) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("read layer %s: %w", Short(desc.Digest), err)
		}
	}()
	blob, err := open(ctx, desc)
	if err != nil {
		return err
	}
	defer blob.Close()
	verified := Verify(ctx, desc, blob)
	content, err := Decompress(verified)
	if err == nil {
		err = read(Interruptible(ctx, content))
		content.Close()
	}
	// A wrong digest is the better explanation for a tar that does not parse.
	if _, blobErr := io.Copy(io.Discard, verified); blobErr != nil {
		return blobErr
	}
	return err
}
