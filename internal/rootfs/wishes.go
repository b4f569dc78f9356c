package rootfs

import (
	"path"
	"slices"
	"strings"
)

// wishes say which files a scan reads. Hashing all of them would slow every run
// down, so a scan reads those that look-ups are likely to ask about. Any other
// file costs a second pass over its layer.
type wishes struct {
	names names
	sizes map[int64]bool
	// settings has patterns for the files whose bytes are kept, by the name of their folder.
	settings map[string][]string
}

func newWishes() *wishes {
	return &wishes{
		names: names{},
		sizes: map[int64]bool{},
		// These tell the dynamic loader where libraries are.
		settings: map[string][]string{"etc": {"ld.so.conf", "ld.so.cache", "ld-musl-*.path"}, "ld.so.conf.d": {"*.conf"}},
	}
}

// Expect names paths that will be looked up, so that the scan reads the files
// there on its first pass. It changes no answer.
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

// depth says how much a scan keeps of a file. Each value includes the one before.
type depth int8

const (
	headerOnly depth = iota
	withContent
	withBytes
)

// depthOf returns how much to keep of the regular file that a tar calls name.
func (w *wishes) depthOf(name string, size int64) depth {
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
