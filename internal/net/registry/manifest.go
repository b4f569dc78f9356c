package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/net/web"
)

// acceptManifests includes schema 1, so that such an image is refused by its
// type and not reported missing.
var acceptManifests = http.Header{"Accept": {strings.Join([]string{
	string(types.DockerManifestSchema1), string(types.DockerManifestSchema1Signed),
	string(types.DockerManifestSchema2), string(types.OCIManifestSchema1),
	string(types.DockerManifestList), string(types.OCIImageIndex),
}, ",")}}

// fetch asks for a manifest, and returns what the reply's headers say of it.
func (r *Repository) fetch(ctx context.Context, method, id string) (v1.Descriptor, []byte, error) {
	call := request{method: method, url: r.url("manifests/" + id), header: acceptManifests, want: []int{200}}
	resp, err := r.do(web.Buffered(ctx, oci.MaxManifestSize), call)
	if err != nil {
		return v1.Descriptor{}, nil, err
	}
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	digest, _ := v1.NewHash(resp.Header.Get("Docker-Content-Digest"))
	raw, err := io.ReadAll(resp.Body)
	return v1.Descriptor{MediaType: types.MediaType(mediaType), Digest: digest, Size: resp.ContentLength}, raw, err
}

// Resolve returns what a tag or digest names. It asks by HEAD, which Docker
// Hub does not count as a pull, and by GET if that does not tell enough.
func (r *Repository) Resolve(ctx context.Context, id string) (v1.Descriptor, error) {
	desc, _, err := r.fetch(ctx, http.MethodHead, id)
	complete := desc.Size > 0 && desc.MediaType != "" && desc.Digest.Hex != ""
	if complete && (oci.ValidTag(id) || id == desc.Digest.String()) {
		return desc, nil
	}
	if err == nil || statusOf(err) == http.StatusMethodNotAllowed {
		desc, _, err = r.get(ctx, id)
	}
	return desc, err
}

// Manifest returns the manifest that desc names, checked against its digest.
func (r *Repository) Manifest(ctx context.Context, desc v1.Descriptor) ([]byte, error) {
	if desc.Size > oci.MaxManifestSize {
		return nil, fmt.Errorf("manifest %s has %d bytes, over the limit of %d MiB", desc.Digest, desc.Size, oci.MaxManifestSize>>20)
	}
	_, raw, err := r.get(ctx, desc.Digest.String())
	if err != nil {
		return nil, fmt.Errorf("get manifest %s: %w", desc.Digest, err)
	}
	return raw, nil
}

// get returns a manifest. Its digest is computed here, and checked if id is one.
func (r *Repository) get(ctx context.Context, id string) (desc v1.Descriptor, raw []byte, err error) {
	raw, err = oci.Reread(func() (raw []byte, err error) {
		if desc, raw, err = r.fetch(ctx, http.MethodGet, id); err != nil {
			return nil, err
		}
		desc.Size = int64(len(raw))
		if desc.Digest, err = v1.NewHash(id); err != nil {
			desc.Digest, _, err = v1.SHA256(bytes.NewReader(raw))
			return raw, err
		}
		return io.ReadAll(oci.Verify(ctx, desc, io.NopCloser(bytes.NewReader(raw))))
	})
	return desc, raw, err
}

// PutManifest stores raw under a tag or its digest. The error is
// oci.ErrNotFound if the registry lacks something that raw refers to.
func (r *Repository) PutManifest(ctx context.Context, id string, desc v1.Descriptor, raw []byte) error {
	_, err := oci.Reread(func() (*http.Response, error) {
		resp, err := r.do(web.Buffered(ctx, maxReply), request{
			method: http.MethodPut, url: r.url("manifests/" + id), body: bytes.NewReader(raw),
			header: http.Header{"Content-Type": {string(desc.MediaType)}}, want: []int{200, 201, 202},
		})
		if badRequest(err) {
			return nil, fmt.Errorf("the registry refuses the manifest, or got it %w: %w", oci.ErrCorrupt, err)
		} else if err != nil {
			return nil, err
		}
		if stored, err := v1.NewHash(resp.Header.Get("Docker-Content-Digest")); err == nil && stored.Algorithm == desc.Digest.Algorithm && stored != desc.Digest {
			return nil, fmt.Errorf("manifest %s is %w: the registry stored it as %s", desc.Digest, oci.ErrCorrupt, stored)
		}
		return resp, nil
	})
	switch {
	case hasCode(err, "MANIFEST_BLOB_UNKNOWN", "BLOB_UNKNOWN"):
		return fmt.Errorf("a part of the image was %w: %w", oci.ErrNotFound, err)
	case id == desc.Digest.String() || !refused(err):
		return err
	}
	// Registries word an immutable tag's refusal in many ways, so look at the tag.
	switch existing, lookErr := r.Resolve(ctx, id); {
	case lookErr != nil:
		return err
	case existing.Digest == desc.Digest:
		return nil
	case errors.Is(err, ErrDenied) || hasCode(err, "MANIFEST_INVALID"):
		return fmt.Errorf("%w; if tags are immutable here, this is a conflict: the tag holds %s, and ours is %s", err, existing.Digest, desc.Digest)
	default:
		return fmt.Errorf("conflict: the tag holds %s, and the registry refuses to move it to %s: %w; if tags are immutable here, choose another", existing.Digest, desc.Digest, err)
	}
}

// DeleteManifest removes a manifest, and with it every tag that names it.
func (r *Repository) DeleteManifest(ctx context.Context, digest v1.Hash) error {
	call := request{method: http.MethodDelete, url: r.url("manifests/" + digest.String()), want: []int{200, 202}}
	_, err := r.do(web.Buffered(ctx, maxReply), call)
	return err
}
