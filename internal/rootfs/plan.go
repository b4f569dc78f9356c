package rootfs

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/twin"
	"github.com/rtk-inject/rtk-inject/verify"
)

// Plan describes a layer that has not been built yet. It says at which real path each item
// will be written, given the symlinks of one base image.
type Plan struct {
	// Files are the items other than folders, sorted by real path.
	Files []Placed

	dirs     folders
	resolved map[string]folder
}

// Placed is an Item together with the real path and the owner that it gets in one base image.
type Placed struct {
	Item
	RealPath string // where Path leads after the base's symlinks
	UID, GID int
	// Replaces is the base's file or link at RealPath, which the item overwrites. It is nil if
	// there is none, if it equals the item, or if the item is an edited version of it.
	Replaces *Entry
}

// Has reports whether the plan's layer has e at realPath. Times are not compared.
func (p *Plan) Has(realPath string, e *Entry) bool {
	if h := p.dirs[realPath]; h != nil {
		sameAccess := e.Mode == h.Mode && e.UID == h.Uid && e.GID == h.Gid
		return e.IsDir() && sameAccess && len(e.Xattrs)+len(h.PAXRecords) == 0
	}
	i, found := slices.BinarySearchFunc(p.Files, realPath, func(f Placed, p string) int { return strings.Compare(f.RealPath, p) })
	return found && p.Files[i].matches(e)
}

// IsUnder reports whether the clean path p is dir, or lies in it.
func IsUnder(p, dir string) bool {
	return strings.HasPrefix(p+"/", strings.TrimSuffix(path.Clean("/"+dir), "/")+"/")
}

// RealPath returns where the item at itemPath lands, after the base's symlinks.
func (p *Plan) RealPath(itemPath string) string {
	if i := slices.IndexFunc(p.Files, func(f Placed) bool { return f.Path == itemPath }); i >= 0 {
		return p.Files[i].RealPath
	}
	if dir, ok := p.resolved[itemPath]; ok {
		return dir.realPath
	}
	// The item was merged with an identical one whose path leads to the same place, so only its
	// folder is recorded.
	return path.Join(p.resolved[path.Dir(itemPath)].realPath, path.Base(itemPath))
}

// Plan works out the real path of each item in the base, for a layer that goes on top of
// rtk's. The error is ErrBadPath if a file would replace a folder, or a folder a file. No item
// may replace another item, or a file of rtk's layer. If the rtk argument is nil, that layer
// is assumed to have no licence files.
func (b *Base) Plan(ctx context.Context, rtk *verify.Binary, items []Item) (*Plan, error) {
	p := &planner{base: b, dirs: folders{}, resolved: map[string]folder{}, files: map[string]Placed{}, unannounced: items}
	for _, item := range items {
		if err := p.add(ctx, item); err != nil {
			return nil, err
		}
	}
	for _, item := range items {
		if dir := p.resolved[item.Path]; dir.isNew {
			p.dirs[dir.realPath].Mode &^= item.Withheld
		}
	}
	for _, realPath := range slices.Concat(slices.Collect(maps.Keys(p.dirs)), slices.Collect(maps.Keys(p.files))) {
		if err := CheckName(realPath); err != nil {
			return nil, err
		}
	}
	reserved, err := b.rtkLayerPaths(ctx, rtk)
	if err != nil {
		return nil, err
	}
	plan := &Plan{dirs: p.dirs, resolved: p.resolved}
	for _, realPath := range slices.Sorted(maps.Keys(p.files)) {
		plan.Files = append(plan.Files, p.files[realPath])
	}
	return plan, p.checkConflicts(ctx, plan, reserved)
}

// PlanRTK returns the plan of rtk's own layer, without its licence files. Pass it to
// [Base.With] to preview the patched filesystem. To make the layer itself, call [Base.Build].
func (b *Base) PlanRTK(ctx context.Context, rtk Item) (*Plan, error) {
	plan := &Plan{dirs: folders{}}
	dir, err := plan.dirs.prepare(ctx, b, path.Dir(RTKPath))
	if err != nil {
		return nil, err
	}
	placed := Placed{Item: rtk, RealPath: path.Join(dir, path.Base(RTKPath))}
	old, err := b.replaceable(ctx, placed.RealPath)
	if err == nil {
		placed, err = b.placeOver(ctx, placed, old)
	}
	plan.Files = []Placed{placed}
	return plan, err
}

// rtkLayerPaths returns the real paths of the files in rtk's own layer.
func (b *Base) rtkLayerPaths(ctx context.Context, rtk *verify.Binary) ([]string, error) {
	paths := []string{RTKPath}
	if rtk != nil {
		for name := range rtk.Licences() {
			paths = append(paths, path.Join(twin.LicenceDir, name))
		}
	}
	for i, p := range paths {
		dir, err := folders{}.prepare(ctx, b, path.Dir(p))
		if err != nil {
			return nil, err
		}
		paths[i] = path.Join(dir, path.Base(p))
	}
	return paths, nil
}

// planner holds the state of one call of Plan.
type planner struct {
	base     *Base
	dirs     folders
	resolved map[string]folder // by the path that items use
	files    map[string]Placed // by real path

	unannounced []Item // the items that the base has not been told to expect
}

// folder is the result of resolving, in the base, a folder that some items go into.
type folder struct {
	realPath string
	isNew    bool // the base lacks it, and so has nothing in it either
}

func (p *planner) add(ctx context.Context, item Item) error {
	switch {
	case !path.IsAbs(item.Path) || item.Path != path.Clean(item.Path):
		return fmt.Errorf("cannot place %s: the path is not absolute and clean", item.Path)
	case strings.Contains(item.Path, "/"+whiteoutPrefix):
		return fmt.Errorf("cannot place %s: in a layer, a name that starts with %s deletes a file", item.Path, whiteoutPrefix)
	case item.Type == tar.TypeDir:
		dir, err := p.folder(ctx, item.Path)
		if err == nil && !dir.isNew {
			p.expectAll()
		}
		return err
	}
	placed, err := p.file(ctx, item)
	if err != nil {
		return err
	}
	if other, taken := p.files[placed.RealPath]; taken && !other.matches(placed.entry()) {
		return fmt.Errorf("cannot place %s: two different files were given for that path", placed.RealPath)
	}
	p.files[placed.RealPath] = placed
	return nil
}

// expectAll announces the paths of all items to the base at once. When a copied tree is merged
// into an existing folder, each of its files is looked up, and every unannounced name would
// cause the indexes to be rebuilt.
func (p *planner) expectAll() {
	for _, item := range p.unannounced {
		p.base.Expect(item.Path)
	}
	p.unannounced = nil
}

// folder resolves a folder's path in the base, and adds the folder entries that the layer
// needs in order to hold a file there.
func (p *planner) folder(ctx context.Context, dir string) (folder, error) {
	f, known := p.resolved[dir]
	switch parent := p.resolved[path.Dir(dir)]; {
	case known:
	case dir == "/":
		f.realPath = dir
	case parent.isNew:
		f = folder{path.Join(parent.realPath, path.Base(dir)), true}
	default:
		realPath, err := p.dirs.prepare(ctx, p.base, dir)
		if err != nil {
			return f, err
		}
		e, err := p.base.lookUp(ctx, realPath)
		if err != nil {
			return f, err
		}
		f = folder{realPath, e == nil}
	}
	if f.isNew {
		p.dirs[f.realPath] = folderHeader(f.realPath, nil)
	}
	p.resolved[dir] = f
	return f, nil
}

// file resolves the folder of a file or symlink, and notes what the item replaces there.
func (p *planner) file(ctx context.Context, item Item) (Placed, error) {
	if item.Extends {
		realPath, old, err := p.base.Stat(ctx, item.Path)
		if err != nil {
			return Placed{}, err
		}
		item.Mode = old.Mode & 0o777
		_, err = p.folder(ctx, path.Dir(realPath))
		return Placed{Item: item, RealPath: realPath, UID: old.UID, GID: old.GID}, err
	}
	dir, err := p.folder(ctx, path.Dir(item.Path))
	placed := Placed{Item: item, RealPath: path.Join(dir.realPath, path.Base(item.Path))}
	if err != nil || dir.isNew {
		return placed, err
	}
	old, err := p.base.lookUp(ctx, placed.RealPath)
	if err != nil {
		return placed, err
	}
	return p.base.placeOver(ctx, placed, old)
}

// placeOver compares an item with the entry that the base has at the same real path. If they
// differ, it returns the item with that entry in its Replaces field.
func (b *Base) placeOver(ctx context.Context, placed Placed, old *Entry) (_ Placed, err error) {
	if old == nil {
		return placed, nil
	}
	known := *old
	if known.Digest = placed.Digest; !placed.matches(&known) {
		placed.Replaces = old
	} else if old.Type == tar.TypeReg {
		var same bool
		if same, err = b.Holds(ctx, placed.RealPath, placed.Item); !same {
			placed.Replaces = old
		}
	}
	return placed, err
}

func (p Placed) entry() *Entry {
	return &Entry{Type: p.Type, Link: p.Link, Mode: p.Mode, UID: p.UID, GID: p.GID, Size: p.Size, Content: Content{Digest: p.Digest}}
}

// matches reports whether an existing entry has the same content, mode and owner as the item,
// so that overwriting it would change only its time.
func (p Placed) matches(e *Entry) bool {
	if p.Type == tar.TypeSymlink {
		return e.Type == p.Type && e.Link == p.Link
	}
	sameAccess := e.Mode == p.Mode && e.UID == p.UID && e.GID == p.GID
	return e.Type == p.Type && e.Digest == p.Digest && sameAccess && len(e.Xattrs) == 0
}

// checkConflicts refuses a file at one of the reserved paths, and a file that would
// replace a folder or a link to one. That includes the folders that the plan makes.
func (p *planner) checkConflicts(ctx context.Context, plan *Plan, reserved []string) error {
	needed := map[string]bool{}
	for _, realPath := range slices.Concat(reserved, slices.Collect(maps.Keys(p.files))) {
		for dir := path.Dir(realPath); dir != "/" && !needed[dir]; dir = path.Dir(dir) {
			needed[dir] = true
		}
	}
	for dir := range p.dirs {
		needed[dir] = true
	}
	for _, realPath := range reserved {
		if _, taken := p.files[realPath]; taken || p.dirs[realPath] != nil {
			return fmt.Errorf("cannot place %s: rtk's own layer has a file there", realPath)
		}
	}
	for _, f := range plan.Files {
		isFolder := needed[f.RealPath]
		if f.Replaces != nil {
			steps, err := p.base.Walk(ctx, f.RealPath)
			if err != nil && !errors.Is(err, ErrBadPath) { // a broken link leads to no folder
				return err
			} else if err == nil {
				end := steps[len(steps)-1]
				isFolder = isFolder || needed[end.Path] || end.Entry != nil && end.Entry.IsDir()
			}
		}
		if isFolder {
			return fmt.Errorf("%w %s: it is a folder, which a file would replace; name a path inside it", ErrBadPath, f.Path)
		}
	}
	return nil
}
