package serve

import (
	"bytes"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// A layer that we build repeats the base's entries for its parent folders, with their times
// and owners. So nearly every base gets a layer of its own, though all of them hold the same
// megabytes of rtk. Package rootfs compresses the folders and the files separately, which
// makes the layers differ only at their two ends. The store keeps those ends in each layer's
// record, and the middle once for all of them.
const (
	// flushMarker ends each separately compressed part of a deflate stream.
	flushMarker = "\x00\x00\xff\xff"
	// maxHeadSize is how far into a layer we look for the first flushMarker.
	maxHeadSize = 256 << 10
	// gzipTrailerSize covers the checksum and the length of the uncompressed data.
	gzipTrailerSize = 8
)

// splitLayer is a layer in three pieces, which give its exact bytes when joined.
type splitLayer struct {
	Head    []byte        `json:"head"` // up to and including the first flushMarker
	Body    v1.Descriptor `json:"body"` // a file in the store
	Trailer []byte        `json:"trailer"`
}

// split cuts a layer into its pieces, and returns the content of the body too. For a
// blob that cannot be cut, such as a config, it returns nil and the whole content.
func split(whole content) (*splitLayer, content, error) {
	r, err := whole.open()
	if err != nil {
		return nil, whole, err
	}
	defer r.Close()
	start, err := io.ReadAll(io.LimitReader(r, min(maxHeadSize, whole.size-gzipTrailerSize)))
	marker := bytes.Index(start, []byte(flushMarker))
	if err != nil || marker < 0 {
		return nil, whole, err
	}
	headSize := marker + len(flushMarker)
	pieces := &splitLayer{Head: bytes.Clone(start[:headSize])}

	body := whole
	body.size -= int64(headSize) + gzipTrailerSize
	body.open = func() (io.ReadCloser, error) {
		r, err := skip(whole.open, int64(headSize))
		return readCloser{io.LimitReader(r, body.size), r}, err
	}
	rest := io.MultiReader(bytes.NewReader(start[headSize:]), r)
	if pieces.Body.Digest, pieces.Body.Size, err = v1.SHA256(io.LimitReader(rest, body.size)); err == nil {
		pieces.Trailer, err = io.ReadAll(rest)
	}
	return pieces, body, err
}

// join returns the whole layer, given its body.
func (s *splitLayer) join(body io.ReadCloser) io.ReadCloser {
	return readCloser{io.MultiReader(bytes.NewReader(s.Head), body, bytes.NewReader(s.Trailer)), body}
}

// skip opens a stream, and discards its first n bytes.
func skip(open func() (io.ReadCloser, error), n int64) (io.ReadCloser, error) {
	r, err := open()
	if err != nil {
		return nil, err
	}
	if _, err := io.CopyN(io.Discard, r, n); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

type readCloser struct {
	io.Reader
	io.Closer
}
