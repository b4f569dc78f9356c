package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/scancache"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// ErrAttachment is the reason for skipping a tag that holds a signature or a similar attachment.
var ErrAttachment = errors.New("a signature or other attachment, which does not describe a twin")

var (
	errAlreadyTwin = errors.New("already a twin")
	errNoTag       = errors.New("it has no tag to name a twin after")
)

// task is the work for one selected tag of a source: to give it a twin in the destination, and
// perhaps to copy its base.
type task struct {
	*source
	tag, twinTag string
	copied       bool // the source has the twin already, so it is copied and not made
	withBase     bool // the base is copied too

	twin, base *transfer // set by lookUp
}

// hadTwin reports whether the twin's tag existed before this run.
func (t *task) hadTwin() bool { return t.twin != nil && t.twin.target.Before != nil }

// hasTwin reports whether the twin is current now or, in a run that writes nothing, would be.
func (t *task) hasTwin() bool { return t.twin != nil && t.twin.succeeded }

// selectTasks lists the sources' tags, and returns a task for each that passes the
// filters. A tag that cannot get a twin, such as a signature or one whose destination
// is taken, is reported as skipped or failed.
func (d *destination) selectTasks(ctx context.Context) (tasks []*task) {
	forEach(ctx, d.run, d.sources, func(s *source) {
		names, err := s.list(ctx)
		if errors.Is(err, store.ErrIncomplete) {
			s.cutShort, err = err, d.acceptPartialListing(ctx, s, err)
		}
		if err != nil {
			d.fail(ctx, s.outcome(Repository, "", ""), err)
			return
		}
		names = d.withoutOurData(s.Source, names)
		s.listing, s.names = names, make(map[string]string, len(names))
	})

	claims := claims{}
	for _, s := range d.sources {
		if s.names == nil {
			continue
		}
		selected, refused := d.tasks(s, claims)
		selected = slices.DeleteFunc(selected, func(t *task) bool { return !d.Shard.owns(s.Source, t.tag) })
		refused = slices.DeleteFunc(refused, func(r refusal) bool { return !d.Shard.owns(s.Source, r.name) })
		tasks = append(tasks, selected...)

		d.reporting.Lock()
		d.Selected(s.index, len(selected)+len(refused))
		d.reporting.Unlock()
		for _, r := range refused {
			o := s.outcome(Twin, r.name, "")
			o.Status, o.Reason = r.status, r.reason
			d.report(o)
		}
	}
	return tasks
}

// acceptPartialListing handles a list of tags that the source's registry may have cut short.
// It returns an error if --latest is given, which must rank all tags. Otherwise it only warns,
// and the listed tags are mirrored.
func (d *destination) acceptPartialListing(ctx context.Context, s *source, err error) error {
	const advice = "name the images in a list, and pass that to --images"
	if s.Filter.latest > 0 {
		return text.WithLines(fmt.Errorf("cannot tell which tags are the newest: %w", err), advice)
	}
	d.warn(ctx, fmt.Errorf("%w; for any tags beyond those, %s", err, advice))
	return nil
}

// tasks returns a task for each chosen tag of a source, unless an earlier rule has claimed its twin's tag.
func (d *destination) tasks(s *source, claims claims) (tasks []*task, refused []refusal) {
	tags, refused := s.choose()
	for _, tag := range tags {
		twinTag, err := s.twinTag(tag)
		if err != nil {
			refused = append(refused, refusal{s.names[tag], Skipped, err})
			continue
		}
		if d.pool.HoldsScans(s.Destination, twinTag) || s.copiesBase(tag) && d.pool.HoldsScans(s.Destination, tag) {
			refused = append(refused, refusal{tag, Failed, scancache.ErrTagTaken})
			continue
		}
		t := &task{source: s, tag: tag, twinTag: twinTag, copied: s.copiesTwin(s.suffixed(tag, s.RTKVersion))}
		if isNew, err := claims.add(t); err != nil {
			refused = append(refused, refusal{tag, Failed, err})
		} else if isNew {
			tasks = append(tasks, t)
		}
	}
	return tasks, refused
}

// claims maps each tag of a destination to the task that writes it.
type claims map[string]*task

// add claims the tags that a task writes. It returns false if an earlier task does
// the very same work, and an error if one writes something else to those tags.
func (c claims) add(t *task) (isNew bool, err error) {
	name, other := t.twinTag, c[t.twinTag]
	if other != nil && other.twinTag == name && other.writesSameAs(t) {
		return false, nil
	}
	if copier := c[t.tag]; other == nil && t.copiesBase(t.tag) && copier != nil {
		if copier.SameTag || !copier.readsSameAs(t) {
			name, other = t.tag, copier
		}
	}
	if other != nil {
		return false, fmt.Errorf("an earlier entry, for %s, already writes %s there; "+
			"exclude the tag from one of them, or give each its own destination", other.Source, name)
	}
	c[t.twinTag] = t
	if t.copiesBase(t.tag) && c[t.tag] == nil {
		c[t.tag], t.withBase = t, true
	}
	return true, nil
}

func (t *task) readsSameAs(other *task) bool {
	return t.storeID == other.storeID && t.Images[t.tag] == other.Images[other.tag]
}

// writesSameAs reports whether two rules that select one tag agree about it.
func (t *task) writesSameAs(other *task) bool {
	sameCopies := t.CopyBase == other.CopyBase && t.CopyTwins == other.CopyTwins && t.CopySignatures == other.CopySignatures
	return t.readsSameAs(other) && t.injector == other.injector && t.dry == other.dry && sameCopies
}

// refusal is a name in the source that gets no twin, with the reason.
type refusal struct {
	name   string
	status Status
	reason error
}

// choose fills in s.names, and returns the tags that the filter selects and those that can get
// no twin. Signatures and twins are set aside first, so that they do not count toward
// --latest.
func (s *source) choose() (tags []string, refused []refusal) {
	ambiguous := map[string]bool{}
	for _, name := range s.listing {
		_, tag := oci.SplitName(name)
		if _, err := v1.NewHash(name); err == nil || !oci.ValidTag(tag) {
			refused = append(refused, refusal{name, Skipped, errNoTag})
			continue
		}
		ambiguous[tag], s.names[tag] = s.names[tag] != "", name
	}

	chosen := map[string]bool{}
	for tag, name := range s.names {
		base, _ := s.baseOf(tag)
		switch {
		case ambiguous[tag] && s.Filter.matches(tag):
			err := fmt.Errorf("several images there have the tag %s; copy each with `rtk-inject add`", tag)
			refused = append(refused, refusal{name, Failed, err})
		case tag == s.suffixed(base, s.RTKVersion) && s.copiesTwin(tag):
			if s.Filter.matches(base) {
				chosen[base] = true
			}
		case !s.Filter.matches(tag):
		case oci.IsAttachmentTag(tag) && s.CopySignatures: // it is copied together with its image
		case oci.IsAttachmentTag(tag):
			refused = append(refused, refusal{name, Skipped, ErrAttachment})
		case s.hasTwinSuffix(tag) && !s.inPlace && !s.CopyTwins:
			refused = append(refused, refusal{name, Skipped, fmt.Errorf("%w; --copy-twins copies such tags", errAlreadyTwin)})
		case s.hasTwinSuffix(tag):
			refused = append(refused, refusal{name, Skipped, errAlreadyTwin})
		default:
			chosen[tag] = true
		}
	}
	slices.SortFunc(refused, func(a, b refusal) int { return CompareTags(a.name, b.name) })
	return s.Filter.newest(slices.SortedFunc(maps.Keys(chosen), CompareTags)), refused
}
