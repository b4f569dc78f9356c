package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/image/twintag"
)

// ErrAttachment is why the tag of a signature is skipped.
var ErrAttachment = errors.New("a signature or other attachment, which does not describe a twin")

// ErrTwinNotCopied is why a twin of the source is skipped, where Rule.CopyTwins would copy it.
var ErrTwinNotCopied = fmt.Errorf("%w", errOwnTag)

var (
	errOwnTag = errors.New("already a twin")
	errNoTag  = errors.New("it has no tag to name a twin after")
)

// task is one selected tag.
type task struct {
	*source
	tag, twinTag string
	carried      bool // the source has the twin, which is copied as it is

	twin, base *transfer // from lookUp; base is nil unless it is copied
}

// selectTasks lists the sources, and reports the tags that their name rules out.
func (d *destination) selectTasks(ctx context.Context) []*task {
	var tasks []*task
	each(ctx, d.run, d.sources, func(s *source) {
		names, err := s.store.Names(ctx)
		if err != nil {
			d.fail(ctx, s.outcome(Repository, "", ""), err)
			return
		}
		s.listing, s.names = names, make(map[string]string, len(names))
	})

	owners := map[string]*source{}
	for _, s := range d.sources {
		if s.names == nil {
			continue
		}
		tags, refused := s.choose(d.RTK.Version())
		before := len(tasks)
		for _, tag := range tags {
			twinTag, err := container.TwinTag(tag, d.RTK.Version())
			switch owner := owners[tag]; {
			case err != nil:
				refused = append(refused, refusal{s.names[tag], Skipped, err})
			case owner == nil:
				owners[tag] = s
				if d.Shard.owns(s.Source, tag) {
					tasks = append(tasks, &task{source: s, tag: tag, twinTag: twinTag, carried: s.carries(twinTag)})
				}
			case !owner.writesSameAs(s):
				refused = append(refused, refusal{tag, Failed, fmt.Errorf("an earlier entry, for %s, already writes %s there; exclude the tag from one of them, or give each its own destination", owner.Source, twinTag)})
			}
		}
		refused = slices.DeleteFunc(refused, func(r refusal) bool { return !d.Shard.owns(s.Source, r.name) })

		d.reporting.Lock()
		d.Selected(s.index, len(tasks)-before+len(refused))
		d.reporting.Unlock()
		for _, r := range refused {
			o := s.outcome(Twin, r.name, "")
			o.Status, o.Reason = r.status, r.reason
			d.report(o)
		}
	}
	return tasks
}

// refusal is a name that gets no twin.
type refusal struct {
	name   string
	status Status
	reason error
}

// choose fills s.names, and applies the filter. Signatures and twins take none
// of the places among the latest.
func (s *source) choose(version string) (tags []string, refused []refusal) {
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
		base, isTwin := baseOf(tag, version)
		switch {
		case ambiguous[tag] && s.Filter.matches(tag):
			refused = append(refused, refusal{name, Failed, fmt.Errorf("several images there have the tag %s; copy each with `rtk-inject add`", tag)})
		case tag == twintag.Of(base, version) && s.carries(tag):
			if s.Filter.matches(base) {
				chosen[base] = true
			}
		case !s.Filter.matches(tag):
		case oci.IsAttachmentTag(tag):
			refused = append(refused, refusal{name, Skipped, ErrAttachment})
		case isTwin && !s.inPlace && !s.CopyTwins:
			refused = append(refused, refusal{name, Skipped, ErrTwinNotCopied})
		case isTwin:
			refused = append(refused, refusal{name, Skipped, errOwnTag})
		default:
			chosen[tag] = true
		}
	}
	slices.SortFunc(refused, func(a, b refusal) int { return CompareTags(a.name, b.name) })
	return s.Filter.newest(slices.SortedFunc(maps.Keys(chosen), CompareTags)), refused
}

// baseOf returns the tag that a twin's tag was made from.
func baseOf(tag, version string) (base string, isTwin bool) {
	base, version = twintag.Split(tag, version)
	return base, version != ""
}

func (s *source) carries(twinTag string) bool {
	return s.CopyTwins && !s.inPlace && s.names[twinTag] != ""
}

// writesSameAs reports whether two rules that select one tag agree about it.
func (s *source) writesSameAs(other *source) bool {
	return s.place == other.place && s.injector == other.injector && s.CopyBase == other.CopyBase && s.CopyTwins == other.CopyTwins
}
