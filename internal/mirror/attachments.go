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

// attachmentOutcome names a by its tag or, as a referrer has none, by its digest.
func (s *source) attachmentOutcome(a attachments.Attachment) Outcome {
	o := s.outcome(Attachment, a.Tag, a.Tag)
	o.Digest, o.BaseDigest = a.Descriptor.Digest, a.Subject
	if a.Tag == "" {
		o.Source.Digest, o.Target.Digest = o.Digest, o.Digest
	}
	return o
}

// copyAttachments copies all that refers to an image which t has copied.
func (d *destination) copyAttachments(ctx context.Context, t *transfer) {
	var hasTag func(string) bool
	if t.Images == nil {
		hasTag = func(tag string) bool { return t.names[tag] != "" }
	}
	attached, err := attachments.Find(ctx, t.store, t.image, hasTag)
	// Indexes may share an image, and so its attachments.
	attached = slices.DeleteFunc(attached, func(a attachments.Attachment) bool {
		_, taken := d.attached.LoadOrStore(fmt.Sprint(a.Subject, a.Descriptor.Digest, a.Tag), true)
		return taken
	})
	var missing []attachments.Attachment
	if err == nil {
		missing, err = attachments.Missing(ctx, d.writer, attached)
	}
	if t.dry && errors.Is(err, store.ErrDenied) && t.target.Unknown != nil {
		missing, err = attached, nil // the repository may not be there yet
	}
	if err != nil {
		o := t.source.outcome(Attachment, t.name, "")
		d.fail(ctx, o, fmt.Errorf("copy the signatures of %s: %w", o.Source, err))
		return
	}
	for _, a := range attached {
		o := t.attachmentOutcome(a)
		o.Status, err = Unchanged, nil
		if slices.ContainsFunc(missing, func(m attachments.Attachment) bool { return m.Tag == a.Tag && m.ID() == a.ID() }) {
			o.Status, err = d.attach(ctx, t.source, a)
		}
		if err != nil {
			d.fail(ctx, o, err)
		} else {
			d.reportChange(o)
		}
	}
}

func (d *destination) attach(ctx context.Context, s *source, a attachments.Attachment) (status Status, err error) {
	var target container.Target
	if a.Tag != "" {
		if target, err = d.job(s).LookUpName(ctx, a.Tag); err != nil {
			return Failed, err
		}
	}
	switch {
	case target.Before == nil:
		status = Created
	case s.NoClobber:
		return Failed, fmt.Errorf("%s %w, with other signatures", a.Tag, container.ErrExists)
	default:
		status = Updated
	}
	if !s.dry {
		_, err = attachments.Copy(ctx, d.writer, []attachments.Attachment{a})
	}
	return status, err
}
