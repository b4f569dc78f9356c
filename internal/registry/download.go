package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/transport"
)

// largeBlob is the size from which a blob counts as large. For example, only transfers
// of large blobs report progress.
const largeBlob = 256 << 10

// BlobSize returns the size of a blob, or oci.ErrNotFound. The size is negative
// if the registry does not tell it.
//
// ECR Public refuses every HEAD of a blob, as does a blob store whose URLs are
// signed for GET. In that case it requests the blob's first byte instead.
func (r *Repository) BlobSize(ctx context.Context, digest v1.Hash) (int64, error) {
	if !r.state.noBlobHead.Load() {
		resp, err := r.do(ctx, request{method: http.MethodHead, url: r.url("blobs/" + digest.String()), want: []int{200}})
		if err == nil {
			resp.Body.Close()
			if resp.ContentLength >= 0 {
				return resp.ContentLength, nil
			}
		} else if !refusedHead(err) {
			return 0, err
		}
	}
	size, err := r.BlobSizeByGet(ctx, digest)
	if err == nil || errors.Is(err, oci.ErrNotFound) {
		r.state.noBlobHead.Store(true)
	}
	return size, err
}

// BlobSizeByGet is like BlobSize, but always requests the blob's first byte and sends no HEAD.
func (r *Repository) BlobSizeByGet(ctx context.Context, digest v1.Hash) (int64, error) {
	resp, err := r.getBlob(ctx, digest, "bytes=0-0", 200, 206, 416)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		return resp.ContentLength, nil
	case http.StatusRequestedRangeNotSatisfiable:
		return 0, nil // the blob is empty
	}
	_, _ = io.CopyN(io.Discard, resp.Body, 2) // reading to the end lets the connection be reused
	_, total, _ := strings.Cut(resp.Header.Get("Content-Range"), "/")
	if size, err := strconv.ParseInt(total, 10, 64); err == nil {
		return size, nil
	}
	return -1, nil
}

// getBlob requests a blob, or a range of it if that is not empty. If the registry
// refuses the range, as Nexus does with a 500, it requests the whole blob.
func (r *Repository) getBlob(ctx context.Context, digest v1.Hash, byteRange string, want ...int) (*http.Response, error) {
	whole := request{method: http.MethodGet, url: r.url("blobs/" + digest.String()), want: want}
	if byteRange != "" {
		part := whole
		part.header = http.Header{"Range": {byteRange}}
		resp, err := r.do(ctx, part)
		if statusOf(err) == 0 || errors.Is(err, oci.ErrNotFound) || errors.Is(err, ErrDenied) {
			return resp, err
		}
	}
	return r.do(ctx, whole)
}

// Blob streams a blob, checked against its digest.
func (r *Repository) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	body, err := r.BlobFrom(ctx, desc, 0)
	if err != nil {
		return nil, err
	}
	return oci.Verify(ctx, desc, r.client.Track("downloading", desc, body)), nil
}

// Track returns a reader of the body that reports its progress, if the blob is large.
func (c *Client) Track(verb string, desc v1.Descriptor, body io.ReadCloser) io.ReadCloser {
	if c.Progress == nil || desc.Size < largeBlob {
		return body
	}
	return c.Progress(verb+" "+oci.Short(desc.Digest), desc.Size, body)
}

// BlobFrom streams a blob from the offset, without verifying it. A broken download
// resumes where it stopped.
func (r *Repository) BlobFrom(ctx context.Context, desc v1.Descriptor, offset int64) (io.ReadCloser, error) {
	d := &download{repo: r, desc: desc, offset: offset, retries: r.client.Transport.Retries(r.host())}
	d.ctx, d.cancel = context.WithCancel(ctx)
	if err := d.connect(); err != nil {
		d.cancel()
		return nil, err
	}
	return d, nil
}

// download is the body of a blob, which reconnects after a failure.
type download struct {
	ctx     context.Context
	cancel  context.CancelFunc
	repo    *Repository
	desc    v1.Descriptor
	retries *transport.Retries

	mu      sync.Mutex // Close may come from another goroutine
	body    io.ReadCloser
	skip    int64 // bytes to discard, because the server ignored Range and started from the beginning
	offset  int64 // of the next byte to read
	started int64 // the offset at which the current connection began
}

func (d *download) connect() error {
	var byteRange string
	if d.offset > 0 {
		byteRange = fmt.Sprintf("bytes=%d-", d.offset)
	}
	resp, err := d.repo.getBlob(d.ctx, d.desc.Digest, byteRange, 200, 206)
	if err != nil {
		return fmt.Errorf("get blob %s: %w", d.desc.Digest, err)
	}
	d.body, d.started, d.skip = resp.Body, d.offset, d.offset
	if resp.StatusCode == http.StatusPartialContent {
		if got := resp.Header.Get("Content-Range"); !strings.HasPrefix(got, fmt.Sprintf("bytes %d-", d.offset)) {
			resp.Body.Close()
			return fmt.Errorf("blob %s is %w: asked for bytes from %d, and got %q", d.desc.Digest, oci.ErrCorrupt, d.offset, got)
		}
		d.skip = 0
	}
	return nil
}

func (d *download) Read(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for {
		n, err := d.read(p)
		d.offset += int64(n)
		if d.offset >= d.desc.Size && err != nil {
			return n, io.EOF
		} else if !transport.IsRetryable(err) {
			return n, err
		} else if n > 0 {
			return n, nil // the next read gets the same error, and reconnects
		}
		d.body.Close()
		if d.offset-d.started > largeBlob {
			// The count of retries starts again whenever a connection has made progress.
			d.retries = d.repo.client.Transport.Retries(d.repo.host())
		}
		if err := d.retries.Wait(d.ctx, err); err != nil {
			return 0, err
		}
		if err := d.connect(); err != nil {
			return 0, err
		}
	}
}

func (d *download) read(p []byte) (int, error) {
	if d.skip > 0 {
		_, err := io.CopyN(io.Discard, d.body, d.skip)
		if d.skip = 0; err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
	}
	return d.body.Read(p)
}

func (d *download) Close() error {
	d.cancel()
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.body.Close()
}
