package extras

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"
	"github.com/spdx/tools-golang/spdx/v2/common"
	spdx "github.com/spdx/tools-golang/spdx/v2/v2_3"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
)

// maxSBOMSize limits the SBOM that is read from an earlier twin.
const maxSBOMSize = 256 << 20

// carried holds the executables that a Set takes over from an earlier twin when rtk is
// upgraded. The original files and the tools file are not available then, so all that is known
// about them comes from that twin's layer.
type carried struct {
	tools, hook []rootfs.Item
	hasCopies   bool          // the Set's copies are the earlier twin's too
	sbom        spdx.Document // the earlier twin's; empty if it had none
}

// Carrying returns the extras for a twin that replaces an earlier twin of the same base. If
// the earlier one has a kind of extra that the Set lacks (the hook, tools or copied files),
// the result keeps it. For an SBOM, see [Set.WithSBOM].
//
// The arguments give the earlier twin's layer of extras, the destinations that its label
// lists, the base's files, and the new twin's environment.
func (s *Set) Carrying(
	ctx context.Context, open oci.Opener, top v1.Descriptor, destinations []string, base *rootfs.Base, env []string,
) (*Set, error) {
	base.Expect(destinations...)
	items, err := readLayer(ctx, open, top)
	if err == nil {
		items, err = withAskedPaths(ctx, items, destinations, base)
	}
	if err != nil {
		return nil, err
	}
	earlier, err := sortByKind(items, destinations)
	if err != nil {
		return nil, err
	}

	up := *s
	up.carried.sbom = earlier.sbom
	if !slices.ContainsFunc(s.tools, func(t tool) bool { return t.Name != hookName }) {
		up.carried.tools = earlier.tools
	}
	if len(s.agents) == 0 {
		up.carried.hook, up.agents = earlier.hook, earlier.agents
	}
	if len(s.copies) == 0 {
		up.copies = append(earlier.copies, up.copiedSettings(ctx, earlier, base, env)...)
	}
	// Drop a carried tool or copy if the new options put a file of another kind at its path.
	given := s.Destinations()
	up.carried.tools = slices.DeleteFunc(up.carried.tools, func(item rootfs.Item) bool { return slices.Contains(given, item.Path) })
	if len(s.copies) == 0 {
		up.copies = slices.DeleteFunc(up.copies, func(c Copy) bool { return path.Dir(c.Dest) == binDir && slices.Contains(given, c.Dest) })
		up.carried.hasCopies = len(up.copies) > 0
	}
	return &up, nil
}

// CarriesFiles reports whether the Set has taken over any file from an earlier twin.
// The SBOM does not count, because it is written anew.
func (s *Set) CarriesFiles() bool { return s.carried.hasCopies || len(s.carried.executables()) > 0 }

// WithSBOM returns the same extras, plus an SBOM.
func (s *Set) WithSBOM() *Set {
	other := *s
	other.withSBOM = true
	return &other
}

var binDir = path.Dir(rootfs.RTKPath)

// readLayer returns the entries of a layer of extras, with their content in a temporary file.
func readLayer(ctx context.Context, open oci.Opener, desc v1.Descriptor) (items []rootfs.Item, err error) {
	var content oci.Spooled
	var offset int64
	content, err = oci.FillSpool(func(w io.Writer) error {
		return oci.ReadEntries(ctx, open, desc, func(h *tar.Header, r io.Reader) error {
			item := rootfs.Item{Path: path.Clean("/" + h.Name), Type: h.Typeflag}
			switch h.Typeflag {
			case tar.TypeDir:
				item.Withheld = widestMode &^ h.Mode
			case tar.TypeSymlink:
				item.Link = h.Linkname
			case tar.TypeReg:
				sum, start := digest.SHA256.Digester(), offset
				if _, err := io.Copy(io.MultiWriter(w, sum.Hash()), r); err != nil {
					return err
				}
				item.Mode, item.Size, item.Digest, offset = h.Mode&0o777, h.Size, sum.Digest(), offset+h.Size
				item.Open = func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(content, start, h.Size)), nil }
			default:
				return fmt.Errorf("%s is not a file, a folder or a symlink, so rtk-inject did not add it", item.Path)
			}
			items = append(items, item)
			return nil
		})
	})
	return items, err
}

// withAskedPaths renames the entries of a layer of extras from their real paths back to the
// paths that the user asked for. The two differ where the base has symlinks. It drops the
// entries for the parent folders of the destinations.
func withAskedPaths(ctx context.Context, entries []rootfs.Item, destinations []string, base *rootfs.Base) (items []rootfs.Item, _ error) {
	askedFor := map[string]string{} // each destination, by the real paths that it may have led to
	for _, dest := range destinations {
		// If the destination is a symlink, a copied folder has followed it and a copied file has
		// replaced it, so try both paths.
		for _, p := range [][2]string{{dest, ""}, {path.Dir(dest), path.Base(dest)}} {
			if steps, err := base.Walk(ctx, p[0]); err == nil {
				askedFor[path.Join(steps[len(steps)-1].Path, p[1])] = dest
			} else if !rootfs.LeadsNowhere(err) {
				return nil, err
			}
		}
	}
	for _, item := range entries {
		root := item.Path
		for askedFor[root] == "" && root != "/" {
			root = path.Dir(root)
		}
		if dest := askedFor[root]; dest != "" {
			item.Path = path.Join(dest, strings.TrimPrefix(item.Path, root))
		} else if item.Type == tar.TypeDir {
			continue
		}
		items = append(items, item)
	}
	return items, nil
}

// earlierExtras are the extras of a twin, by their kind.
type earlierExtras struct {
	carried
	hasSBOM  bool
	agents   agentSettings
	settings []rootfs.Item // the agents' files
	copies   []Copy
}

// sortByKind divides an earlier twin's extras into the SBOM, the hook, settings, tools and
// copies. It must infer the kind of each file, because a twin records only their paths.
func sortByKind(items []rootfs.Item, destinations []string) (e earlierExtras, _ error) {
	wasAskedFor := func(item rootfs.Item) bool { return slices.Contains(destinations, item.Path) }
	take := func(is func(rootfs.Item) bool) (taken []rootfs.Item) {
		items = slices.DeleteFunc(items, func(item rootfs.Item) bool {
			matches := item.Type == tar.TypeReg && wasAskedFor(item) && is(item)
			if matches {
				taken = append(taken, item)
				destinations = slices.DeleteFunc(slices.Clone(destinations), func(p string) bool { return p == item.Path })
			}
			return matches
		})
		return taken
	}

	for _, item := range take(func(item rootfs.Item) bool { return item.Path == SBOMPath }) {
		if item.Size > maxSBOMSize {
			return e, fmt.Errorf("%s has %d bytes, over the limit of %d MiB", item.Path, item.Size, maxSBOMSize>>20)
		}
		content, err := item.ReadAll()
		if err = cmp.Or(err, json.Unmarshal(content, &e.sbom)); err != nil {
			return e, fmt.Errorf("read %s: %w", item.Path, err)
		}
		e.hasSBOM = true
	}

	e.agents = slices.DeleteFunc(agentconf.Systems(), func(system agentconf.System) bool {
		return !slices.Contains(destinations, hookPath) || slices.ContainsFunc(agentSettings{system}.defaults(), func(item rootfs.Item) bool { return !wasAskedFor(item) })
	})
	defaults := e.agents.defaults()
	e.hook = take(func(item rootfs.Item) bool { return item.Path == hookPath && len(e.agents) > 0 })
	e.settings = take(func(item rootfs.Item) bool { return find(defaults, item.Path) >= 0 })

	e.tools = take(func(item rootfs.Item) bool {
		if path.Dir(item.Path) != binDir {
			return false
		} else if e.hasSBOM {
			return e.packageIndex(item) >= 0
		}
		return item.Mode == 0o755 && isELF(item)
	})
	slices.SortStableFunc(e.tools, func(a, b rootfs.Item) int { return cmp.Compare(e.packageIndex(a), e.packageIndex(b)) })

	for i := range items {
		items[i].Source = "the earlier twin's " + items[i].Path
	}
	for _, dest := range destinations {
		e.copies = append(e.copies, Copy{Dest: dest})
	}
	for _, item := range items {
		// A symlink in the base may have redirected a file out of its copied folder. Such a file
		// is assigned to the first copy.
		if i := slices.IndexFunc(e.copies, func(c Copy) bool { return rootfs.IsUnder(item.Path, c.Dest) }); len(e.copies) > 0 {
			e.copies[max(i, 0)].items = append(e.copies[max(i, 0)].items, item)
		}
	}
	return e, nil
}

func find(items []rootfs.Item, p string) int {
	return slices.IndexFunc(items, func(item rootfs.Item) bool { return item.Path == p })
}

func isELF(item rootfs.Item) bool {
	r, err := item.Open()
	if err != nil {
		return false
	}
	defer r.Close()
	magic, _ := io.ReadAll(io.LimitReader(r, 4))
	return string(magic) == "\x7fELF"
}

// copiedSettings returns the earlier twin's settings files that hold more than the
// base's settings and the hook. Such a file began as a copy, so it is kept as one.
// The others are made anew from the base.
func (s *Set) copiedSettings(ctx context.Context, earlier earlierExtras, base *rootfs.Base, env []string) (copies []Copy) {
	base.ExpectSettings(s.agents.inputs()...)
	withoutThem := (&Set{copies: earlier.copies}).copied()
	fresh, _ := s.agents.settings(ctx, unhooked{base, withoutThem, env}) // an error means that copies had replaced the base's unusable settings
	for _, item := range earlier.settings {
		isStillHooked := find(s.agents.defaults(), item.Path) >= 0
		if i := find(fresh, item.Path); isStillHooked && (i < 0 || fresh[i].Digest != item.Digest) {
			copies = append(copies, Copy{Dest: item.Path, items: []rootfs.Item{item}})
		}
	}
	return copies
}

// packageIndex returns the position of an executable's package in the earlier SBOM, or -1.
func (c carried) packageIndex(item rootfs.Item) int {
	return slices.IndexFunc(c.sbom.Packages, func(p *spdx.Package) bool {
		return p != nil && p.PackageName == path.Base(item.Path) && len(p.PackageChecksums) > 0
	})
}

// executables returns the carried tools and the carried rtk-hook.
func (c carried) executables() []rootfs.Item { return slices.Concat(c.tools, c.hook) }

// spdxPackage returns the SBOM's package for an executable that is carried over from an
// earlier twin, or nil for any other item. If that twin had no SBOM, the package has only a
// name and a digest.
func (c carried) spdxPackage(item rootfs.Item) *spdx.Package {
	if find(c.executables(), item.Path) < 0 {
		return nil
	} else if i := c.packageIndex(item); i >= 0 {
		p := *c.sbom.Packages[i]
		return &p
	}
	return &spdx.Package{
		PackageName: path.Base(item.Path), PrimaryPackagePurpose: "APPLICATION", PackageDownloadLocation: unknown,
		PackageChecksums:       []common.Checksum{{Algorithm: common.SHA256, Value: item.Digest.Encoded()}},
		PackageLicenseDeclared: unknown, PackageLicenseConcluded: unknown, PackageCopyrightText: unknown,
	}
}
