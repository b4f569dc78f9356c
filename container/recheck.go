package container

import (
	"context"

	"github.com/rtk-inject/rtk-inject/internal/audit"
)

// looksBroken reports whether the scans on this machine show that an existing twin
// cannot run its rtk. Earlier releases wrote such twins with only a warning. It
// makes no request, so a result of false proves nothing.
func (in *Injector) looksBroken(ctx context.Context, root *node) bool {
	if in.opts.NoScan {
		return false
	}
	for _, n := range patchedImages(root) {
		settings := n.config.Config
		base := audit.Process{Files: in.layers.Base(n.baseLayers(), nil), User: settings.User, Env: settings.Env, WorkingDir: settings.WorkingDir}
		if audit.WouldFail(ctx, base, n.record.Binary) {
			return true
		}
	}
	return false
}
