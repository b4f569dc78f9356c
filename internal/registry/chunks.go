package registry

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/transport"
)

// A blob is normally uploaded in one request, which is fastest and is all that some
// registries accept. Chunks are used once a proxy has refused a body with 413.

// chunkSizes are tried in this order. A chunk is held in memory, so the first is no
// larger than the smallest part that S3 takes. The second is nginx's default limit.
var chunkSizes = []int64{5 << 20, 1 << 20, 512 << 10, 128 << 10, 32 << 10, 8 << 10}

// maxChunk limits the chunk size that a registry can demand.
const maxChunk = 32 << 20

// bodyLimit is what is known about the size of the request bodies that reach a registry.
type bodyLimit struct {
	mu       sync.Mutex
	refused  int64 // the smallest body that was refused with 413, or zero
	minChunk int64 // from the registry's OCI-Chunk-Min-Length header
}

// chunkSize returns the largest chunk that is worth trying. It returns zero if no body
// has been refused yet, or if even the smallest chunk has.
func (l *bodyLimit) chunkSize() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, size := range chunkSizes {
		if size = max(size, l.minChunk); size < l.refused {
			return size
		}
	}
	return 0
}

// shrink records that a body of this size was refused, and returns the new chunkSize.
func (l *bodyLimit) shrink(refused int64) int64 {
	l.mu.Lock()
	if l.refused == 0 || refused < l.refused {
		l.refused = refused
	}
	l.mu.Unlock()
	return l.chunkSize()
}

func (l *bodyLimit) noteMinChunk(reply http.Header) {
	if size, err := strconv.ParseInt(reply.Get("OCI-Chunk-Min-Length"), 10, 64); err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.minChunk = min(size, maxChunk)
	}
}

func tooLarge(err error) bool { return statusOf(err) == http.StatusRequestEntityTooLarge }

// askBeforeSending sets "Expect: 100-continue", so that the body is sent only after
// the server has accepted the headers. A proxy that limits the size of bodies may
// otherwise reset the connection before its 413 can be read.
func askBeforeSending(header http.Header) { header.Set("Expect", "100-continue") }

// explainTooLarge adds advice to a 413 error: the operator of the registry or its
// proxy can raise the size limit.
func (r *Repository) explainTooLarge(err error, size int64) error {
	return text.WithLines(err, fmt.Sprintf("%s, or a proxy in front of it, refuses a request body of %d bytes; "+
		"its operator can raise that limit, which is client_max_body_size in nginx", r.host(), size))
}

// sendChunks uploads a blob with PATCH requests of at most the given size. If one is
// refused as too large, the same bytes are sent again in smaller chunks.
func (r *Repository) sendChunks(ctx context.Context, session *url.URL, desc v1.Descriptor, content io.Reader, size int64) error {
	var unsent []byte
	for offset := int64(0); offset < desc.Size; {
		if len(unsent) == 0 {
			unsent = make([]byte, min(size, desc.Size-offset))
			if _, err := io.ReadFull(content, unsent); err != nil {
				return err
			}
		}
		length := min(size, int64(len(unsent)))
		next, err := r.sendChunk(ctx, session, offset, unsent[:length])
		if err == nil {
			session, offset, unsent = next, offset+length, unsent[length:]
		} else if !tooLarge(err) {
			return err
		} else if size = r.state.bodies.shrink(length); size == 0 {
			return r.explainTooLarge(err, length)
		}
	}
	return r.finishUpload(ctx, session, desc, request{})
}

// sendChunk uploads one chunk, and returns the URL for the next request of the upload.
func (r *Repository) sendChunk(ctx context.Context, session *url.URL, offset int64, chunk []byte) (*url.URL, error) {
	header := http.Header{
		"Content-Type":  {"application/octet-stream"},
		"Content-Range": {fmt.Sprintf("%d-%d", offset, offset+int64(len(chunk))-1)},
	}
	if offset == 0 {
		askBeforeSending(header)
	}
	resp, err := r.do(transport.Buffered(ctx, maxReply), request{
		method: http.MethodPatch, url: session.String(), header: header, body: bytes.NewReader(chunk), want: []int{201, 202, 204},
	})
	switch {
	case statusOf(err) == http.StatusMethodNotAllowed, statusOf(err) == http.StatusNotImplemented:
		return nil, text.WithLines(err, "the blob is too large for one request to "+r.host()+
			", which takes no chunks either; its operator can raise the limit on request bodies")
	case err != nil:
		return nil, err
	case resp.Header.Get("Location") == "":
		return session, nil
	}
	return locate(resp, resp.Header.Get("Location"))
}
