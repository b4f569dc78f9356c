package store

import (
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// listing is the entries of a layout or archive, with the means to look one up.
type listing struct {
	entries  []*entry
	byKey    map[string][]*entry
	byDigest map[v1.Hash][]*entry
	dropped  map[*entry]bool
	changed  bool
}

func newListing(entries []entry) *listing {
	l := &listing{byKey: map[string][]*entry{}, byDigest: map[v1.Hash][]*entry{}, dropped: map[*entry]bool{}}
	for i := range entries {
		l.append(&entries[i])
	}
	return l
}

func (l *listing) append(e *entry) {
	key := e.key()
	l.entries, l.byKey[key] = append(l.entries, e), append(l.byKey[key], e)
	l.byDigest[e.desc.Digest] = append(l.byDigest[e.desc.Digest], e)
}

// find returns the entries of a name. The empty name is that of a lone unnamed image.
func (l *listing) find(name string) []*entry {
	if digest, err := v1.NewHash(name); err == nil {
		return l.byDigest[digest][:min(1, len(l.byDigest[digest]))]
	} else if name == "" && len(l.entries) == 1 && l.entries[0].name == "" {
		return l.entries
	}
	return l.byKey[canonicalName(name)]
}

// put adds e, in place of whatever has its name.
func (l *listing) put(e entry) {
	l.drop(l.byKey[e.key()]...)
	e.isNew = true
	l.append(&e)
	l.changed = true
}

func (l *listing) drop(entries ...*entry) {
	for _, e := range entries {
		l.byKey[e.key()] = slices.DeleteFunc(slices.Clone(l.byKey[e.key()]), func(other *entry) bool { return other == e })
		l.dropped[e], l.changed = true, true
	}
}

// dropSpare drops an unnamed entry, unless it was put just now.
func (l *listing) dropSpare(key string) {
	if old := l.byKey[key]; len(old) > 0 && !old[0].isNew {
		l.drop(old...)
	}
}

func (l *listing) remaining() (entries []entry) {
	for _, e := range l.entries {
		if !l.dropped[e] {
			entries = append(entries, *e)
		}
	}
	return entries
}
