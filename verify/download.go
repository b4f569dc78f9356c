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
		data, sum, err := r.archive(ctx, b)
		if b.guess && errors.Is(err, errNoAsset) {
			continue
		} else if err != nil {
			return nil, err
		}
		path := filepath.Join("v"+r.Version(), b.asset)
		if dir == "" {
			err = r.keep(b, sum, data)
		} else if err = os.MkdirAll(filepath.Join(dir, "v"+r.Version()), 0o777); err == nil {
			err = renameio.WriteFile(filepath.Join(dir, path), data, 0o666)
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

// failure is a download that is not to be tried again just yet.
type failure struct {
	err   error
	until time.Time
}

// loadPatiently repeats a failure for twenty times as long as it took, up to a
// minute. Otherwise each of a mirror's images would wait for it in turn.
func (r *Release) loadPatiently(ctx context.Context, b build) (*Binary, error) {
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
	// An executable with a pin of its own is cached bare, to save unpacking it.
	bare := b.binary != "" && !hasEditions(r.Version())
	if data, ok := r.cached(b, b.binary); ok && bare {
		return newBinary(r.Version(), data, b.binary)
	}
	data, sum, err := r.archive(ctx, b)
	if err != nil {
		return nil, err
	}
	bin, err := newBinary(r.Version(), data, sum)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", b.asset, err)
	case b.binary != "" && bin.digest != b.binary:
		return nil, mismatch("rtk in "+b.asset, ErrChecksum, bin.digest, []digest.Digest{b.binary},
			"the built-in pins disagree with each other; please report this")
	case bin.elf.Arch != b.arch:
		return nil, fmt.Errorf("%s holds a build for %s, not %s; check the mirror", b.asset, bin.elf.Arch, b.arch)
	case bare:
		_ = r.keep(b, b.binary, bin.data)
	}
	return bin, nil
}

// archive returns a verified asset, from the cache if it can.
func (r *Release) archive(ctx context.Context, b build) ([]byte, digest.Digest, error) {
	for _, want := range b.accept {
		if data, ok := r.cached(b, want); ok {
			return data, want, nil
		}
	}
	var failure error
	var lastSum digest.Digest
	for range 3 { // a broken or garbled transfer may be a passing fault
		data, again, err := r.download(ctx, b.from)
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
		sum := digest.FromBytes(data)
		if slices.Contains(b.accept, sum) {
			_ = r.keep(b, sum, data)
			return data, sum, nil
		}
		failure = mismatch(redact(b.from), ErrChecksum, sum, b.accept,
			"the download was discarded; check the URL and the digests given")
		if sum == lastSum {
			break
		}
		lastSum = sum
	}
	return nil, "", failure
}

// download also reports whether a failure is worth another try.
func (r *Release) download(ctx context.Context, location string) (data []byte, again bool, err error) {
	if path, ok := localPath(location); ok {
		if data, err = readFile(path); errors.Is(err, fs.ErrNotExist) {
			err = errNoAsset
		}
		return data, false, err
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, false, errors.New("not a valid URL")
	}
	resp, err := cmp.Or(r.opts.Client, http.DefaultClient).Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, false, failed.Err // its URL may be a signed one
	} else if err != nil {
		return nil, false, err
	}
	defer func() { resp.Body.Close() }() // whichever body is there by then
	if resp.StatusCode == http.StatusNotFound {
		return nil, false, fmt.Errorf("%w (404)", errNoAsset)
	} else if resp.StatusCode != http.StatusOK {
		return nil, false, errors.New(resp.Status)
	}
	if r.opts.Progress != nil {
		resp.Body = r.opts.Progress("downloading "+r.String(), resp.ContentLength, resp.Body)
	}
	data, err = readBounded(resp.Body, resp.ContentLength)
	return data, ctx.Err() == nil && !errors.Is(err, errTooLarge), err
}

func assetURL(base, version, asset string) string {
	return strings.TrimRight(cmp.Or(base, releasesURL), "/") + "/v" + version + "/" + asset
}

// cached trusts the cache no more than a download.
func (r *Release) cached(b build, want digest.Digest) ([]byte, bool) {
	data, ok := cache.Dir(r.opts.CacheDir).Get(cache.Releases, b.asset+"@"+want.String())
	return data, ok && digest.FromBytes(data) == want
}

// keep caches data under the asset's name too: one list of digests may serve several assets.
func (r *Release) keep(b build, sum digest.Digest, data []byte) error {
	return cache.Dir(r.opts.CacheDir).Put(cache.Releases, b.asset+"@"+sum.String(), data)
}
