package layer

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
)

// usualNames cover rtk's path, the places that bases link it to, and what a
// dynamic rtk and a USER need. Changing them needs a new scanFormat.
var usualNames = map[string]bool{
	"usr": true, "local": true, "bin": true, "sbin": true, "rtk": true,
	"share": true, "doc": true, "var": true, "usrlocal": true, "opt": true,
	"etc": true, "passwd": true, "group": true,
	"lib": true, "lib64": true, "aarch64-linux-gnu": true, "x86_64-linux-gnu": true,
}

var usualLibraries = []string{"ld", "libc", "libm", "libgcc_s", "libpthread", "libdl", "librt", "libutil"}

// names are the file names that a scan watches besides the usual ones.
//
// Listing every path would make memory grow with the image. So a scan records a
// path only if it watches each component. A link to any other name costs one
// more read of the layer, with that name watched too.
type names map[string]bool

func (n names) watches(name string) bool {
	if usualNames[name] || n[name] {
		return true
	}
	end := strings.IndexAny(name, ".-")
	return end > 0 && strings.Contains(name, ".so") && slices.Contains(usualLibraries, name[:end])
}

// covers reports whether a scan that watches n records the path of these components.
func (n names) covers(parts []string) bool {
	return !slices.ContainsFunc(parts, func(name string) bool { return !n.watches(name) })
}

// add reports whether any of parts was new.
func (n names) add(parts []string) (grew bool) {
	for _, name := range parts {
		if name != ".." && !n.watches(name) {
			n[name], grew = true, true
		}
	}
	return grew
}

// watchlist is a set of names that no longer changes, and its part of a cache key.
type watchlist struct {
	names
	key string
}

func (n names) freeze() *watchlist {
	list := &watchlist{names: maps.Clone(n)}
	if len(n) > 0 {
		list.key = "/" + digest.FromString(strings.Join(slices.Sorted(maps.Keys(n)), "/")).Encoded()
	}
	return list
}

// components splits a path, and keeps "..", which means something after a link.
func components(p string) []string {
	return slices.DeleteFunc(strings.Split(p, "/"), func(s string) bool { return s == "" || s == "." })
}

// cleanComponents splits a name out of a tar, in which ".." is only text.
func cleanComponents(name string) []string { return components(path.Clean("/" + name)) }
