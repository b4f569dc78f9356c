package container

import (
	"context"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/audit"
	"github.com/rtk-inject/rtk-inject/internal/cache"
)

// looksBroken reports whether locally cached layer scans show that rtk cannot run in
// an existing twin. Earlier releases wrote such twins with only a warning. It
// downloads nothing, so it also returns false if the scans are not cached.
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

// rememberMade caches the digest of the twin that was made for a job.
func (in *Injector) rememberMade(job Job, twin v1.Hash) {
	_ = in.pool.cache().Put(cache.Documents, in.madeKey(job), []byte(twin.String()))
}

// lastMade returns the digest that the cache has for the job's twin, or the zero Hash.
// It reveals edits that no comparison with the base can, such as new content in one
// of our own layers. A wrong entry only causes the twin to be made again.
func (in *Injector) lastMade(job Job) v1.Hash {
	cached, _ := in.pool.cache().Get(cache.Documents, in.madeKey(job))
	made, _ := v1.NewHash(string(cached))
	return made
}

// madeKey returns the cache key for the digest of a job's twin. It includes every
// input that affects that digest.
func (in *Injector) madeKey(job Job) string {
	return fmt.Sprintln("twin of", job.Base.Descriptor.Digest, job.Base.Kind, job.To.Ref().Kind,
		in.recipe(job.Base, ""), in.keepingPlatforms().opts.Unsupported)
}
