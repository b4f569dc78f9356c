// Package extras lists what an image gets besides rtk: rtk-hook with the agents'
// settings, pinned tools, local files and an SBOM. Start with [Open].
//
// All of them become [rootfs.Item] values, and go into one more layer.
package extras

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/verify"
)

var (
	// ErrToolsFile means that a tools file is missing or malformed.
	ErrToolsFile = errors.New("bad tools file")
	// ErrSettings means that the image's own settings cannot take the hook, or would keep it from working.
	ErrSettings = errors.New("the hook would not work with the image's own settings")
	// ErrNoHook means that no rtk-hook for Linux was named, and none is installed.
	ErrNoHook = errors.New("no rtk-hook for Linux is installed with this program")
)

// Options say which extras to add. The fields are documented on container.Extras, the public
// form of this type.
type Options struct {
	Hooks     []string
	HookFiles []string
	ToolsFile string
	Copies    []string
	SBOM      bool
}

// Validate returns what is wrong with the options. It reads no file.
func (o Options) Validate() error {
	for _, spec := range o.Copies {
		if _, _, err := SplitCopy(spec); err != nil {
			return err
		}
	}
	if len(o.HookFiles) > 0 && len(o.Hooks) == 0 {
		return errors.New("a file is given for rtk-hook, but no agent to hook")
	}
	_, err := hookedAgents(o.Hooks)
	return err
}

// Set holds all that one run adds to its images besides rtk. The zero Set adds nothing. It is
// safe for concurrent use.
type Set struct {
	rtk      *verify.Release
	tools    []tool // the executables, including rtk-hook
	agents   agentSettings
	copies   []Copy
	carried  carried // executables from an earlier twin
	withSBOM bool
	created  time.Time
	sha1s    *flight.Group[digest.Digest, string] // the SHA-1 that SPDX requires for each file, by its SHA-256
	files    digest.Digest                        // a hash of the copies and of the agents' settings
}

// Open reads the tools file and hashes the local files. It uses no network. The given time,
// unless it is zero, becomes the creation date in the SBOM.
func Open(ctx context.Context, rtk *verify.Release, opts Options, created time.Time) (*Set, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	s := &Set{rtk: rtk, withSBOM: opts.SBOM, created: created, sha1s: &flight.Group[digest.Digest, string]{Remember: 1 << 16}}
	s.agents, _ = hookedAgents(opts.Hooks) // Validate has passed
	if err := s.openTools(opts); err != nil {
		return nil, err
	}
	for _, spec := range opts.Copies {
		copied, err := readCopy(ctx, spec)
		if err != nil {
			return nil, fmt.Errorf("copy %s: %w", spec, err)
		}
		s.copies = append(s.copies, copied)
	}
	s.files = s.hashFiles()
	return s, nil
}

func (s *Set) openTools(opts Options) (err error) {
	if opts.ToolsFile != "" {
		if s.tools, err = readTools(opts.ToolsFile); err != nil {
			return err
		}
		for _, t := range s.tools {
			if err := t.checkForSBOM(); err != nil && opts.SBOM {
				return fmt.Errorf("%w %s: line %d: %s: %w", ErrToolsFile, opts.ToolsFile, t.line, t.Name, err)
			}
		}
	}
	if len(opts.Hooks) > 0 {
		hook, err := hookTool(opts.HookFiles)
		if err != nil {
			return err
		}
		s.tools = append(s.tools, hook)
	}
	for i, t := range s.tools {
		if s.tools[i].release, err = s.rtk.Tool(t.Tool); err != nil {
			return err
		}
	}
	return nil
}

// Empty reports whether the set adds nothing, and so needs no layer.
func (s *Set) Empty() bool {
	return len(s.tools)+len(s.copies)+len(s.carried.executables()) == 0 && !s.withSBOM
}

// With returns a copy of the Set that goes with another release of rtk.
func (s *Set) With(rtk *verify.Release) *Set {
	other := *s
	other.rtk = rtk
	return &other
}

// Dated returns the same extras with another date in the SBOM.
func (s *Set) Dated(created time.Time) *Set {
	other := *s
	other.created = created
	return &other
}

// copied returns the items of all copies, each folder before its contents. The
// order in which they were given makes no difference.
func (s *Set) copied() []rootfs.Item {
	var items []rootfs.Item
	for _, c := range s.copies {
		items = append(items, c.items...)
	}
	slices.SortStableFunc(items, func(a, b rootfs.Item) int { return strings.Compare(a.Path, b.Path) })
	return items
}

// CheckArch returns verify.ErrNoBuild if an executable has no build for arch.
// It downloads nothing.
func (s *Set) CheckArch(arch string) error {
	for _, t := range s.tools {
		if len(t.release.Digests(arch)) == 0 {
			return &rootfs.ToolError{Name: t.Name, Err: fmt.Errorf("%s has %w for %s", t.release, verify.ErrNoBuild, arch)}
		}
	}
	return nil
}

// Binaries returns the verified executables for arch, other than rtk.
func (s *Set) Binaries(ctx context.Context, arch string) ([]*verify.Binary, error) {
	return flight.Map(ctx, s.tools, 4, func(ctx context.Context, t tool) (*verify.Binary, error) {
		return t.release.Binary(ctx, arch)
	})
}

// Destinations returns, sorted, the paths that were asked for, without the
// contents of copied folders.
func (s *Set) Destinations() []string {
	var paths []string
	for _, t := range s.tools {
		paths = append(paths, path.Join(path.Dir(rootfs.RTKPath), t.Name))
	}
	for _, item := range slices.Concat(s.agents.defaults(), s.carried.executables()) {
		paths = append(paths, item.Path)
	}
	for _, c := range s.copies {
		paths = append(paths, c.Dest)
	}
	if s.withSBOM {
		paths = append(paths, SBOMPath)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Expect announces to the base the paths that [Set.Items] and [rootfs.Base.Plan] will look up,
// so that one pass over each layer finds them all.
func (s *Set) Expect(base *rootfs.Base) {
	const fewItems = 256 // the rest of a large tree matters only if it merges into a folder of the base
	base.Expect(s.Destinations()...)
	base.ExpectSettings(s.agents.inputs()...)
	for _, c := range s.copies {
		for _, item := range c.items[:min(len(c.items), fewItems)] {
			base.Expect(item.Path)
		}
	}
}

// ExpectContent announces the path of every copied file to an image's filesystem. The scan
// then hashes those files on its first pass, ready to be compared with the local ones.
func (s *Set) ExpectContent(files *rootfs.Base) {
	for _, item := range s.copied() {
		files.Expect(item.Path)
	}
}

// Items returns the files, folders and links that an image of the given architecture gets
// besides rtk. It returns ErrSettings if the base's files or the image's environment would
// keep the hook from working.
func (s *Set) Items(ctx context.Context, arch string, base *rootfs.Base, env []string) (items []rootfs.Item, err error) {
	binaries, err := s.Binaries(ctx, arch)
	if err != nil {
		return nil, err
	}
	for _, bin := range binaries {
		items = append(items, rootfs.Executable(bin))
	}
	copied := s.copied()
	settings, err := s.agents.settings(ctx, unhooked{base, copied, env})
	if err != nil {
		return nil, err
	}
	// If a copied file is also an agent's settings file, the hook has been merged into it
	// above, so the plain copy is dropped.
	copied = slices.DeleteFunc(copied, func(item rootfs.Item) bool {
		return slices.ContainsFunc(settings, func(own rootfs.Item) bool { return own.Path == item.Path })
	})
	items = slices.Concat(s.carried.tools, items, s.carried.hook, copied, settings)
	if !s.withSBOM {
		return items, nil
	}
	rtk, err := s.rtk.Binary(ctx, arch)
	if err != nil {
		return nil, err
	}
	sbom, err := s.sbom(ctx, rtk, items)
	return append(items, sbom), err
}
