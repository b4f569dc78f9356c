package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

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
			d.changed(o)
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

// pruneAttachments removes what is attached to the manifests that went with the
// orphans, but for those that something still needs.
func (p *pruner) pruneAttachments(ctx context.Context) (err error) {
	// A layout keeps what another job has tagged, and a registry what it would not delete.
	kept := p.spared
	if p.writer.Ref().Kind != store.Registry && !p.dry {
		if kept, err = p.writer.Names(ctx); err != nil {
			return err
		}
	}
	p.usage.orphans = nil
	if err := p.usage.look(ctx, kept); err != nil {
		return err
	}
	var subjects []v1.Hash
	for digest := range p.gone {
		if p.usage.userOf(digest) == "" {
			subjects = append(subjects, digest)
		}
	}
	if len(subjects) == 0 {
		return nil
	}
	p.committing(ctx, p.writer, func() {
		var removed []attachments.Attachment
		if p.dry {
			removed, err = p.attachedTo(ctx, subjects)
		} else {
			removed, err = attachments.Delete(ctx, p.writer, subjects...)
		}
		for _, a := range removed {
			o := p.from.attachmentOutcome(a)
			o.Status, o.Planned = Pruned, p.dry
			p.changed(o)
		}
	})
	return err
}

// attachedTo returns what attachments.Delete would remove.
func (p *pruner) attachedTo(ctx context.Context, subjects []v1.Hash) (attached []attachments.Attachment, _ error) {
	err := all(ctx, p.run, subjects, func(ctx context.Context, subject v1.Hash) error {
		// As an image it has no entries, which are subjects of their own.
		image := store.Image{Descriptor: v1.Descriptor{MediaType: types.OCIManifestSchema1, Digest: subject}}
		found, err := attachments.Find(ctx, p.writer, image, nil)
		p.mu.Lock()
		defer p.mu.Unlock()
		attached = append(attached, found...)
		return err
	})
	return attached, err
}
