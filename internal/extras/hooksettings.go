package extras

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
)

// maxSettingsMiB limits a settings file that is copied into the image. The base's own
// settings files have the same limit.
const maxSettingsMiB = 1

// agentSettings describes the system-wide settings of each agent for which the hook is
// installed in an image.
type agentSettings []agentconf.System

// Agents returns the names of the agents that an image can get the hook for.
func Agents() []string {
	var names []string
	for _, system := range agentconf.Systems() {
		names = append(names, system.Agent)
	}
	return names
}

// hookedAgents returns the system-wide settings of the named agents, and fails for an unknown
// name. The result does not depend on the order of the names.
func hookedAgents(names []string) (agentSettings, error) {
	isWanted := map[string]bool{}
	for _, name := range names {
		system, err := agentconf.SystemOf(name)
		if err != nil {
			return nil, fmt.Errorf("%w; an image can hook %s", err, strings.Join(Agents(), ", "))
		}
		isWanted[system.Agent] = true
	}
	return slices.DeleteFunc(agentconf.Systems(), func(s agentconf.System) bool { return !isWanted[s.Agent] }), nil
}

// defaults returns the settings files that install the hook in a base that has no settings of
// its own.
func (agents agentSettings) defaults() []rootfs.Item {
	var items []rootfs.Item
	for _, system := range agents {
		files, _ := system.Add(agentconf.Image{}, hookPath) // Only a base's own settings can make it fail.
		for _, file := range files {
			items = append(items, rootfs.Document(file.Path, file.Content))
		}
	}
	return items
}

// inputs returns patterns for the files of a base that can hold a hook or switch hooks off.
func (agents agentSettings) inputs() []string {
	var patterns []string
	for _, system := range agents {
		patterns = append(patterns, system.Inputs...)
	}
	return patterns
}

// settings returns the agents' files with the hook added to what the image has there.
// It returns ErrSettings if something in the image would keep the hook from working.
func (agents agentSettings) settings(ctx context.Context, image unhooked) ([]rootfs.Item, error) {
	var items []rootfs.Item
	for _, system := range agents {
		added, err := image.addHook(ctx, system)
		if err != nil {
			return nil, err
		}
		items = append(items, added...)
	}
	return items, nil
}

// unhooked is an image as it would be without the hook: its base and the copied files.
type unhooked struct {
	base   *rootfs.Base
	copied []rootfs.Item
	env    []string
}

func (u unhooked) addHook(ctx context.Context, system agentconf.System) ([]rootfs.Item, error) {
	inputs, err := u.readInputs(ctx, system)
	if err == nil && system.OnlyRootMayWrite {
		err = u.checkOnlyRootWrites(ctx, system)
	}
	if err != nil {
		return nil, err
	}
	readScript := func(word string) []byte {
		if !path.IsAbs(word) {
			return nil
		}
		content, _ := u.read(ctx, word) // A program that is missing or over the size limit is not searched.
		return content
	}
	files, err := system.Add(agentconf.Image{Files: inputs, Env: u.env, Read: readScript}, hookPath)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSettings, err)
	}
	var items []rootfs.Item
	for _, file := range files {
		item := rootfs.Document(file.Path, file.Content)
		if copied, isCopied := u.copiedAt(file.Path); isCopied {
			item.Mode = copied.Mode
		} else {
			item.Extends = slices.ContainsFunc(inputs, func(input agentconf.File) bool { return input.Path == file.Path })
		}
		items = append(items, item)
	}
	return items, nil
}

// readInputs returns the image's files that match the system's Inputs, in their order.
func (u unhooked) readInputs(ctx context.Context, system agentconf.System) ([]agentconf.File, error) {
	var files []agentconf.File
	for _, pattern := range system.Inputs {
		paths, err := u.glob(ctx, pattern)
		if err != nil {
			return nil, err
		}
		for _, p := range paths {
			switch content, err := u.read(ctx, p); {
			case err == nil:
				files = append(files, agentconf.File{Path: p, Content: content})
			case errors.Is(err, rootfs.ErrMissing), rootfs.LeadsNowhere(err) && p != system.File:
			default:
				return nil, err
			}
		}
	}
	return files, nil
}

// glob returns, sorted, the paths that may match a pattern.
func (u unhooked) glob(ctx context.Context, pattern string) ([]string, error) {
	if !strings.Contains(pattern, "*") {
		return []string{pattern}, nil
	}
	paths, err := u.base.Glob(ctx, pattern)
	for _, item := range u.copied {
		if matches, _ := path.Match(pattern, item.Path); matches {
			paths = append(paths, item.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), err
}

// read returns the content of the copied file at p, or else of the base's.
func (u unhooked) read(ctx context.Context, p string) ([]byte, error) {
	switch copied, isCopied := u.copiedAt(p); {
	case !isCopied:
		return u.base.ReadFile(ctx, p)
	case copied.Type != tar.TypeReg:
		return nil, fmt.Errorf("%w %s: what is copied there is not a regular file", rootfs.ErrBadPath, p)
	case copied.Size > maxSettingsMiB<<20:
		return nil, fmt.Errorf("the file copied to %s is over the limit of %d MiB for settings", p, maxSettingsMiB)
	default:
		return copied.ReadAll()
	}
}

func (u unhooked) copiedAt(p string) (rootfs.Item, bool) {
	if i := slices.IndexFunc(u.copied, func(item rootfs.Item) bool { return item.Path == p }); i >= 0 {
		return u.copied[i], true
	}
	return rootfs.Item{}, false
}

// checkOnlyRootWrites fails if the agent would ignore its settings file as insecure.
// The file and its folder keep the owner and mode that they have in the base.
func (u unhooked) checkOnlyRootWrites(ctx context.Context, system agentconf.System) error {
	for _, p := range []string{path.Dir(system.File), system.File} {
		_, entry, err := u.base.Stat(ctx, p)
		switch _, isCopied := u.copiedAt(system.File); {
		case rootfs.LeadsNowhere(err), isCopied && p == system.File:
		case err != nil:
			return err
		case entry.UID != 0 || entry.Mode&0o022 != 0:
			return fmt.Errorf("%w: %s ignores %s, because users other than root can change %s", ErrSettings, system.Agent, system.File, p)
		}
	}
	return nil
}
