package rootfs

import (
	"path"
	"slices"
	"strings"
)

// usualNames are the file and folder names that every index records. They make up rtk's path,
// the paths that bases commonly link it to, and the paths needed to find shared libraries and
// to resolve a USER. Cached indexes rely on this list and on usualLibraries, so changing
// either needs a new indexFormat.
var usualNames = map[string]bool{
	"usr": true, "local": true, "bin": true, "sbin": true, "rtk": true,
	"share": true, "doc": true, "var": true, "usrlocal": true, "opt": true,
	"etc": true, "passwd": true, "group": true,
	"lib": true, "lib64": true, "aarch64-linux-gnu": true, "x86_64-linux-gnu": true,
}

var usualLibraries = []string{"ld", "libc", "libm", "libgcc_s", "libpthread", "libdl", "librt", "libutil"}

// names is a set of file names. Adding a shared library adds all its versions,
// because libz.so.1 is usually a link to a name such as libz.so.1.3.
type names map[string]bool

// libraryStem returns "libz" for "libz.so.1" or "libz-1.3.so", and "" for a name
// that is not a shared library's.
func libraryStem(name string) string {
	if !strings.Contains(name, ".so") {
		return ""
	}
	return name[:strings.IndexAny(name, ".-")]
}

// key returns the map key under which a names set stores a file name. For a shared library
// that is its stem and a slash, such as "libz/", which no real file name can equal.
func key(name string) string {
	if stem := libraryStem(name); stem != "" {
		return stem + "/"
	}
	return name
}

// has reports whether name was added, or is one of the usual libraries.
func (n names) has(name string) bool {
	return n[key(name)] || slices.Contains(usualLibraries, libraryStem(name))
}

// watches reports whether an index that is made for this set of names records files and
// folders with the given name.
func (n names) watches(name string) bool { return usualNames[name] || n.has(name) }

// watchesAll reports whether each of a path's components is watched.
func (n names) watchesAll(parts []string) bool {
	return !slices.ContainsFunc(parts, func(name string) bool { return !n.watches(name) })
}

// add adds each component of a path to the set.
func (n names) add(parts []string) {
	for _, name := range parts {
		if name != ".." && !n.watches(name) {
			n[strings.Clone(key(name))] = true
		}
	}
}

// components splits a path into its names. It keeps "..", which cannot be resolved until it is
// known whether the name before it is a symlink.
func components(p string) []string {
	return slices.DeleteFunc(strings.Split(p, "/"), func(s string) bool { return s == "" || s == "." })
}

// cleanComponents splits the name of a tar entry, in which runtimes resolve ".." lexically.
func cleanComponents(name string) []string { return components(path.Clean("/" + name)) }

// hashName is the FNV-1a hash of a name. Indexes store it, so it must not change.
func hashName(name string) uint32 {
	hash := uint32(2166136261)
	for i := range len(name) {
		hash = (hash ^ uint32(name[i])) * 16777619
	}
	return hash
}
