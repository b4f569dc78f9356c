package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/cache"
)

const (
	releasesURL     = "https://github.com/rtk-ai/rtk/releases/download"
	downloadTimeout = 10 * time.Minute
)

var errNoAsset = errors.New("no such release asset")

// Fetch puts the release's archives for the given architectures, or for all,
// into dir as v<version>/<asset>, so that dir can serve as Options.BaseURL.
// With an empty dir it fills the cache. It returns the files' relative paths.
func (r *Release) Fetch(ctx context.Context, dir string, archs ...string) ([]string, error) {
	if len(r.opts.Files) > 0 || r.tool != "" {
		return nil, fmt.Errorf("%w: only rtk's downloads can be fetched, not a file or a tool", ErrOptions)
	}
	var paths, fetched []string
	for _, b := range r.builds {
		if len(archs) > 0 && !slices.Contains(archs, b.arch) || slices.Contains(fetched, b.arch) {
			continue
		}
		file, err := r.archive(ctx, b)
		if b.guess && errors.Is(err, errNoAsset) {
			continue
		} else if err != nil {
			return nil, err
		}
		path := filepath.Join("v"+r.Version(), b.asset)
		if dir == "" {
			err = r.keep(b, file)
		} else if err = os.MkdirAll(filepath.Join(dir, "v"+r.Version()), 0o777); err == nil {
			err = renameio.WriteFile(filepath.Join(dir, path), file.data, 0o666)
		}
		if err != nil {
			return nil, fmt.Errorf("save %s: %w", b.asset, err)
		}
		paths, fetched = append(paths, path), append(fetched, b.arch)
	}
	for _, arch := range archs {
		if !slices.Contains(fetched, arch) {
			return nil, fmt.Errorf("rtk %s has %w for %s", r.Version(), ErrNoBuild, arch)
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("rtk %s has %w for Linux at %s", r.Version(), ErrNoBuild, redact(assetURL(r.opts.BaseURL, r.Version(), "")))
	}
	return paths, nil
}

// failure is the error of a failed download, and the time until which it is returned
// without another attempt.
type failure struct {
	err   error
	until time.Time
}

// loadUnlessFailing downloads and verifies a build, unless that failed recently. A
// failure is remembered for twenty times as long as the attempt took, up to a minute.
// Otherwise a run over many images would wait for the same failing download once for
// each image.
func (r *Release) loadUnlessFailing(ctx context.Context, b build) (*Binary, error) {
	if last, ok := r.failures.Load(b.from + b.arch); ok && time.Now().Before(last.(failure).until) {
		return nil, last.(failure).err
	}
	began := time.Now()
	bin, err := r.load(ctx, b)
	if err != nil && ctx.Err() == nil {
		r.failures.Store(b.from+b.arch, failure{err, time.Now().Add(min(20*time.Since(began), time.Minute))})
	}
	return bin, err
}

func (r *Release) load(ctx context.Context, b build) (*Binary, error) {
	if r.tool != "" {
		return r.loadTool(ctx, b)
	}
	// If the executable's own digest is built in, cache it unpacked too, so that later
	// runs need not unpack the archive. From rtk 1.0 the archive is always needed, for its
	// licence files.
	bare := b.binary != "" && !hasEditions(r.Version())
	if file, ok := r.cached(b, b.binary); ok && bare {
		return newBinary(r.Version(), file)
	}
	file, err := r.archive(ctx, b)
	if err != nil {
		return nil, err
	}
	bin, err := newBinary(r.Version(), file)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", b.asset, err)
	case b.binary != "" && bin.Digest() != b.binary:
		return nil, mismatch("rtk in "+b.asset, ErrChecksum, bin.Digest(), []digest.Digest{b.binary},
			"the built-in pins disagree with each other; please report this")
	case bin.elf.Arch != b.arch:
		return nil, fmt.Errorf("%s holds a build for %s, not %s; check the mirror", b.asset, bin.elf.Arch, b.arch)
	case bare:
		_ = r.keep(b, bin.content)
	}
	bin.source = r.source(b, file.digest)
	return bin, nil
}

// archive returns a verified asset, from the cache if it can.
func (r *Release) archive(ctx context.Context, b build) (content, error) {
	for _, want := range b.accept {
		if file, ok := r.cached(b, want); ok {
			return file, nil
		}
	}
	var failure error
	var lastSum digest.Digest
	for range 3 { // retry, because the transfer may have been cut off or corrupted
		file, again, err := r.download(ctx, b.from)
		if err != nil {
			failure = fmt.Errorf("%w %s: %w", ErrDownload, redact(b.from), err)
			if r.tool != "" {
				failure = fmt.Errorf("download %s: %w", redact(b.from), err)
			}
			if again {
				continue
			}
			break
		}
		sum := file.digest
		if slices.Contains(b.accept, sum) {
			_ = r.keep(b, file)
			return file, nil
		}
		failure = mismatch(redact(b.from), ErrChecksum, sum, b.accept,
			"the download was discarded; check the URL and the digests given")
		if sum == lastSum {
			break
		}
		lastSum = sum
	}
	return content{}, failure
}

// download copies a URL or a local file. It also reports whether a failure is worth another try.
func (r *Release) download(ctx context.Context, location string) (file content, again bool, err error) {
	if path, ok := localPath(location); ok {
		if file, err = r.copier().readFile(path); errors.Is(err, fs.ErrNotExist) {
			err = errNoAsset
		}
		return file, false, err
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return content{}, false, errors.New("not a valid URL")
	}
	resp, err := cmp.Or(r.opts.Client, http.DefaultClient).Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return content{}, false, failed.Err // leave out the URL, whose query may hold a secret
	} else if err != nil {
		return content{}, false, err
	}
	defer func() { resp.Body.Close() }() // a closure, because resp.Body may be replaced below
	if resp.StatusCode == http.StatusNotFound {
		return content{}, false, fmt.Errorf("%w (404)", errNoAsset)
	} else if resp.StatusCode != http.StatusOK {
		return content{}, false, errors.New(resp.Status)
	}
	if r.opts.Progress != nil {
		resp.Body = r.opts.Progress("downloading "+r.String(), resp.ContentLength, resp.Body)
	}
	file, err = r.copier()(resp.Body, resp.ContentLength)
	return file, ctx.Err() == nil && !errors.Is(err, errTooLarge), err
}

func assetURL(base, version, asset string) string {
	return strings.TrimRight(cmp.Or(base, releasesURL), "/") + "/v" + version + "/" + asset
}

func (r *Release) copier() copier {
	if r.tool != "" {
		return onDisk
	}
	return inMemory
}

// cached returns a file from the cache, if it is there and has the wanted digest.
func (r *Release) cached(b build, want digest.Digest) (content, bool) {
	value, size, ok := cache.Dir(r.opts.CacheDir).OpenUnchecked(cache.Releases, b.cacheKey(want))
	if !ok {
		return content{}, false
	}
	defer value.Close()
	file, err := r.copier()(value, size)
	return file, err == nil && file.digest == want
}

func (r *Release) keep(b build, file content) error {
	return cache.Dir(r.opts.CacheDir).PutFrom(cache.Releases, b.cacheKey(file.digest), file.reader())
}

// cacheKey returns the key under which a verified file is cached. It includes the
// asset's name, because the user's digests may be accepted for several assets, and one
// asset must not be returned for another.
func (b build) cacheKey(sum digest.Digest) string { return b.asset + "@" + sum.String() }
