package container

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/layer"
	"github.com/rtk-inject/rtk-inject/verify"
)

func (in *Injector) obtainExecutables(ctx context.Context, n *node) (err error) {
	n.binary, err = in.rtk.Binary(ctx, n.platform.Architecture)
	if err == nil {
		n.tools, err = in.extras.Binaries(ctx, n.platform.Architecture)
	}
	return err
}

func isDynamic(bin *verify.Binary) bool { return !bin.ELF().Static() }

// buildLayers makes rtk's layer for one image and, if there are any, that of the extras.
func (in *Injector) buildLayers(ctx context.Context, n *node, src store.Source) (err error) {
	layers := n.baseLayers()
	if in.opts.NoScan {
		layers = nil
	}
	base := in.layers.Base(layers, src.Blob)
	defer base.ReadAhead(ctx)()
	in.extras.Expect(base, n.tools)
	if err := in.checkLibraries(ctx, n, base, n.binary); err != nil {
		return err
	}
	for _, tool := range n.tools {
		if err := in.checkLibraries(ctx, n, base, tool); err != nil {
			return &layer.ToolError{Name: tool.Name(), Err: err}
		}
	}
	if n.layer, err = base.Build(ctx, n.binary); err != nil {
		return err
	}
	if err := n.checkReach(ctx, base, path.Dir(layer.Path), layer.Path, n.layer.RealPath); err != nil {
		return err
	}
	hazards, err := base.Hazards(ctx, in.process(n), n.layer, n.binary)
	for _, hazard := range hazards {
		n.warnf("%w", hazard)
	}
	if err != nil || in.extras.Empty() {
		return err
	}
	return in.buildExtras(ctx, n, base)
}

// process is how the twin will start a command.
func (in *Injector) process(n *node) layer.Process {
	settings := n.config.Config
	env := patchEnv(n.baseEnv(), in.opts.Env, map[string][]string{})
	return layer.Process{User: settings.User, Env: env, WorkingDir: settings.WorkingDir}
}

func (in *Injector) checkLibraries(ctx context.Context, n *node, base *layer.Base, bin *verify.Binary) error {
	if in.opts.NoScan && isDynamic(bin) {
		return fmt.Errorf("%w: it is dynamically linked, and %w", layer.ErrCannotRun, ErrNotScanned)
	}
	return base.CheckLibraries(ctx, bin.ELF(), slices.Concat(n.config.Config.Env, in.opts.Env))
}

// checkReach warns of what keeps a container from p, which is or lies in the folder dir.
func (n *node) checkReach(ctx context.Context, base *layer.Base, dir, p, realPath string) error {
	settings := n.config.Config
	denied := base.CheckMounts(ctx, dir)
	remedy := "mend that link in the base, or choose another place"
	if denied == nil {
		denied = base.CheckAccess(ctx, settings.User, dir)
		remedy = fmt.Sprintf("open that folder in the base, or run as another user than the image's USER %q", settings.User)
	}
	switch {
	case errors.Is(denied, layer.ErrCannotRun):
		if p != layer.Path {
			denied = fmt.Errorf("%s is out of reach%s", p, strings.TrimPrefix(denied.Error(), layer.ErrCannotRun.Error()))
		}
		n.warnf("%w; %s", denied, remedy)
	case denied != nil:
		return denied
	}
	for _, volume := range slices.Sorted(maps.Keys(settings.Volumes)) {
		if layer.IsUnder(p, volume) || layer.IsUnder(realPath, volume) {
			n.warnf("%s lies under the VOLUME %s; an existing volume mounted there will hide %s", realPath, volume, path.Base(p))
		}
	}
	return nil
}

func (n *node) warnf(format string, args ...any) {
	n.notices = append(n.notices, fmt.Errorf("%s: %w", n.platform, fmt.Errorf(format, args...)))
}
