package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/cache"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/registry"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/verify"
)

// AddOptions configure [Add]. The zero value does what `rtk-inject add` does
// with no flags.
type AddOptions struct {
	// Options decide what the twins hold. Here an empty CacheDir means the
	// command's own cache, and a zero Created means $SOURCE_DATE_EPOCH.
	Options
	// RTK says which rtk. It shares the cache and connections unless it has its own.
	RTK verify.Options
	// Store says how registries are reached, and as whom.
	Store store.Options
	// NoCache keeps nothing on disk.
	NoCache bool
	// CacheRef, as REPO[:TAG], keeps scans in a registry too, in place of Scans.
	// A failure to use it is only a warning.
	CacheRef string
	// Tags are further tags for the twin.
	Tags []string
	// Verify writes a twin only if it passes [Injector.Verify].
	Verify bool
	// Provenance sets Result.Provenance, by [Injector.Provenance].
	Provenance bool

	// These are as in a [Job].
	DryRun, NoClobber, Force bool
	ExpectDigest             v1.Hash
	Check                    func(context.Context, *Result) error
}

// Add writes the twin of the image src to dst, as `rtk-inject add` does.
//
// Both are in a form that [store.ParseRef] reads, and src may be [Scratch]. An
// empty dst is src with "-rtk" and the version after its tag or, for an archive,
// a file beside it.
//
// There is one result for each image of src: a layout or an archive may have
// several. With an error come the results that were written before it.
func Add(ctx context.Context, src, dst string, opts AddOptions) ([]Result, error) {
	srcRef, dstRef, err := opts.prepare(src, dst)
	if err != nil {
		return nil, err
	}
	if opts.DryRun {
		ctx = registry.ReadOnly(ctx)
	}
	defer cache.Choose(&opts.CacheDir, opts.NoCache)()
	client, err := connect(opts.Store, &opts.RTK, opts.CacheDir)
	if err != nil {
		return nil, err
	}
	bases, err := selectImages(ctx, client, src, srcRef)
	if err != nil {
		return nil, err
	}
	defer bases.Close()

	if dst == "" {
		if dstRef, err = defaultDestination(bases.Ref(), opts.RTK.Version); err != nil {
			return nil, err
		}
	}
	to, err := client.Destination(ctx, dstRef, bases.Ref().Kind)
	if opts.NoClobber && errors.Is(err, store.ErrCorrupt) {
		return nil, fmt.Errorf("the destination %w: %w", ErrExists, err)
	} else if err != nil {
		return nil, err
	}
	defer to.Close()
	names := naming{src: bases, dst: to.Ref(), isDefault: dst == "", tags: opts.Tags, version: opts.RTK.Version}
	names.dst.Name = dstRef.Name

	jobs, err := opts.jobs(ctx, names, store.NewWriter(to))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	savedScans, err := opts.shareScans(ctx, client, jobs)
	if err != nil {
		return nil, err
	}
	results, err := opts.run(ctx, jobs)
	if src != Scratch {
		for i := range results {
			noteSignature(ctx, bases.Store, &results[i])
		}
	}
	if err == nil {
		err = jobs[0].Commit(ctx)
	}
	if err == nil {
		if unsaved := savedScans(); unsaved != nil {
			results[len(results)-1].warn(unsaved)
		}
	} else if dstRef.Kind != store.Registry {
		return nil, err // a layout or an archive takes all of them, or none
	}
	return results, err
}

// prepare fills in the defaults, and refuses what it can before any work is done.
func (o *AddOptions) prepare(src, dst string) (srcRef, dstRef store.Ref, err error) {
	if srcRef, err = parseRef(src); err == nil && dst != "" {
		dstRef, err = parseRef(dst)
	}
	switch {
	case err != nil:
	case dstRef.Digest != (v1.Hash{}):
		err = ErrDigestInDestination
	case src == Scratch && dstRef.Name == "":
		err = invalidf("%s has no name to go by; name a DST with a tag", Scratch)
	case src == Scratch && o.Unsupported == Keep:
		err = invalidf("%s has nothing to keep for a platform that gets no rtk", Scratch)
	default:
		err = o.complete()
	}
	return srcRef, dstRef, err
}

func (o *AddOptions) complete() (err error) {
	for _, tag := range o.Tags {
		if !oci.ValidTag(tag) {
			return invalidf("a further tag is a tag alone, such as latest-rtk, and %q is none", tag)
		}
	}
	if o.RTK.Version, err = verify.ParseVersion(o.RTK.Version); err == nil && o.Created.IsZero() {
		o.Created, err = SourceDateEpoch()
	}
	return cmp.Or(err, o.Validate())
}

// selectImages opens the images that a name stands for, given what it parses to.
func selectImages(ctx context.Context, client *store.Client, name string, ref store.Ref) (*store.Selection, error) {
	if name != Scratch {
		return client.Select(ctx, ref)
	}
	resolve := func(context.Context) (store.Image, error) { return scratch().Image, nil }
	return &store.Selection{Store: scratch(), Images: []store.Selected{{ID: Scratch, Resolve: resolve}}}, nil
}

// jobs returns one Job for each twin.
func (o *AddOptions) jobs(ctx context.Context, names naming, to *store.Writer) ([]Job, error) {
	twins, err := names.all()
	if err != nil {
		return nil, err
	} else if len(twins) > 1 && o.ExpectDigest != (v1.Hash{}) {
		return nil, names.src.Ambiguous("an expected digest needs one image")
	} else if len(twins) > 1 && o.Provenance {
		return nil, names.src.Ambiguous("a provenance needs one image")
	}
	var jobs []Job
	for _, twin := range twins {
		job := Job{
			Base: twin.base.Resolve, To: to, Names: twin.names,
			DryRun: o.DryRun, NoClobber: o.NoClobber, Force: o.Force, ExpectDigest: o.ExpectDigest,
		}
		// A docker-archive knows only REPOSITORY:TAG, so a bare tag takes the base's repository.
		if to.Ref().Kind == store.DockerArchive {
			base, err := job.Base(ctx)
			if err != nil {
				return nil, err
			}
			job.Base = func(context.Context) (store.Image, error) { return base, nil }
			repository, _ := oci.SplitName(base.Name)
			for i, name := range job.Names {
				job.Names[i] = qualify(name, repository)
			}
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// run does the jobs in turn, and stops at the first that fails.
func (o *AddOptions) run(ctx context.Context, jobs []Job) (results []Result, err error) {
	jobs[0].Start(ctx) // hashing a local rtk takes about as long as a request
	rtk, err := verify.Open(o.RTK)
	if err != nil {
		return nil, err
	}
	injector, err := Open(ctx, rtk, o.Options)
	if err != nil {
		return nil, err
	}
	if o.Scans != nil && len(o.RTK.Files) > 0 {
		go injector.compressAhead(ctx)
	}
	for _, job := range jobs {
		job.Check = o.Check
		if o.Verify {
			job.Check = both(o.Check, injector.Verify)
		}
		scannedBefore := injector.Scanned()
		result, err := injector.Add(ctx, job)
		if err != nil && len(jobs) > 1 {
			return results, text.WithLines(err, fmt.Sprintf("this stops all %d images; name them one at a time, "+
				"or use `rtk-inject mirror`, which skips what it cannot patch", len(jobs)))
		} else if err != nil {
			return nil, err
		}
		result.Reference, result.Scanned = reference(job.To.Ref(), job.Names[0]), injector.Scanned()-scannedBefore
		if repository, _ := oci.SplitName(job.Names[0]); repository == "" && job.To.Ref().Kind == store.DockerArchive {
			result.warn(errNoRepository)
		}
		if o.Provenance {
			if result.Provenance, err = injector.Provenance(ctx, result); err != nil {
				return append(results, *result), fmt.Errorf("describe the provenance: %w", err)
			}
		}
		results = append(results, *result)
	}
	return results, nil
}

// both returns a check that runs first, unless that is nil, and then second.
func both(first, second func(context.Context, *Result) error) func(context.Context, *Result) error {
	return func(ctx context.Context, result *Result) error {
		if first != nil {
			if err := first(ctx, result); err != nil {
				return err
			}
		}
		return second(ctx, result)
	}
}

func parseRef(s string) (store.Ref, error) {
	ref, err := store.ParseRef(s)
	if err != nil {
		return ref, invalidf("%w", err)
	}
	return ref, nil
}

// connect returns a client, and has rtk's download share its settings and the cache.
func connect(opts store.Options, rtk *verify.Options, cacheDir string) (*store.Client, error) {
	client, err := store.NewClient(opts)
	if err != nil {
		return nil, err
	}
	rtk.CacheDir, rtk.Client = cmp.Or(rtk.CacheDir, cacheDir), cmp.Or(rtk.Client, client.HTTP())
	if rtk.Progress == nil {
		rtk.Progress = opts.Progress
	}
	return client, nil
}
