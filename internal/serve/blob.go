package serve

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// serveBlob serves a blob that was generated for the repository, or else streams it from upstream.
func (s *Server) serveBlob(w http.ResponseWriter, req *http.Request, repo *repository, id string) error {
	digest, err := parseDigest(id)
	if err != nil {
		return err
	}
	if r := s.store.get(repo, blobKey(digest)); r != nil && r.Content.Digest == digest {
		err := sendBlob(w, req, r.Content, func(offset int64) (io.ReadCloser, error) {
			return skip(func() (io.ReadCloser, error) { return s.store.open(r) }, offset)
		})
		if errors.Is(err, oci.ErrCorrupt) {
			s.store.discard(r)
		}
		return err
	}

	desc := v1.Descriptor{Digest: digest}
	if desc.Size, err = s.blobSize(req, repo, digest); err != nil {
		return fromUpstream(err, "BLOB_UNKNOWN", "blob "+id)
	}
	return sendBlob(w, req, desc, func(offset int64) (io.ReadCloser, error) {
		// UpstreamTimeout is not applied here, because a busy upstream may be slow to begin a
		// download and still finish it.
		body, err := repo.BlobFrom(req.Context(), desc, offset)
		if err != nil {
			return nil, fromUpstream(err, "BLOB_UNKNOWN", "blob "+id)
		}
		return body, nil
	})
}

// blobSize asks upstream for the size of a blob. For a GET a remembered size will
// do, because the download itself shows whether upstream still has the blob.
func (s *Server) blobSize(req *http.Request, repo *repository, digest v1.Hash) (int64, error) {
	ctx, cancel := s.withUpstreamTimeout(req.Context())
	defer cancel()
	ask := func() (int64, error) {
		size, err := repo.BlobSize(ctx, digest)
		if errors.Is(err, oci.ErrNotFound) {
			// Some pull-through caches answer a HEAD only from what they have fetched already.
			size, err = repo.BlobSizeByGet(ctx, digest)
		}
		if err == nil && size < 0 {
			err = errors.New("upstream does not tell the size of the blob")
		}
		return size, err
	}
	if req.Method == http.MethodHead {
		return ask()
	}
	return s.blobSizes.Do(ctx, repo.name+"@"+digest.String(), ask)
}

// sendBlob answers a request for a blob, or for a range of it. http.ServeContent
// does not fit, because it sends the status before it knows that the content can be
// read, and its error responses are not those of the distribution spec.
func sendBlob(w http.ResponseWriter, req *http.Request, desc v1.Descriptor, open func(offset int64) (io.ReadCloser, error)) error {
	asked := req.Header.Get("Range")
	condition := req.Header.Get("If-Range")
	if req.Method == http.MethodHead || condition != "" && condition != etag(desc.Digest) {
		asked = ""
	}
	offset, length, status := parseRange(asked, desc.Size)
	if status == http.StatusRequestedRangeNotSatisfiable {
		w.Header().Set("Content-Range", fmt.Sprintf("bytes */%d", desc.Size))
		return refuse(status, "RANGE_INVALID", "the range is not within the blob's %d bytes", desc.Size)
	}
	var body io.ReadCloser = http.NoBody
	if req.Method == http.MethodGet {
		var err error
		if body, err = open(offset); err != nil {
			return err
		}
		defer body.Close()
	}
	if notModified(w, req, desc.Digest) {
		return nil
	}
	w.Header().Set("Accept-Ranges", "bytes")
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(length, 10))
	if status == http.StatusPartialContent {
		w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", offset, offset+length-1, desc.Size))
	}
	w.WriteHeader(status)
	if req.Method == http.MethodHead {
		return nil
	}
	if length == desc.Size {
		body = oci.Verify(req.Context(), desc, body)
	}
	_, err := io.CopyN(w, body, length)
	return err
}

// parseRange reads a Range header, and returns the bytes and the status to send. A
// request for several ranges, or in another unit, gets the whole blob, as RFC 9110 allows.
func parseRange(header string, size int64) (offset, length int64, status int) {
	spec, ok := strings.CutPrefix(header, "bytes=")
	if !ok || strings.Contains(spec, ",") || size == 0 {
		return 0, size, http.StatusOK
	}
	from, to, ok := strings.Cut(strings.TrimSpace(spec), "-")
	number := func(s string) int64 {
		n, err := strconv.ParseUint(s, 10, 63)
		ok = ok && (err == nil || errors.Is(err, strconv.ErrRange))
		return int64(n)
	}
	last := size - 1
	if from == "" {
		offset = max(0, size-number(to))
	} else if offset = number(from); to != "" {
		last = min(last, number(to))
	}
	if !ok || offset > last {
		return 0, 0, http.StatusRequestedRangeNotSatisfiable
	}
	return offset, last - offset + 1, http.StatusPartialContent
}
