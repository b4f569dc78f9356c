package oci

import (
	"context"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
)

// ReadLayer gives read the tar of a layer, and then checks the whole blob
// against its digest.
func ReadLayer(ctx context.Context, open Opener, desc v1.Descriptor, read func(tar io.Reader) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("read layer %s: %w", Short(desc.Digest), err)
		}
	}()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	blob, err := open(ctx, desc)
	if err != nil {
		return err
	}
	defer blob.Close()
	verified := readAhead(ctx, Verify(ctx, desc, blob))
	content, err := Decompress(verified)
	if err == nil {
		err = read(flight.Reader(ctx, content))
		content.Close()
	}
	// The tar may end before the blob does, and a wrong digest is the better
	// explanation for a tar that does not parse.
	if _, blobErr := io.Copy(io.Discard, verified); blobErr != nil {
		return blobErr
	}
	return err
}

// readAhead reads r in a goroutine, so that the download and its hash run
// beside the decompression, which is the slower by far.
func readAhead(ctx context.Context, r io.Reader) io.Reader {
	const buffers, size = 8, 256 << 10
	a := &aheadReader{full: make(chan []byte, buffers-2)}
	go func() {
		defer close(a.full)
		var ring [buffers][]byte // one being filled, one being read, the rest queued
		for i := 0; a.err == nil; i = (i + 1) % buffers {
			if ring[i] == nil {
				ring[i] = make([]byte, size)
			}
			filled := 0
			for filled < size && a.err == nil {
				var n int
				n, a.err = r.Read(ring[i][filled:])
				filled += n
			}
			select {
			case a.full <- ring[i][:filled]:
			case <-ctx.Done():
				a.err = context.Cause(ctx)
			}
		}
	}()
	return a
}

type aheadReader struct {
	full    chan []byte
	err     error // to be read only after full is closed
	current []byte
}

func (a *aheadReader) Read(p []byte) (int, error) {
	for len(a.current) == 0 {
		var open bool
		if a.current, open = <-a.full; !open {
			return 0, a.err
		}
	}
	n := copy(p, a.current)
	a.current = a.current[n:]
	return n, nil
}
