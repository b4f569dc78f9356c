package container

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/extras"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/verify"
)

// Extras are the files that a twin gets besides rtk. They go into a separate layer, so
// that twins with different extras can still share rtk's layer. The zero value adds no
// files and no layer.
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

// ErrNoHook means that Extras.Hooks is set, but no rtk-hook executable is installed
// with this program. Name one in Extras.HookFiles.
var ErrNoHook = extras.ErrNoHook

// maxNamedReplacements bounds the warnings for a copy that replaces many files.
const maxNamedReplacements = 20

func (e Extras) open(ctx context.Context, rtk *verify.Release, created time.Time) (*extras.Set, error) {
	set, err := extras.Open(ctx, rtk, extras.Options(e), created)
	if errors.Is(err, extras.ErrToolsFile) {
		return nil, invalidf("%w", err)
	}
	return set, err
}

func (e Extras) isEmpty() bool {
	return len(e.Hooks)+len(e.Copies) == 0 && e.ToolsFile == "" && !e.SBOM
}

func (e Extras) validate() error {
	if err := extras.Options(e).Validate(); err != nil {
		return invalidf("%w", err)
	}
	return nil
}

// planExtras works out where the extras land in the base, and warns of what that changes there.
func (in *Injector) planExtras(ctx context.Context, n *node, base *rootfs.Base, items []rootfs.Item) (*rootfs.Plan, error) {
	plan, err := base.Plan(ctx, n.binary, items)
	if err != nil {
		return nil, err
	}
	n.noteReplacements(plan)
	destinations := in.extras.Destinations()
	if in.opts.NoScan {
		n.notices = append(n.notices, fmt.Errorf("no layer was read, so anything of the base's at %s is replaced, "+
			"and each folder on the way becomes root's, with mode 0755", strings.Join(destinations, ", ")))
	}
	for _, dest := range destinations {
		n.noteVolumes(dest, plan.RealPath(dest))
	}
	return plan, nil
}

// noteReplacements warns of what a plan does to the base's own files.
func (n *node) noteReplacements(plan *rootfs.Plan) {
	count := 0
	for _, f := range plan.Files {
		if f.Extends && f.Mode&0o004 == 0 {
			n.warnf("%s keeps the base's mode %04o, so not every user is hooked", f.RealPath, f.Mode)
		}
		if f.Replaces == nil {
			continue
		}
		if count++; count <= maxNamedReplacements {
			n.warnf("replaced the base's %s", f.RealPath)
		}
	}
	if count > maxNamedReplacements {
		n.warnf("replaced %d more of the base's files", count-maxNamedReplacements)
	}
}
