package rootfs

import (
	"archive/tar"
	"errors"
	"hash/maphash"
	"math"
	"path"
	"slices"
)

// pathID is a hash of a path, which is stored in place of the path to save memory. The root's
// is 0.
type pathID uint64

// pathSeed is random, so that nobody can craft two paths with the same pathID.
var pathSeed = maphash.MakeSeed()

func (id pathID) child(name string) pathID {
	type step struct {
		parent pathID
		name   string
	}
	return pathID(maphash.Comparable(pathSeed, step{id, name}))
}

// position is a path that the unpacker has reached in a layer, together with its node in the
// index if it has one.
type position struct {
	name   string
	id     pathID
	hash   uint32 // unlike id, it is the same in every process
	depth  int
	parent *node // nil if the path is not watched, or is the root
	node   *node // nil if nothing is recorded there
}

// step returns the position of a child of a folder. If the index records the folder but leaves
// out that child, step adds a hash of the child's name to the folder's node.
func (u *unpacker) step(dir position, name string) position {
	nameHash := hashName(name)
	at := position{name: name, id: dir.id.child(name), hash: dir.hash*16777619 + nameHash, depth: dir.depth + 1}
	switch parent := dir.node; {
	case parent == nil || at.depth > maxDepth:
	case u.Watched.watches(name):
		at.parent, at.node = parent, parent.Children[name]
	case parent.Crowded || slices.Contains(parent.Others, shortHash(nameHash)):
	case len(parent.Others) == maxOthers:
		parent.Others, parent.Crowded = nil, true
	default:
		parent.Others = append(parent.Others, shortHash(nameHash))
		u.size += 2
	}
	return at
}

// These say why an entry cannot be unpacked.
var (
	errUnderFile    = errors.New("lies under a file")
	errUnderLoop    = errors.New("lies under a loop of links")
	errUnderNothing = errors.New("lies under a link that leads nowhere yet")
)

// resolve follows a folder's path through the symlinks that have been unpacked so far. If
// create is true, it adds the folders that the layer has no entries for. The result is valid
// until the next call. It is nil if the way is blocked, or leads through a symlink that the
// index does not record.
//
// It may return both a position and an error, because some runtimes create a link's missing
// target and others fail.
func (u *unpacker) resolve(rest []string, create bool) (_ *position, err error) {
	u.stack = append(u.stack[:0], position{node: u.Root})
	own := math.MaxInt // how many names at the end of rest come from the entry, and not from a link
	for links := 0; len(rest) > 0; {
		name := rest[0]
		if rest = rest[1:]; name == ".." {
			u.stack = u.stack[:max(1, len(u.stack)-1)]
			continue
		}
		at := u.step(u.stack[len(u.stack)-1], name)
		var e *Entry
		if at.node != nil {
			e = at.node.Entry
		}
		switch _, isLink := u.links[at.id]; {
		case isLink:
			for _, parent := range append(u.stack[1:], at) {
				u.miss([]string{parent.name})
			}
			return nil, nil
		case e != nil && e.Type == tar.TypeSymlink:
			if links++; links > maxLinks {
				return nil, errUnderLoop
			}
			target := components(e.Link)
			u.miss(target)
			u.detours += len(target) + len(rest)
			if path.IsAbs(e.Link) {
				u.stack = u.stack[:1]
			}
			own, rest = min(own, len(rest)), append(target, rest...)
			continue
		case e != nil && !e.IsDir():
			return nil, errUnderFile
		case !create:
		case e == nil && at.parent != nil:
			if len(rest) >= own {
				err = errUnderNothing
			} else if at.node != nil {
				err = errUnderFile // the path has a whiteout, which overlayfs stores as a file
			}
			at.node = u.put(at, impliedFolder())
		}
		u.stack = append(u.stack, at)
	}
	return &u.stack[len(u.stack)-1], err
}

// locate returns the position of a hard link's target, or the zero position if the target's
// folder cannot be resolved.
func (u *unpacker) locate(name string) position {
	parts := cleanComponents(name)
	if len(parts) == 0 {
		return position{}
	}
	dir, _ := u.resolve(parts[:len(parts)-1], false)
	if dir == nil {
		return position{}
	}
	return u.step(*dir, parts[len(parts)-1])
}

// maxSeen limits the number of paths in a seenNames, which then takes about 10 MiB.
const maxSeen = 250_000

// seenNames remembers a hash of the path of each tar entry in a layer, up to maxSeen of them,
// in order to detect duplicates. Each value has one bit for the relative spelling and one for
// the absolute spelling, because runtimes do not count "/a" as a repeat of "a".
type seenNames map[pathID]uint8

func idOf(parts []string) (id pathID) {
	for _, name := range parts {
		id = id.child(name)
	}
	return id
}

// add records the name of a tar entry, which is also given split into components. It reports
// whether an earlier entry had the same name.
func (s seenNames) add(name string, parts []string) bool {
	id, spelling := idOf(parts), uint8(1)
	if path.IsAbs(name) {
		spelling = 2
	}
	before := s[id]
	if len(s) < maxSeen {
		s[id] = before | spelling
	}
	return before&spelling != 0
}

// lacks reports whether a path has certainly not been added. Once the set is full, that is no
// longer known, and lacks returns false.
func (s seenNames) lacks(parts []string) bool { return len(s) < maxSeen && s[idOf(parts)] == 0 }
