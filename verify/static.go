package verify

import "context"

// KnownStatic reports whether the executable for an architecture is a static
// build, which needs nothing from an image. It downloads nothing, so it is false
// for a build that is neither pinned nor a local file.
func (r *Release) KnownStatic(ctx context.Context, arch string) bool {
	if len(r.opts.Files) > 0 {
		bin, err := r.Binary(ctx, arch)
		return err == nil && bin.ELF().Static()
	}
	pin, found := findPin(r.Version(), arch)
	return found && pin.Static
}
