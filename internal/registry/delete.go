package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/transport"
)

// DeleteManifest removes a manifest, and with it every tag that names it.
//
// Google's registries refuse while it has a tag. The given tags are then
// removed first; a tag that is not among them keeps the manifest.
func (r *Repository) DeleteManifest(ctx context.Context, digest v1.Hash, tags ...string) error {
	err := r.delete(ctx, digest.String())
	switch statusOf(err) {
	case http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return text.WithLines(fmt.Errorf("%w: %w", ErrNoDelete, err),
			"distribution does once storage.delete.enabled is set; on GHCR, only GitHub's own packages API deletes")
	case http.StatusBadRequest, http.StatusConflict, http.StatusPreconditionFailed:
		if len(tags) > 0 {
			return r.untagAndDelete(ctx, digest, tags, err)
		}
	}
	return err
}

func (r *Repository) untagAndDelete(ctx context.Context, digest v1.Hash, tags []string, refusal error) error {
	for _, tag := range tags {
		if err := r.untag(ctx, tag, digest); err != nil {
			return fmt.Errorf("%w; and for its tag %s: %w", refusal, tag, err)
		}
	}
	// On some registries the manifest goes with its last tag.
	if err := r.delete(ctx, digest.String()); err != nil && !errors.Is(err, oci.ErrNotFound) {
		return fmt.Errorf("the tag is gone, but its manifest stays: %w", err)
	}
	return nil
}

// untag removes a tag, unless it has moved on from digest.
func (r *Repository) untag(ctx context.Context, tag string, digest v1.Hash) error {
	now, err := r.Resolve(ctx, tag)
	switch {
	case errors.Is(err, oci.ErrNotFound):
		return nil
	case err != nil:
		return err
	case now.Digest != digest:
		return fmt.Errorf("it has moved to %s, and is kept", now.Digest)
	}
	if err = r.delete(ctx, tag); errors.Is(err, oci.ErrNotFound) {
		return errors.New(err.Error()) // it is there, so this registry deletes no tags
	}
	return err
}

func (r *Repository) delete(ctx context.Context, id string) error {
	call := request{method: http.MethodDelete, url: r.url("manifests/" + id), want: []int{200, 202, 204}}
	_, err := r.do(transport.Buffered(ctx, maxReply), call)
	return err
}
