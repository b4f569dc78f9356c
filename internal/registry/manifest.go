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

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/transport"
)

// acceptManifests is the Accept header for manifests. It includes Docker's old schema 1,
// so that such an image is reported as unsupported, and not as missing.
var acceptManifests = http.Header{"Accept": {strings.Join([]string{
	string(types.DockerManifestSchema1), string(types.DockerManifestSchema1Signed),
	string(types.DockerManifestSchema2), string(types.OCIManifestSchema1),
	string(types.DockerManifestList), string(types.OCIImageIndex),
}, ",")}}

// fetch sends a HEAD or GET for a manifest. It returns the body, and a descriptor made
// from the reply's headers.
func (r *Repository) fetch(ctx context.Context, method, id string) (v1.Descriptor, []byte, error) {
	call := request{method: method, url: r.url("manifests/" + id), header: acceptManifests, want: []int{200}}
	resp, err := r.do(transport.Buffered(ctx, oci.MaxManifestSize), call)
	if statusOf(err) == http.StatusPreconditionFailed {
		err = fmt.Errorf("%w: %w", ErrWithheld, err)
	}
	if err != nil {
		return v1.Descriptor{}, nil, err
	}
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	digest, _ := v1.NewHash(resp.Header.Get("Docker-Content-Digest"))
	raw, err := io.ReadAll(resp.Body)
	return v1.Descriptor{MediaType: types.MediaType(mediaType), Digest: digest, Size: resp.ContentLength}, raw, err
}

// Resolve returns the descriptor for a tag or digest.
//
// In a destination, and for the tag of a signature or attestation, a 403 counts as
// oci.ErrNotFound if the registry does not list the tag. For an image in a source,
// only a 404 counts, because a base that is wrongly reported as missing could get its
// twin deleted.
func (r *Repository) Resolve(ctx context.Context, id string) (v1.Descriptor, error) {
	desc, err := r.lookUp(ctx, id)
	if oci.IsAttachmentTag(id) && isUnknownName(err) && !errors.Is(err, ErrMaybeTLS) {
		return desc, fmt.Errorf("%w: %w", oci.ErrNotFound, err)
	} else if err != nil && oci.ValidTag(id) && (r.access.Push || oci.IsAttachmentTag(id)) {
		err = r.missingIfUnlisted(ctx, id, err)
	}
	return desc, err
}

// lookUp sends a HEAD, which Docker Hub does not count as a pull, and a GET only if
// the reply to that is incomplete.
func (r *Repository) lookUp(ctx context.Context, id string) (v1.Descriptor, error) {
	desc, _, err := r.fetch(ctx, http.MethodHead, id)
	complete := desc.Size > 0 && desc.MediaType != "" && desc.Digest.Hex != ""
	if complete && (oci.ValidTag(id) || id == desc.Digest.String()) {
		return desc, nil
	}
	if err == nil || refusedHead(err) {
		desc, _, err = r.get(ctx, id)
	}
	return desc, err
}

// ExplainMissing adds the registry's own reason, such as an expired tag, to a not-found
// error from Resolve. It costs a request, so use it only for a name that had to exist.
func (r *Repository) ExplainMissing(ctx context.Context, id string, notFound error) error {
	_, _, err := r.fetch(ctx, http.MethodGet, id)
	if a, ok := errors.AsType[answer](err); ok && len(a.Reasons) > 0 {
		return text.WithLines(notFound, "the registry says: "+strings.Join(a.Reasons, "; "))
	}
	return notFound
}

// refusedHead reports whether to repeat a failed HEAD as a GET. The GET may succeed,
// and if it does not, its reply has a body that gives the reason.
func refusedHead(err error) bool { return statusOf(err) != 0 && statusOf(err) != http.StatusNotFound }

// Manifest downloads a manifest, and verifies it against its digest.
func (r *Repository) Manifest(ctx context.Context, desc v1.Descriptor) ([]byte, error) {
	if desc.Size > oci.MaxManifestSize {
		return nil, fmt.Errorf("manifest %s has %d bytes, over the limit of %d MiB",
			desc.Digest, desc.Size, oci.MaxManifestSize>>20)
	}
	_, raw, err := r.get(ctx, desc.Digest.String())
	if err != nil {
		return nil, fmt.Errorf("get manifest %s: %w", desc.Digest, err)
	}
	return raw, nil
}

// get downloads a manifest. It verifies one that is asked for by digest, and computes
// the digest of one that is asked for by tag.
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

// PutManifest stores a manifest under a tag or its digest. The error is
// oci.ErrNotFound if the registry lacks something that the manifest refers to.
func (r *Repository) PutManifest(ctx context.Context, id string, desc v1.Descriptor, raw []byte) error {
	_, err := r.put(ctx, id, desc, raw)
	aboutContent := errors.Is(err, ErrDockerTypes) || hasCode(err, missingPart...) || tooLarge(err)
	if id == desc.Digest.String() || !refused(err) || aboutContent {
		return err
	}
	// The write may have been refused because the tag is immutable. Registries report that
	// in many ways, so look up what the tag holds instead of parsing the error.
	switch existing, lookErr := r.Resolve(ctx, id); {
	case lookErr != nil:
		return err
	case existing.Digest == desc.Digest:
		return nil
	case errors.Is(err, ErrDenied) || hasCode(err, "MANIFEST_INVALID"):
		return text.WithLines(err, fmt.Sprintf(
			"if tags are immutable here, this is a conflict: the tag holds %s, and ours is %s", existing.Digest, desc.Digest))
	default:
		err = fmt.Errorf("conflict: the tag holds %s, and the registry refuses to move it to %s: %w",
			existing.Digest, desc.Digest, err)
		return text.WithLines(err, "if tags are immutable here, choose another")
	}
}

// missingPart lists the error codes for a manifest that refers to content which the registry lacks.
var missingPart = []string{"MANIFEST_BLOB_UNKNOWN", "BLOB_UNKNOWN"}

// put sends a manifest, and returns the headers of the reply.
func (r *Repository) put(ctx context.Context, id string, desc v1.Descriptor, raw []byte) (http.Header, error) {
	header, err := oci.Reread(func() (http.Header, error) {
		resp, err := r.do(transport.Buffered(ctx, maxReply), request{
			method: http.MethodPut, url: r.url("manifests/" + id), body: bytes.NewReader(raw),
			header: http.Header{"Content-Type": {string(desc.MediaType)}}, want: []int{200, 201, 202},
		})
		switch {
		case strings.Contains(string(desc.MediaType), types.DockerVendorPrefix) && refusesType(err):
			return nil, fmt.Errorf("%w: %w", ErrDockerTypes, err)
		case tooLarge(err):
			return nil, r.explainTooLarge(err, int64(len(raw)))
		case badRequest(err):
			return nil, fmt.Errorf("the registry refuses the manifest, or got it %w: %w", oci.ErrCorrupt, err)
		case err != nil:
			return nil, err
		}
		stored, err := v1.NewHash(resp.Header.Get("Docker-Content-Digest"))
		if err == nil && stored.Algorithm == desc.Digest.Algorithm && stored != desc.Digest {
			return nil, fmt.Errorf("manifest %s is %w: the registry stored it as %s", desc.Digest, oci.ErrCorrupt, stored)
		}
		return resp.Header, nil
	})
	if hasCode(err, missingPart...) {
		return nil, fmt.Errorf("a part of the image was %w: %w", oci.ErrNotFound, err)
	}
	return header, err
}

// refusesType reports whether a manifest was refused because of its media type. zot
// answers 415, and other registries answer 400 with such a reason.
func refusesType(err error) bool {
	if statusOf(err) != http.StatusBadRequest {
		return statusOf(err) == http.StatusUnsupportedMediaType
	}
	reason := strings.ToLower(strings.ReplaceAll(err.Error(), " ", ""))
	return strings.Contains(reason, "mediatype") && strings.Contains(reason, "support")
}
