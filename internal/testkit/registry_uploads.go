package testkit

import (
	"fmt"
	"net/http"
	"strconv"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// upload is a blob upload that has been started.
type upload struct {
	repository string
	data       []byte
}

func (c *call) upload() {
	if c.req.Method == http.MethodPost {
		c.startUpload()
		return
	}
	u, query := c.uploads[c.id], c.req.URL.Query()
	switch {
	case c.req.Method == http.MethodPatch && c.NoChunks:
		fail(c.w, http.StatusMethodNotAllowed, "UNSUPPORTED", "no chunked uploads")
	case u == nil || u.repository != c.name || query.Get("state") != u.state():
		fail(c.w, http.StatusNotFound, "BLOB_UPLOAD_UNKNOWN", "upload unknown")
	case c.req.Method == http.MethodPatch:
		// A client that streams the whole blob, as Docker does, sends no range.
		if stated := c.req.Header.Get("Content-Range"); (stated != "" || len(u.data) > 0) && stated != fmt.Sprintf("%d-%d", len(u.data), len(u.data)+len(c.body)-1) {
			fail(c.w, http.StatusRequestedRangeNotSatisfiable, "BLOB_UPLOAD_INVALID", "the chunk is out of order")
			return
		}
		u.data = append(u.data, c.body...)
		c.continueUpload(c.id)
	default:
		data := c.body
		if len(u.data) > 0 {
			data = append(u.data, data...)
		}
		digest := Digest(data)
		if query.Get("digest") != digest.String() {
			fail(c.w, http.StatusBadRequest, "DIGEST_INVALID", "digest does not match")
			return
		}
		delete(c.uploads, c.id)
		c.repo(c.name).blobs[digest] = data
		c.w.WriteHeader(http.StatusCreated)
	}
}

// state changes with each chunk, so a client must use the newest Location.
func (u *upload) state() string { return strconv.Itoa(len(u.data)) }

func (c *call) startUpload() {
	query := c.req.URL.Query()
	digest, _ := v1.NewHash(query.Get("mount"))
	if data, ok := c.repo(query.Get("from")).blobs[digest]; ok && !c.NoMount && c.allows(c.req, query.Get("from"), "pull") {
		c.repo(c.name).blobs[digest] = data
		c.w.WriteHeader(http.StatusCreated)
		return
	}
	c.serial++
	id := strconv.Itoa(c.serial)
	c.uploads[id] = &upload{repository: c.name}
	c.continueUpload(id)
}

// continueUpload tells the client where to send the next request of an upload.
func (c *call) continueUpload(id string) {
	c.w.Header().Set("Location", fmt.Sprintf("/v2/%s/blobs/uploads/%s?state=%s", c.name, id, c.uploads[id].state()))
	c.w.WriteHeader(http.StatusAccepted)
}
