package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/rtk-inject/rtk-inject/internal/audit"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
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

// rereadLimit returns how many bytes of downloaded layers to keep on disk, so that a scan
// which has to read a layer a second time need not download it again.
func (in *Injector) rereadLimit(images []*node) int64 {
	readsFiles := func(n *node) bool {
		return n.unsupported == nil && (n.config.Config.User != "" || isDynamic(n.binary))
	}
	switch {
	case !in.extras.Empty() || len(in.carried.extras) > 0:
		return likelyRereads
	case slices.ContainsFunc(images, readsFiles):
		return rareRereads
	}
	return 0
}

// buildLayers makes rtk's layer for one image and, if there are any, that of the
// extras. It fails with a *CheckError if they would not work there.
func (in *Injector) buildLayers(ctx context.Context, n *node, src scanSource) error {
	layers := n.baseLayers()
	if in.opts.NoScan {
		layers = nil
	}
	base := in.layers.Base(layers, src.Blob)
	if base.Shared = in.scanStore(); src.skipShared {
		base.Trust = rootfs.TrustDisk
	}
	in.process(n, base).ExpectPrograms(n.executables()...)
	forImage, err := in.withCarriedExtras(ctx, n, base, src.withoutUploads())
	if err == nil {
		n.destinations = forImage.extras.Destinations()
		err = forImage.buildOn(ctx, n, base)
	}
	_, isRefusal := errors.AsType[*CheckError](err)
	if base.Shared != nil && !src.skipShared && (isRefusal || rootfs.LeadsNowhere(err)) {
		// The failure may come from a wrong entry in the shared scan cache. Try again without
		// that cache.
		n.notices, src.skipShared = nil, true
		return in.buildLayers(ctx, n, src)
	}
	return err
}

// buildOn builds and checks the new layers for one image, given a view of the base's filesystem.
func (in *Injector) buildOn(ctx context.Context, n *node, base *rootfs.Base) error {
	rtk := rootfs.Executable(n.binary)
	twin := audit.Planned{
		Process: in.process(n, base), Architecture: n.platform.Architecture, RTK: rtk, Destinations: in.extras.Destinations(),
	}
	in.extras.Expect(base)
	// If an extra tool needs a library that the base lacks, one of Extras.Copies may
	// supply it. In that case do not fail yet, because preflight checks the complete
	// filesystem below.
	lacking := in.checkLibraries(ctx, n, twin.Process)
	_, isTool := errors.AsType[*rootfs.ToolError](lacking)
	mayBeCopied := isTool && errors.Is(lacking, rootfs.ErrCannotRun) && len(in.opts.Extras.Copies) > 0 && !in.opts.NoScan
	if lacking != nil && !mayBeCopied {
		return lacking
	}
	var err error
	if n.layer, err = base.Build(ctx, n.binary); err != nil {
		return err
	}
	own, err := base.PlanRTK(ctx, rtk)
	if err != nil {
		return err
	}
	n.noteReplacements(own)
	n.noteVolumes(rootfs.RTKPath, n.layer.RealPath)
	if twin.Files = base.With(own); in.extras.Empty() {
		return in.preflight(ctx, n, twin)
	}

	if twin.Extras, err = in.extras.Items(ctx, n.platform.Architecture, base, twin.Env); err != nil {
		return err
	}
	plan, err := in.planExtras(ctx, n, base, twin.Extras)
	if err != nil {
		return err
	}
	twin.Files = base.With(own, plan)
	if err := in.preflight(ctx, n, twin); err != nil {
		return cmp.Or(lacking, err)
	}
	n.extras, err = in.layers.Pack(ctx, plan)
	return err
}

// process describes the user, environment and working folder with which the twin would
// start a command on the given filesystem.
func (in *Injector) process(n *node, files *rootfs.Base) audit.Process {
	settings := n.config.Config
	return audit.Process{Files: files, User: settings.User, Env: n.env, WorkingDir: settings.WorkingDir}
}

// checkLibraries returns rootfs.ErrCannotRun if the base lacks what rtk or a tool
// must load. The platform then counts as unsupported.
func (in *Injector) checkLibraries(ctx context.Context, n *node, base audit.Process) error {
	for _, bin := range n.executables() {
		err := fmt.Errorf("%w: it is dynamically linked, and %w", rootfs.ErrCannotRun, ErrNotScanned)
		if !in.opts.NoScan || !isDynamic(bin) {
			err = base.CheckLibraries(ctx, bin.ELF())
		}
		if err != nil && bin != n.binary {
			return &rootfs.ToolError{Name: bin.Name(), Err: err}
		} else if err != nil {
			return err
		}
	}
	return nil
}

// preflight checks a planned twin, and fails if [Check] would reject it. With NoScan
// the base's files are unknown, so problems are reported as warnings instead.
func (in *Injector) preflight(ctx context.Context, n *node, twin audit.Planned) error {
	outlook, err := audit.Preflight(ctx, twin)
	if err != nil {
		return err
	}
	notices := slices.Concat(outlook.BaseFaults, outlook.Notices)
	if in.opts.NoScan {
		notices = slices.Concat(outlook.Findings, outlook.Notices)
	} else if len(outlook.Findings) > 0 {
		return &CheckError{Failed: true, Cause: outlook.Findings[0]}
	}
	for _, notice := range notices {
		n.warnf("%w", notice)
	}
	return nil
}

// noteVolumes warns if an added path, or the real path that it leads to, lies under a VOLUME.
func (n *node) noteVolumes(added, realPath string) {
	for _, volume := range slices.Sorted(maps.Keys(n.config.Config.Volumes)) {
		if rootfs.IsUnder(added, volume) || rootfs.IsUnder(realPath, volume) {
			n.warnf("%s lies under the VOLUME %s; an existing volume mounted there will hide %s", realPath, volume, path.Base(added))
		}
	}
}

func (n *node) warnf(format string, args ...any) {
	n.notices = append(n.notices, fmt.Errorf("%s: %w", n.platform, fmt.Errorf(format, args...)))
}
