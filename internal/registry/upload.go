package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/transport"
)

// quickBlob is the size below which an upload is so short that it pays to open it in
// parallel with the check for whether the blob exists.
const quickBlob = 32 << 20

// mountStreak counts the consecutive blobs that a repository lacked and then mounted.
// A long streak means that the run is filling new repositories. Checking for each blob
// before mounting it would then only double the number of requests.
type mountStreak struct{ n atomic.Int64 }

const (
	// After longStreak mounts in a row, blobs are mounted without first asking whether the
	// repository has them. One in sampleEvery is still asked for, and finding it ends that.
	longStreak  = 32
	sampleEvery = 16
)

// skipsLookUp counts a blob, and reports whether to mount it without first checking
// whether the repository has it.
func (s *mountStreak) skipsLookUp() bool {
	n := s.n.Add(1)
	return n > longStreak && n%sampleEvery != 0
}

func (s *mountStreak) reset() { s.n.Store(0) }

// PutBlob uploads or mounts a blob, unless the repository has it. The origin is the
// repository that the blob comes from, or nil if it does not come from a registry.
func (r *Repository) PutBlob(ctx context.Context, desc v1.Descriptor, open oci.Opener, origin *Repository) error {
	if r.sameRegistry(origin) && origin.name.RepositoryStr() == r.name.RepositoryStr() {
		return nil
	}
	start := func() (*url.URL, error) { return r.mountOrStart(ctx, desc, origin) }
	begin := sync.OnceValues(start) // an upload that is opened early, below, is then reused by the first attempt
	switch {
	case r.mayMountFrom(origin) && r.state.mounts.skipsLookUp():
		if session, err := begin(); err == nil && session == nil {
			return nil
		}
	case origin == nil && largeBlob <= desc.Size && desc.Size < quickBlob:
		// Opening the upload while checking whether it is needed saves a round
		// trip. Registries discard an upload that is never used.
		go begin() //nolint:errcheck // the first attempt gets the result
	}
	// A small local blob is uploaded without a check, which would cost as much as the upload.
	if origin != nil || desc.Size >= largeBlob {
		// Some registries answer 403 for a missing blob. If access really is denied, the upload fails.
		if _, err := r.BlobSize(ctx, desc.Digest); err == nil {
			r.state.mounts.reset()
			return nil
		} else if !refused(err) {
			return err
		}
	}
	isRetry := false
	attempt := func() error {
		defer func() { begin, isRetry = start, true }()
		return r.upload(ctx, desc, open, begin, isRetry)
	}
	err := oci.RetryCorrupt(func() error {
		return r.client.Transport.Retry(ctx, r.host(), func() error {
			err := attempt()
			if errors.Is(err, errNeedsChunks) {
				err = attempt()
			}
			return err
		})
	})
	if err != nil {
		return fmt.Errorf("upload blob %s: %w", oci.Short(desc.Digest), err)
	}
	return nil
}

// errNeedsChunks means that a blob was too large for one request.
var errNeedsChunks = errors.New("the blob is too large for one request")

// upload makes one attempt at mounting or uploading a blob.
func (r *Repository) upload(ctx context.Context, desc v1.Descriptor, open oci.Opener, begin func() (*url.URL, error), isRetry bool) error {
	session, err := begin()
	if err != nil || session == nil {
		return err
	}
	content, err := open(ctx, desc)
	if err != nil {
		return err
	}
	body := r.client.Track("uploading", desc, content)
	defer body.Close()

	if chunk := r.state.bodies.chunkSize(); chunk > 0 && desc.Size > chunk {
		err = r.sendChunks(ctx, session, desc, body, chunk)
	} else {
		err = r.sendWhole(ctx, session, desc, body, isRetry)
	}
	switch {
	case statusOf(err) == http.StatusNotFound, hasCode(err, "BLOB_UPLOAD_INVALID", "BLOB_UPLOAD_UNKNOWN"),
		statusOf(err) == http.StatusRequestedRangeNotSatisfiable:
		return transport.Retryable(errors.New("the registry lost the upload: " + err.Error())) // for example, because it restarted
	case badRequest(err):
		return fmt.Errorf("the registry refuses it, or got it %w: %w", oci.ErrCorrupt, err)
	}
	return err
}

// sendWhole uploads a blob in one request.
func (r *Repository) sendWhole(ctx context.Context, session *url.URL, desc v1.Descriptor, content io.Reader, isRetry bool) error {
	// Hiding the Close method keeps net/http from closing the body in another goroutine.
	put := request{body: struct{ io.Reader }{content}, size: desc.Size, header: http.Header{"Content-Type": {"application/octet-stream"}}}
	if isRetry && desc.Size >= largeBlob {
		askBeforeSending(put.header)
	}
	err := r.finishUpload(ctx, session, desc, put)
	switch {
	case !tooLarge(err):
		return err
	case r.state.bodies.shrink(desc.Size) > 0:
		return errNeedsChunks
	}
	return r.explainTooLarge(err, desc.Size)
}

// finishUpload completes an upload with a PUT that has the given body and headers.
func (r *Repository) finishUpload(ctx context.Context, session *url.URL, desc v1.Descriptor, put request) error {
	query := session.Query()
	query.Set("digest", desc.Digest.String())
	session.RawQuery = query.Encode()
	put.method, put.url, put.want = http.MethodPut, session.String(), []int{200, 201, 204}
	_, err := r.do(transport.Buffered(ctx, maxReply), put)
	return err
}

func (r *Repository) sameRegistry(other *Repository) bool {
	return other != nil && transport.SameHost(other.host(), r.host())
}

// mountOrStart tries to mount the blob from its origin, and otherwise opens an upload.
// It returns the URL to upload to, or nil if the blob was mounted.
func (r *Repository) mountOrStart(ctx context.Context, desc v1.Descriptor, origin *Repository) (*url.URL, error) {
	start := request{method: http.MethodPost, url: r.url("blobs/uploads/"), want: []int{202}}
	if r.mayMountFrom(origin) {
		from, mount := origin.name.RepositoryStr(), start
		mount.url += "?" + url.Values{"mount": {desc.Digest.String()}, "from": {from}}.Encode()
		mount.scope, mount.want = origin.name.Scope("pull"), []int{201, 202}
		session, err := r.startUpload(ctx, mount)
		if session != nil || err != nil {
			r.state.mounts.reset()
		}
		if errors.Is(err, ErrDenied) || errors.Is(err, errNoToken) {
			r.unmountable.Store(from, true)
		} else if !refused(err) {
			return session, err
		}
	}
	return r.startUpload(ctx, start)
}

func (r *Repository) mayMountFrom(origin *Repository) bool {
	if !r.sameRegistry(origin) {
		return false
	}
	_, denied := r.unmountable.Load(origin.name.RepositoryStr())
	return !denied
}

func (r *Repository) startUpload(ctx context.Context, call request) (*url.URL, error) {
	resp, err := r.do(transport.Buffered(ctx, maxReply), call)
	if errors.Is(err, oci.ErrNotFound) {
		return nil, text.WithLines(err, "this registry may want the repository "+r.name.RepositoryStr()+" to be created first")
	} else if err != nil || resp.StatusCode == http.StatusCreated {
		return nil, err
	}
	r.state.bodies.noteMinChunk(resp.Header)
	return locate(resp, resp.Header.Get("Location"))
}
