package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/attachments"
)

// attachmentOutcome returns an Outcome that names an attachment by its tag or, if it has none, by its digest.
func (s *source) attachmentOutcome(a attachments.Attachment, imageTag string) Outcome {
	o := s.outcome(Attachment, a.Tag, a.Tag)
	o.Digest, o.BaseDigest, o.AttachedTo = a.Descriptor.Digest, a.Subject, imageTag
	if a.Tag == "" {
		o.Source.Digest, o.Target.Digest = o.Digest, o.Digest
	}
	return o
}

// copyAttachments copies the signatures and other attachments of an image that has just been copied.
func (d *destination) copyAttachments(ctx context.Context, t *transfer) {
	var hasTag func(string) bool
	if t.Images == nil && t.cutShort == nil {
		hasTag = func(tag string) bool { return t.names[tag] != "" }
	}
	attached, err := attachments.Find(ctx, t.store, t.image, hasTag)
	// Two indexes may share a platform's image. Its attachments are copied only by the first
	// task that finds them.
	attached = slices.DeleteFunc(attached, func(a attachments.Attachment) bool {
		_, taken := d.attached.LoadOrStore(fmt.Sprint(a.Subject, a.Descriptor.Digest, a.Tag), true)
		return taken
	})
	var missing []attachments.Attachment
	if err == nil {
		missing, err = attachments.Missing(ctx, d.writer, attached)
	}
	if t.dry && errors.Is(err, store.ErrDenied) && t.target.Unknown != nil {
		missing, err = attached, nil // some registries deny access to a repository that does not exist yet
	}
	if err != nil {
		o := t.source.outcome(Attachment, t.name, "")
		d.fail(ctx, o, fmt.Errorf("copy the signatures of %s: %w", o.Source, err))
		return
	}
	for _, a := range attached {
		if !slices.ContainsFunc(missing, func(m attachments.Attachment) bool { return m.Tag == a.Tag && m.ID() == a.ID() }) {
			o := t.attachmentOutcome(a, t.target.Name)
			o.Status = Unchanged
			d.reportChange(o)
		}
	}
	for _, batch := range attachments.Batches(missing) {
		status, err := d.attach(ctx, t.source, batch)
		for _, a := range batch {
			o := t.attachmentOutcome(a, t.target.Name)
			if o.Status = status; err != nil {
				d.fail(ctx, o, err)
			} else {
				d.reportChange(o)
			}
		}
	}
}

// attach writes a batch of attachments, and returns the status that they all share.
func (d *destination) attach(ctx context.Context, s *source, batch attachments.Batch) (status Status, err error) {
	var target container.Target
	first := batch[0]
	if first.Tag != "" {
		if target, err = d.job(s).LookUpName(ctx, first.Tag); err != nil {
			return Failed, err
		}
	}
	switch {
	case target.Before == nil:
		status = Created
	case s.NoClobber && target.Digest() != first.Descriptor.Digest:
		return Failed, fmt.Errorf("%s %w, with other signatures", first.Tag, container.ErrExists)
	default:
		status = Updated
	}
	if !s.dry {
		err = attachments.Write(ctx, d.writer, batch)
	}
	return status, err
}
