package extras

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/version"
	"github.com/rtk-inject/rtk-inject/layer"
	"github.com/rtk-inject/rtk-inject/verify"
)

const hookName = "rtk-hook"

// hookTool pins rtk-hook to the given files, or to those installed with this program.
func hookTool(files []string) (tool, error) {
	t := tool{Tool: verify.Tool{Name: hookName}, License: "Apache-2.0"}
	given := len(files) > 0
	if !given {
		files, t.Version = installedHooks(), version.String()
	}
	for _, file := range files {
		b, err := hookBuild(file)
		i := slices.IndexFunc(t.Builds, func(other verify.ToolBuild) bool { return other.Arch == b.Arch })
		switch {
		case err == nil && i < 0:
			t.Builds = append(t.Builds, b)
		case !given: // a place where nothing is installed, or a build for macOS
		case err != nil:
			return t, fmt.Errorf("read %s from %s: %w", hookName, file, err)
		case t.Builds[i].SHA256 != b.SHA256:
			return t, fmt.Errorf("%s and %s are different builds for %s; pass one", t.Builds[i].From, file, b.Arch)
		}
	}
	if len(t.Builds) == 0 {
		return t, ErrNoHook
	}
	return t, nil
}

func hookBuild(file string) (verify.ToolBuild, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return verify.ToolBuild{}, err
	}
	facts, err := verify.ReadELF(data)
	return verify.ToolBuild{Arch: facts.Arch, From: file, SHA256: digest.FromBytes(data).Encoded()}, err
}

// installedHooks returns where packaging/install.sh puts the Linux builds, and
// then the place of the rtk-hook that `go install` leaves beside this program.
func installedHooks() []string {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return nil
	}
	prefix := filepath.Join(self, "../../libexec/rtk-inject", hookName)
	return []string{prefix + "-linux-amd64", prefix + "-linux-arm64", filepath.Join(self, "..", hookName)}
}

var hookPath = path.Join(path.Dir(layer.Path), hookName)

// hooked is the system-wide settings of the agents that an image hooks.
type hooked []agent.System

// Agents returns the names of the agents that an image can hook.
func Agents() []string {
	return slices.DeleteFunc(agent.Names(), func(name string) bool {
		_, err := systemOf(name)
		return err != nil
	})
}

func systemOf(name string) (agent.System, error) {
	a, err := agent.ByName(strings.ToLower(strings.TrimSpace(name)))
	if err != nil {
		return agent.System{}, fmt.Errorf("unknown agent %q", name)
	}
	return a.System()
}

// hookedAgents gives the same for any order of names.
func hookedAgents(names []string) (hooked, error) {
	var systems hooked
	for _, name := range names {
		system, err := systemOf(name)
		if err != nil {
			return nil, fmt.Errorf("%w; an image can hook %s", err, strings.Join(Agents(), ", "))
		}
		systems = append(systems, system)
	}
	slices.SortFunc(systems, func(a, b agent.System) int { return strings.Compare(a.File, b.File) })
	return slices.CompactFunc(systems, func(a, b agent.System) bool { return a.File == b.File }), nil
}

// defaults returns the settings for a base that has none.
func (h hooked) defaults() []layer.Item {
	var items []layer.Item
	for _, system := range h {
		content, _ := system.Merge(nil, hookPath) // only a base's file can be at fault
		items = append(append(items, layer.Document(system.File, content)), extrasOf(system)...)
	}
	return items
}

func extrasOf(system agent.System) (items []layer.Item) {
	for _, file := range system.Extras(hookPath) {
		items = append(items, layer.Document(file.Path, file.Content))
	}
	return items
}

// inputs returns patterns for the files of a base that bear on the hook.
func (h hooked) inputs() []string {
	var patterns []string
	for _, system := range h {
		patterns = append(patterns, system.Inputs...)
	}
	return patterns
}

// settings returns each agent's file with what the image has there kept in it,
// and a warning for each setting that would silence the hook.
func (h hooked) settings(ctx context.Context, image unhooked) (items []layer.Item, warnings []error, err error) {
	for _, system := range h {
		item, err := image.merge(ctx, system)
		if err != nil {
			return nil, nil, err
		}
		conflicts, err := image.conflicts(ctx, system)
		if err != nil {
			return nil, nil, err
		}
		items, warnings = append(append(items, item), extrasOf(system)...), append(warnings, conflicts...)
	}
	return items, warnings, nil
}

// unhooked is the files that an image would have without the hook.
type unhooked struct {
	base   *layer.Base
	copied []layer.Item
}

// read prefers a copied file to the base's.
func (u unhooked) read(ctx context.Context, p string) (content []byte, fromBase bool, err error) {
	i := slices.IndexFunc(u.copied, func(item layer.Item) bool { return item.Path == p })
	switch {
	case i < 0:
		content, err = u.base.ReadFile(ctx, p)
		return content, err == nil, err
	case u.copied[i].Type != tar.TypeReg:
		return nil, false, fmt.Errorf("%w %s: what is copied there is not a regular file", layer.ErrBadPath, p)
	}
	content, err = u.copied[i].ReadAll()
	return content, false, err
}

func (u unhooked) merge(ctx context.Context, system agent.System) (layer.Item, error) {
	content, fromBase, err := u.read(ctx, system.File)
	if err != nil && !errors.Is(err, layer.ErrMissing) {
		return layer.Item{}, err
	}
	if content, err = system.Merge(content, hookPath); err != nil {
		return layer.Item{}, fmt.Errorf("%w: %w", ErrSettings, err)
	}
	item := layer.Document(system.File, content)
	item.Extends = fromBase
	return item, nil
}

func (u unhooked) conflicts(ctx context.Context, system agent.System) (warnings []error, err error) {
	files, err := u.find(ctx, system.Inputs)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		content, _, err := u.read(ctx, file)
		if layer.LeadsNowhere(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		for _, conflict := range system.Conflicts(file, content) {
			warnings = append(warnings, fmt.Errorf("the hook may have no effect: %s", conflict))
		}
	}
	return warnings, nil
}

// find returns the paths that may match one of the patterns.
func (u unhooked) find(ctx context.Context, patterns []string) ([]string, error) {
	var files []string
	for _, pattern := range patterns {
		if !strings.Contains(pattern, "*") {
			files = append(files, pattern)
			continue
		}
		found, err := u.base.Glob(ctx, pattern)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
		for _, item := range u.copied {
			if matches, _ := path.Match(pattern, item.Path); matches {
				files = append(files, item.Path)
			}
		}
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}
