package layer

import (
	"archive/tar"
	"errors"
	"hash/maphash"
	"math"
	"path"
)

// pathID stands for a path in eight bytes. That of the root is 0.
type pathID uint64

// pathSeed is random, so that no layer can be made to collide.
var pathSeed = maphash.MakeSeed()

func (id pathID) child(name string) pathID {
	type step struct {
		parent pathID
		name   string
	}
	return pathID(maphash.Comparable(pathSeed, step{id, name}))
}

// place is a path that an unpacker has come to.
type place struct {
	name   string
	id     pathID
	depth  int
	parent *node // nil if the path is not watched, or is the root
	node   *node // nil if nothing is recorded there
}

func (u *unpacker) step(dir place, name string) place {
	at := place{name: name, id: dir.id.child(name), depth: dir.depth + 1}
	if dir.node != nil && at.depth <= maxDepth && u.names.watches(name) {
		at.parent, at.node = dir.node, dir.node.Children[name]
	}
	return at
}

// Why an entry cannot be unpacked.
var (
	errUnderFile    = errors.New("lies under a file")
	errUnderLoop    = errors.New("lies under a loop of links")
	errUnderNothing = errors.New("lies under a link that leads nowhere yet")
)

// resolve goes to a folder through the links unpacked so far. With create, it
// makes the folders that the layer leaves out. The place is valid until the next
// call, and is nil if the way is blocked, or leads through an unwatched link.
//
// An error may come with a place: some unpackers make a link's missing target.
func (u *unpacker) resolve(rest []string, create bool) (_ *place, err error) {
	u.stack = append(u.stack[:0], place{node: u.Root})
	own := math.MaxInt // how many of rest are the entry's own, and no link's target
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
				err = errUnderFile // to overlayfs, the whiteout there is one
			}
			at.node = u.put(at, impliedFolder())
		}
		if create && (at.depth >= maxDepth || u.listed[at.depth] != at.id) {
			u.trace.addUnlisted(at.id)
		}
		u.stack = append(u.stack, at)
	}
	return &u.stack[len(u.stack)-1], err
}

// locate finds the target of a hard link. The zero place means that it is not known.
func (u *unpacker) locate(name string) place {
	parts := cleanComponents(name)
	if len(parts) == 0 {
		return place{}
	}
	dir, _ := u.resolve(parts[:len(parts)-1], false)
	if dir == nil {
		return place{}
	}
	return u.step(*dir, parts[len(parts)-1])
}

// maxSeen bounds a seenNames, at about 10 MiB.
const maxSeen = 250_000

// seenNames holds a hash of each of a layer's first names, with a bit for each
// way in which it was spelt. Runtimes take /a and a for two names.
type seenNames map[pathID]uint8

func nameID(name string) pathID { return pathID(0).child(path.Clean("/" + name)) }

// add reports whether name was there already.
func (s seenNames) add(name string) bool {
	id, spelling := nameID(name), uint8(1)
	if path.IsAbs(name) {
		spelling = 2
	}
	before := s[id]
	if len(s) < maxSeen {
		s[id] = before | spelling
	}
	return before&spelling != 0
}

// lacks reports whether name was surely not added.
func (s seenNames) lacks(name string) bool { return len(s) < maxSeen && s[nameID(name)] == 0 }
