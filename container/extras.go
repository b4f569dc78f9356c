package container

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/extras"
	"github.com/rtk-inject/rtk-inject/layer"
	"github.com/rtk-inject/rtk-inject/verify"
)

// Extras are what a twin gets besides rtk. They go into one more layer, so that
// rtk's own stays shared. The zero value adds none, and no layer.
type Extras struct {
	// Hooks names agents, such as "claude" and "codex". The twin gets rtk-hook
	// and their system-wide settings.
	Hooks []string
	// HookFiles are Linux builds of rtk-hook, one for each architecture. Empty
	// means those that are installed with the running program.
	HookFiles []string
	// ToolsFile is a YAML file of executables that are pinned by SHA-256.
	ToolsFile string
	// Copies are local files or folders, each as SRC:DEST.
	Copies []string
	// SBOM adds an SPDX document of rtk and all of these.
	SBOM bool
}

// ErrNoHook means that Extras.Hooks needs HookFiles, as none are installed.
var ErrNoHook = extras.ErrNoHook

// mostReplaced bounds the warnings for a folder that is copied over its like.
const mostReplaced = 20

func (e Extras) open(ctx context.Context, rtk *verify.Release, created time.Time) (*extras.Set, error) {
	set, err := extras.Open(ctx, rtk, extras.Options(e), created)
	if errors.Is(err, extras.ErrToolsFile) {
		return nil, invalidf("%w", err)
	}
	return set, err
}

func (e Extras) validate() error {
	if err := extras.Options(e).Validate(); err != nil {
		return invalidf("%w", err)
	}
	return nil
}

// buildExtras makes the second layer. Its base is the one that rtk was built for.
func (in *Injector) buildExtras(ctx context.Context, n *node, base *layer.Base) error {
	items, err := in.extras.Items(ctx, n.platform.Architecture, base, in.process(n).Env)
	if err != nil {
		return err
	}
	plan, err := base.Plan(ctx, n.binary, items)
	if err != nil {
		return err
	}
	for _, notice := range replacements(plan) {
		n.warnf("%w", notice)
	}
	if err := in.shadows(ctx, n, base, plan); err != nil {
		return err
	}
	destinations := in.extras.Destinations()
	if in.opts.NoScan {
		n.notices = append(n.notices, fmt.Errorf("no layer was read, so anything of the base's at %s is replaced, "+
			"and each folder on the way becomes root's, with mode 0755", strings.Join(destinations, ", ")))
	}
	for _, p := range destinations {
		realPath, isFolder := plan.Locate(p)
		dir := p
		if !isFolder {
			dir = path.Dir(p)
		}
		if err := n.checkReach(ctx, base, dir, p, realPath); err != nil {
			return err
		}
	}
	n.extras, err = in.layers.Pack(ctx, plan)
	return err
}

// replacements warns of what becomes of the base's own files.
func replacements(plan *layer.Plan) []error {
	var notices []error
	count := 0
	for _, f := range plan.Files {
		if f.Extends && f.Mode&0o004 == 0 {
			notices = append(notices, fmt.Errorf("%s keeps the base's mode %04o, so not every user is hooked", f.RealPath, f.Mode))
		}
		if f.Replaces == nil {
			continue
		}
		count++
		if count <= mostReplaced {
			notices = append(notices, fmt.Errorf("replaced the base's %s", f.RealPath))
		}
	}
	if count > mostReplaced {
		notices = append(notices, fmt.Errorf("replaced %d more of the base's files", count-mostReplaced))
	}
	return notices
}

// shadows warns of each file that PATH finds before a verified executable of
// its name: a copied one, or for a tool one of the base's.
func (in *Injector) shadows(ctx context.Context, n *node, base *layer.Base, plan *layer.Plan) error {
	for _, bin := range n.executables() {
		own := layer.Executable(bin).Path
		realPath, _ := plan.Locate(own)
		for _, p := range in.process(n).Candidates(bin.Name()) {
			if path.Clean(p) == own {
				break
			}
			if slices.ContainsFunc(plan.Files, func(f layer.Placed) bool { return f.Path == p || f.RealPath == p }) {
				n.warnf("the copied %s comes before %s on PATH, and is not verified", p, own)
			} else if bin != n.binary { // Hazards has looked for rtk
				found, e, err := base.Stat(ctx, p)
				if err != nil && !layer.LeadsNowhere(err) {
					return err
				} else if err == nil && found != realPath && e.Digest != bin.Digest() {
					n.warnf("the base's %s comes before %s on PATH", p, own)
				}
			}
		}
	}
	return nil
}
