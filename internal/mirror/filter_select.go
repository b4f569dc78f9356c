package mirror

import "slices"

// Select returns the tags that pass the filter, including its limit on their number.
func (f Filter) Select(tags []string) []string {
	tags = slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return !f.matches(tag) })
	slices.SortFunc(tags, CompareTags)
	return f.newest(tags)
}
