package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/transport"
)

// DeleteManifest deletes a manifest, and checks that the given tags of it are gone
// afterwards. A manifest that does not exist counts as deleted.
//
// Most registries delete every tag along with the manifest. Google's want the tags
// deleted first, and Nexus keeps them until they are deleted too.
func (r *Repository) DeleteManifest(ctx context.Context, digest v1.Hash, tags ...string) error {
	err := r.delete(ctx, digest.String())
	switch status := statusOf(err); {
	case status == http.StatusMethodNotAllowed, status == http.StatusNotImplemented:
		return text.WithLines(fmt.Errorf("%w: %w", ErrNoDelete, err),
			"for a Distribution registry, set storage.delete.enabled; on GHCR, delete through GitHub's packages API")
	case len(tags) > 0 && (status == http.StatusBadRequest || status == http.StatusConflict || status == http.StatusPreconditionFailed):
		return r.untagAndDelete(ctx, digest, tags, err)
	case err != nil && status != http.StatusNotFound:
		return err
	case len(tags) == 0:
		return r.awaitGone(ctx, digest.String(), digest)
	}
	for _, tag := range tags {
		if present, err := r.stillHas(ctx, tag, digest); err != nil {
			return err
		} else if !present {
			continue
		}
		if err := r.deleteTag(ctx, tag, digest); err != nil {
			return fmt.Errorf("the registry keeps the tag %s after the deletion of its manifest: %w", tag, err)
		}
	}
	return nil
}

// untagAndDelete deletes the tags and then the manifest, whose deletion was refused while it had them.
func (r *Repository) untagAndDelete(ctx context.Context, digest v1.Hash, tags []string, refusal error) error {
	for _, tag := range tags {
		now, err := r.Resolve(ctx, tag)
		if err == nil && now.Digest != digest {
			err = fmt.Errorf("it has moved to %s, and is kept", now.Digest)
		} else if err == nil {
			err = r.deleteTag(ctx, tag, digest)
		}
		if err != nil && !errors.Is(err, oci.ErrNotFound) {
			return fmt.Errorf("%w; and for its tag %s: %w", refusal, tag, err)
		}
	}
	// Some registries delete the manifest along with its last tag.
	if err := r.delete(ctx, digest.String()); err != nil && !errors.Is(err, oci.ErrNotFound) {
		return fmt.Errorf("the tag is gone, but its manifest stays: %w", err)
	}
	return nil
}

// deleteTag deletes a tag that points at the digest, and checks that it is gone.
func (r *Repository) deleteTag(ctx context.Context, tag string, digest v1.Hash) error {
	err := r.delete(ctx, tag)
	// Check the tag even if the DELETE failed. A registry that deletes in the background
	// may refuse the request, and still drop the tag.
	if goneErr := r.awaitGone(ctx, tag, digest); goneErr == nil || err == nil {
		return goneErr
	}
	if errors.Is(err, oci.ErrNotFound) {
		// DELETE answered 404, yet the tag is still served. Keep only the text, so that the
		// error does not match oci.ErrNotFound.
		return errors.New(err.Error())
	}
	return err
}

// awaitGone polls for about a second until a tag or digest no longer resolves to the
// deleted manifest, and fails if it still does.
func (r *Repository) awaitGone(ctx context.Context, id string, digest v1.Hash) error {
	for pause := 100 * time.Millisecond; ; pause *= 3 {
		if present, err := r.stillHas(ctx, id, digest); err != nil || !present {
			return err
		} else if pause > time.Second {
			return errors.New("the registry was asked to delete it, and still serves it")
		} else if err := flight.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// stillHas reports whether a tag or digest resolves to a manifest that was just deleted.
// A 403 counts as gone: Artifactory answers so for a missing manifest, and the same
// login has just been accepted.
func (r *Repository) stillHas(ctx context.Context, id string, digest v1.Hash) (bool, error) {
	now, err := r.lookUp(ctx, id)
	switch {
	case errors.Is(err, oci.ErrNotFound), errors.Is(err, ErrForbidden):
		r.recentTags.deleted.Store(id, true)
		return false, nil
	case errors.Is(err, ErrWithheld):
		return true, nil
	case err != nil:
		return false, fmt.Errorf("check that %s is gone: %w", id, err)
	}
	return now.Digest == digest, nil
}

func (r *Repository) delete(ctx context.Context, id string) error {
	call := request{method: http.MethodDelete, url: r.url("manifests/" + id), want: []int{200, 202, 204}}
	_, err := r.do(transport.Buffered(ctx, maxReply), call)
	return err
}
