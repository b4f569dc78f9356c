package container

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/image/extras"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/layer"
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

// extraPaths returns the paths that the extras were asked to go to.
func (in *Injector) extraPaths() []string {
	if in.extras == nil {
		return nil
	}
	return in.extras.Destinations()
}

// buildExtras makes the second layer. Its base is the one that rtk was built for.
func (in *Injector) buildExtras(ctx context.Context, n *node, base *layer.Base) error {
	items, notices, err := in.extras.Items(ctx, n.platform.Architecture, base)
	if err != nil {
		return err
	}
	plan, err := base.Plan(ctx, n.binary, items)
	if err != nil {
		return err
	}
	for _, notice := range slices.Concat(notices, replacements(plan), in.otherRTKs(n, plan)) {
		n.warnf("%w", notice)
	}
	destinations := in.extraPaths()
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

func replacements(plan *layer.Plan) []error {
	var notices []error
	count := 0
	for _, f := range plan.Files {
		if f.Replaces == nil {
			continue
		}
		if count++; count <= mostReplaced {
			notices = append(notices, fmt.Errorf("replaced the base's %s", f.RealPath))
		}
	}
	if count > mostReplaced {
		notices = append(notices, fmt.Errorf("replaced %d more of the base's files", count-mostReplaced))
	}
	return notices
}

// otherRTKs warns of a copied file that PATH would find in place of the verified rtk.
func (in *Injector) otherRTKs(n *node, plan *layer.Plan) []error {
	var notices []error
	list, set := oci.Getenv(patchEnv(n.config.Config.Env, in.opts.Env, map[string][]string{}), "PATH")
	if !set {
		list = "/usr/local/sbin" // a runtime's default starts so
	}
	for dir := range strings.SplitSeq(list, ":") {
		p := path.Join(dir, path.Base(layer.Path))
		if p == layer.Path {
			break
		}
		if slices.ContainsFunc(plan.Files, func(f layer.Placed) bool { return f.Path == p || f.RealPath == p }) {
			notices = append(notices, fmt.Errorf("the copied %s comes before %s on PATH, and is not verified", p, layer.Path))
		}
	}
	return notices
}
