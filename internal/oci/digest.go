package oci

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "crypto/sha512" // the other digest algorithm of the OCI specs
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Describe returns the descriptor of data.
func Describe(mediaType types.MediaType, data []byte) v1.Descriptor {
	h := sha256.New()
	h.Write(data)
	return v1.Descriptor{MediaType: mediaType, Size: int64(len(data)), Digest: Sum(h)}
}

// Bare returns desc without what an index adds, such as a platform or annotations.
func Bare(desc v1.Descriptor) v1.Descriptor {
	return v1.Descriptor{MediaType: desc.MediaType, Digest: desc.Digest, Size: desc.Size}
}

// Sum returns the digest in a SHA-256 hasher.
func Sum(h hash.Hash) v1.Hash {
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(h.Sum(nil))}
}

// Short abbreviates a digest for messages.
func Short(h v1.Hash) string { return h.Hex[:min(12, len(h.Hex))] }

// Check returns ErrCorrupt unless data is what desc describes.
func Check(desc v1.Descriptor, data []byte) error {
	_, err := io.Copy(io.Discard, Verify(context.Background(), desc, io.NopCloser(bytes.NewReader(data))))
	return err
}

// Verify checks r against desc as it is read, until ctx ends. The last bytes
// are held back until the digest has matched, so no consumer gets a whole bad
// blob, even one that never reads on to EOF. A reader from Verify is returned
// as it is.
func Verify(ctx context.Context, desc v1.Descriptor, r io.ReadCloser) io.ReadCloser {
	if v, ok := r.(*verifier); ok && v.desc.Digest == desc.Digest && v.desc.Size == desc.Size {
		return v
	}
	h, err := v1.Hasher(desc.Digest.Algorithm)
	if desc.Size < 0 {
		err = fmt.Errorf("%s is %w: its size is negative", desc.Digest, ErrCorrupt)
	}
	return &verifier{ReadCloser: r, ctx: ctx, desc: desc, hash: h, err: err}
}

// Verified is like Verify, but computes no digest, and neither will a later call of
// Verify. It is only for a reader that passes on the bytes of a reader from Verify.
func Verified(ctx context.Context, desc v1.Descriptor, r io.ReadCloser) io.ReadCloser {
	return &verifier{ReadCloser: r, ctx: ctx, desc: desc}
}

type verifier struct {
	io.ReadCloser
	ctx  context.Context
	desc v1.Descriptor
	hash hash.Hash // nil if the content has been verified already
	read int64
	err  error
}

func (v *verifier) Read(p []byte) (int, error) {
	if v.err == nil {
		v.err = context.Cause(v.ctx)
	}
	if v.err != nil {
		return 0, v.err
	}
	n, err := v.ReadCloser.Read(p[:min(int64(len(p)), v.desc.Size-v.read)])
	if v.hash != nil {
		v.hash.Write(p[:n])
	}
	switch v.read += int64(n); {
	case v.read == v.desc.Size && v.hash == nil:
		v.err = io.EOF
	case v.read == v.desc.Size:
		if got := hex.EncodeToString(v.hash.Sum(nil)); got != v.desc.Digest.Hex {
			v.err = fmt.Errorf("%s is %w: its content has the digest %s:%s",
				v.desc.Digest, ErrCorrupt, v.desc.Digest.Algorithm, got)
			return 0, v.err
		}
		v.err = io.EOF
	case errors.Is(err, io.EOF):
		v.err = fmt.Errorf("%s is %w: truncated after %d of %d bytes", v.desc.Digest, ErrCorrupt, v.read, v.desc.Size)
	default:
		v.err = err
	}
	return n, v.err
}

// Reread calls the function up to three times while it fails with ErrCorrupt, because
// the content may only have been damaged in transit.
func Reread[T any](read func() (T, error)) (v T, err error) {
	for range 3 {
		if v, err = read(); !errors.Is(err, ErrCorrupt) {
			break
		}
	}
	return v, err
}

// RetryCorrupt calls the function up to three times while it fails with ErrCorrupt.
func RetryCorrupt(work func() error) error {
	_, err := Reread(func() (struct{}, error) { return struct{}{}, work() })
	return err
}

// ReadAll returns a small blob whole and verified.
func ReadAll(ctx context.Context, open Opener, desc v1.Descriptor, limit int64) ([]byte, error) {
	if desc.Size > limit {
		return nil, fmt.Errorf("%s has %d bytes, over the limit of %d MiB", desc.Digest, desc.Size, limit>>20)
	}
	return Reread(func() ([]byte, error) {
		r, err := open(ctx, desc)
		if err != nil {
			return nil, err
		}
		defer r.Close()
		return io.ReadAll(Verify(ctx, desc, r))
	})
}

// Opener opens a blob.
type Opener = func(context.Context, v1.Descriptor) (io.ReadCloser, error)
