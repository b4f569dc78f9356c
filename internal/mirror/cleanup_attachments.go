package mirror

import (
	"context"
	"errors"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/attachments"
	"github.com/rtk-inject/rtk-inject/internal/flight"
)

// resumeDeletions finds, in the record, the twins that an interrupted run deleted before it
// could delete their attachments. It marks them as gone, so that this run deletes those
// attachments.
func (c *cleanup) resumeDeletions(ctx context.Context, s *source) {
	for digest, manifests := range c.record.deleting {
		switch _, err := c.writer.Resolve(ctx, digest.String()); {
		case err == nil:
			delete(c.record.deleting, digest) // that run stopped before it deleted this twin
		case errors.Is(err, store.ErrNotFound):
			for _, manifest := range manifests {
				c.gone[manifest] = Outcome{Rule: s.index, Status: Pruned}
			}
		}
	}
}

// deleteAttachments deletes what is attached to the manifests of the deleted
// twins. It leaves out each manifest that a remaining tag still needs.
func (c *cleanup) deleteAttachments(ctx context.Context) (err error) {
	if len(c.gone) == 0 {
		return nil
	}
	// In a layout, another job may have given a deleted twin a new name.
	if c.writer.Ref().Kind != store.Registry && !c.dry {
		if c.kept, err = c.writer.Names(ctx); err != nil {
			return err
		}
	}
	c.candidates = nil // the twins that were kept now protect their manifests like any other tag
	if err := c.usage.addTags(ctx, c.kept); err != nil {
		return err
	}
	var subjects []v1.Hash
	for digest := range c.gone {
		if c.usage.userOf(digest) == "" {
			subjects = append(subjects, digest)
		}
	}
	if len(subjects) == 0 {
		return nil
	}
	c.commitWhile(ctx, c.writer, func() {
		var removed []attachments.Attachment
		if c.dry {
			removed, err = c.attachedTo(ctx, subjects)
		} else {
			removed, err = attachments.Delete(ctx, c.writer, subjects...)
		}
		for _, a := range removed { // each comes after the attachment that it is attached to
			twin := c.gone[a.Subject]
			c.gone[a.Descriptor.Digest] = twin
			s := c.sources[max(0, slices.IndexFunc(c.sources, func(s *source) bool { return s.index == twin.Rule }))]
			o := s.attachmentOutcome(a, twin.Target.Name)
			o.Status, o.Planned = twin.Status, c.dry
			c.reportChange(o)
		}
	})
	return err
}

// attachedTo returns what attachments.Delete would remove, for a dry run.
func (c *cleanup) attachedTo(ctx context.Context, subjects []v1.Hash) ([]attachments.Attachment, error) {
	found, err := flight.Map(ctx, subjects, c.Jobs, func(ctx context.Context, subject v1.Hash) ([]attachments.Attachment, error) {
		// Describe the subject as an image even if it is an index. Find then does not descend
		// into its entries, which are already among the subjects.
		image := store.Image{Descriptor: v1.Descriptor{MediaType: types.OCIManifestSchema1, Digest: subject}}
		return attachments.Find(ctx, c.writer, image, func(tag string) bool { return c.listed[tag] })
	})
	return slices.Concat(found...), err
}
