package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/net/web"
)

// quickBlob is the size below which round trips are much of an upload.
const quickBlob = 32 << 20

// PutBlob makes the repository hold a blob. If it lives in another repository,
// pass that as origin; otherwise nil.
//
// An upload is POST and PUT. go-containerregistry adds a PATCH between them,
// and names a source to a registry that has no business knowing it.
func (r *Repository) PutBlob(ctx context.Context, desc v1.Descriptor, open oci.Opener, origin *Repository) error {
	if origin != nil && origin.name.Name() == r.name.Name() {
		return nil
	}
	mountFrom := ""
	if origin != nil && origin.host() == r.host() {
		mountFrom = origin.name.RepositoryStr()
		r.widen(origin.name.Scope(transport.PullScope))
	}
	start := func() (*url.URL, error) { return r.mountOrStart(ctx, desc, mountFrom) }
	begin := start
	if origin == nil && largeBlob <= desc.Size && desc.Size < quickBlob {
		// Beside the question below, which saves a round trip. Registries
		// expire an upload that is never used.
		begin = sync.OnceValues(start)
		go begin() //nolint:errcheck // the first attempt gets the result
	}
	// Small blobs that we made are new, or cheaper to send than to ask about.
	if origin != nil || desc.Size >= largeBlob {
		// Some registries answer 403 for what is missing. The upload will tell.
		if _, err := r.BlobSize(ctx, desc.Digest); err == nil {
			return nil
		} else if !refused(err) && !errors.Is(err, ErrDenied) {
			return err
		}
	}
	_, err := oci.Reread(func() (struct{}, error) {
		for retries := r.client.Transport.Retries(r.host()); ; {
			err := r.upload(ctx, desc, open, begin)
			if begin = start; err == nil {
				return struct{}{}, nil
			} else if err := retries.Wait(ctx, err); err != nil {
				return struct{}{}, err
			}
		}
	})
	if err != nil {
		return fmt.Errorf("upload blob %s: %w", oci.Short(desc.Digest), err)
	}
	return nil
}

func (r *Repository) upload(ctx context.Context, desc v1.Descriptor, open oci.Opener, begin func() (*url.URL, error)) error {
	session, err := begin()
	if err != nil || session == nil {
		return err
	}
	query := session.Query()
	query.Set("digest", desc.Digest.String())
	session.RawQuery = query.Encode()

	content, err := open(ctx, desc)
	if err != nil {
		return err
	}
	body := r.client.Track("uploading", desc, content)
	defer body.Close()
	// The bare Reader keeps net/http from closing it, at a time of its own.
	_, err = r.do(web.Buffered(ctx, 1<<20), http.MethodPut, session.String(), struct{ io.Reader }{body}, func(req *http.Request) {
		req.Header.Set("Content-Type", "application/octet-stream")
		req.ContentLength = desc.Size
	}, http.StatusCreated, http.StatusOK, http.StatusNoContent)

	switch e, _ := errors.AsType[*refusal](err); {
	case e != nil && (e.status == http.StatusNotFound || e.status == http.StatusRequestedRangeNotSatisfiable),
		refused(err, transport.BlobUploadInvalidErrorCode, transport.BlobUploadUnknownErrorCode):
		return web.MayPass(fmt.Errorf("the registry lost the upload: %s", e.text)) // as after a restart
	case badRequest(err):
		return fmt.Errorf("the registry refuses it, or got it %w: %w", oci.ErrCorrupt, err)
	}
	return err
}

// mountOrStart falls back to an upload if a mount is refused.
func (r *Repository) mountOrStart(ctx context.Context, desc v1.Descriptor, mountFrom string) (*url.URL, error) {
	session, err := r.startUpload(ctx, desc, mountFrom)
	if mountFrom != "" && (refused(err) || errors.Is(err, ErrDenied)) {
		return r.startUpload(ctx, desc, "")
	}
	return session, err
}

// startUpload returns where to send the blob, or nil if it was mounted.
func (r *Repository) startUpload(ctx context.Context, desc v1.Descriptor, mountFrom string) (*url.URL, error) {
	target := r.url("blobs/uploads/")
	want := []int{http.StatusAccepted}
	if mountFrom != "" {
		target += "?" + url.Values{"mount": {desc.Digest.String()}, "from": {mountFrom}}.Encode()
		want = append(want, http.StatusCreated)
	}
	resp, err := r.do(web.Buffered(ctx, 1<<20), http.MethodPost, target, nil, nil, want...)
	if errors.Is(err, oci.ErrNotFound) {
		return nil, fmt.Errorf("%w\nthis registry may want the repository %s to be created first", err, r.name.RepositoryStr())
	} else if err != nil || resp.StatusCode == http.StatusCreated {
		return nil, err
	}
	return locate(resp, resp.Header.Get("Location"))
}
