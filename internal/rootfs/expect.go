package rootfs

import (
	"path"
	"slices"
	"strings"
)

// contentFilter selects the files whose content a scan reads. Hashing every file would slow
// each run down, so a scan reads only those that look-ups are likely to ask about. Asking
// about any other file costs a second pass over its layer.
type contentFilter struct {
	names names
	sizes map[int64]bool
	// settings has patterns for the files whose bytes are kept, by the name of their folder.
	settings map[string][]string
}

func newContentFilter() *contentFilter {
	return &contentFilter{
		names: names{},
		sizes: map[int64]bool{},
		// These tell the dynamic loader where libraries are.
		settings: map[string][]string{"etc": {"ld.so.conf", "ld.so.cache", "ld-musl-*.path"}, "ld.so.conf.d": {"*.conf"}},
	}
}

// Expect announces paths that will be looked up, so that the scan reads those files on its
// first pass over each layer. It only saves time, and never changes a result.
func (b *Base) Expect(paths ...string) {
	for _, p := range paths {
		b.watched.add(components(p))
		b.wanted.names.add([]string{path.Base(p)})
	}
}

// ExpectCopies announces that [Base.Holds] will be asked about a file of this
// size, so that the scan hashes each such file, whatever it is called.
func (b *Base) ExpectCopies(size int64) { b.wanted.sizes[size] = true }

// ExpectSettings announces calls of [Base.ReadFile], so that the scan keeps the
// bytes of those files. The last name of a pattern may hold wildcards.
func (b *Base) ExpectSettings(patterns ...string) {
	for _, pattern := range patterns {
		b.Expect(path.Dir(pattern))
		folder, name := path.Base(path.Dir(pattern)), path.Base(pattern)
		if !slices.Contains(b.wanted.settings[folder], name) {
			b.wanted.settings[folder] = append(b.wanted.settings[folder], name)
		}
	}
}

// depth says how much a scan keeps of a file: only its tar header, also its digest and other
// facts about its content, or also its bytes.
type depth int8

const (
	headerOnly depth = iota
	withContent
	withBytes
)

// depthOf returns how much a scan should keep of a regular file, given its path in the tar and
// its size.
func (w *contentFilter) depthOf(name string, size int64) depth {
	dir, name := path.Split(name)
	for _, pattern := range w.settings[path.Base(dir)] {
		if matches, _ := path.Match(pattern, name); matches {
			return withBytes
		}
	}
	// An installer may link rtk to a file such as rtk-0.50.0.
	mayBeRTK := name == "rtk" || strings.HasPrefix(name, "rtk") && size <= maxELFSize
	if mayBeRTK || isAccountsName(name) || w.names.has(name) || w.sizes[size] {
		return withContent
	}
	return headerOnly
}
