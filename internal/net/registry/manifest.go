package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/net/web"
)

// reference takes a tag or a digest.
func (r *Repository) reference(id string) name.Reference {
	if strings.Contains(id, ":") {
		return r.name.Digest(id)
	}
	return r.name.Tag(id)
}

// Resolve returns what a tag or digest names. It asks by HEAD, which Docker
// Hub does not count as a pull.
func (r *Repository) Resolve(ctx context.Context, id string) (v1.Descriptor, error) {
	desc, err := remote.Head(r.reference(id), r.remoteOptions(web.Buffered(ctx, oci.MaxManifestSize))...)
	if err == nil && desc.Size > 0 {
		return v1.Descriptor{MediaType: bareType(desc.MediaType), Digest: desc.Digest, Size: desc.Size}, nil
	}
	if failed, ok := errors.AsType[*transport.Error](err); fromLibrary(err) || err == nil || ok && failed.StatusCode == http.StatusMethodNotAllowed {
		// Not every registry answers HEAD, or with all the headers.
		desc, _, err := r.get(ctx, id)
		return desc, err
	}
	return v1.Descriptor{}, r.explain(err)
}

// fromLibrary reports whether package remote got a good status but found fault
// with the reply. It has no type for that.
func fromLibrary(err error) bool {
	_, status := errors.AsType[*transport.Error](err)
	_, network := errors.AsType[*url.Error](err)
	return err != nil && !status && !network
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

func (r *Repository) get(ctx context.Context, id string) (v1.Descriptor, []byte, error) {
	got, err := oci.Reread(func() (*remote.Descriptor, error) {
		got, err := remote.Get(r.reference(id), r.remoteOptions(web.Buffered(ctx, oci.MaxManifestSize))...)
		if fromLibrary(err) {
			return nil, fmt.Errorf("the registry's copy is %w: %w", oci.ErrCorrupt, err)
		}
		return got, r.explain(err)
	})
	if err != nil {
		return v1.Descriptor{}, nil, err
	}
	return v1.Descriptor{MediaType: bareType(got.MediaType), Digest: got.Digest, Size: got.Size}, got.Manifest, nil
}

func bareType(t types.MediaType) types.MediaType {
	bare, _, _ := mime.ParseMediaType(string(t))
	return types.MediaType(bare)
}

// PutManifest stores raw under a tag or its digest. The error is
// oci.ErrNotFound if the registry lacks something that raw refers to.
//
// remote.Put would not show the digest that the registry computed, and writes
// referrer tags of its own.
func (r *Repository) PutManifest(ctx context.Context, id string, desc v1.Descriptor, raw []byte) error {
	_, err := oci.Reread(func() (*http.Response, error) {
		resp, err := r.do(web.Buffered(ctx, 1<<20), http.MethodPut, r.url("manifests/"+id), bytes.NewReader(raw), func(req *http.Request) {
			req.Header.Set("Content-Type", string(desc.MediaType))
		}, http.StatusCreated, http.StatusOK, http.StatusAccepted)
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
	case refused(err, transport.ManifestBlobUnknownErrorCode, transport.BlobUnknownErrorCode):
		return fmt.Errorf("a part of the image was %w: %w", oci.ErrNotFound, err)
	case id == desc.Digest.String() || !refused(err) && !errors.Is(err, ErrDenied):
		return err
	}
	// Registries word an immutable tag's refusal in many ways, so look at the tag.
	switch existing, lookErr := r.Resolve(ctx, id); {
	case lookErr != nil:
		return err
	case existing.Digest == desc.Digest:
		return nil
	case errors.Is(err, ErrDenied) || refused(err, transport.ManifestInvalidErrorCode):
		return fmt.Errorf("%w\nif tags are immutable here, this is a conflict: the tag holds %s, and ours is %s", err, existing.Digest, desc.Digest)
	default:
		return fmt.Errorf("conflict: the tag holds %s, and the registry refuses to move it to %s: %w\nif tags are immutable here, choose another", existing.Digest, desc.Digest, err)
	}
}

// DeleteManifest removes a manifest, and with it every tag that names it.
func (r *Repository) DeleteManifest(ctx context.Context, digest v1.Hash) error {
	return r.explain(remote.Delete(r.reference(digest.String()), r.remoteOptions(web.Buffered(ctx, 1<<20))...))
}
