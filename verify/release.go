// Package verify obtains rtk, and other pinned executables, and proves that
// they are the expected ones.
//
// [Open] determines the digests that a version must have, and [Release.Binary] reads
// or downloads the executable. Nothing is unpacked, cached or returned before its
// SHA-256 has matched, and no option turns that check off.
package verify

import (
	"cmp"
	"context"
	_ "crypto/sha256" // for go-digest
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

var (
	// ErrChecksum means that bytes did not have the expected digest.
	ErrChecksum = errors.New("checksum mismatch")
	// ErrNoBuild means that a release has no build for an architecture.
	ErrNoBuild = errors.New("no build")
	// ErrNoFile is returned together with ErrNoBuild if rtk is published for the
	// architecture, but none of Options.Files is a build for it.
	ErrNoFile = errors.New("among the files given")
	// ErrOptions means that the Options are invalid, or do not identify a release.
	ErrOptions = errors.New("cannot tell which rtk to use")
	// ErrNoDigest means that the version has no built-in digest, and that the options
	// supply none. It wraps ErrOptions.
	ErrNoDigest = fmt.Errorf("%w: there is no built-in digest for that version", ErrOptions)
	// ErrNoAssets means that the checksums files list none of rtk's Linux archives, so
	// there is nothing to download. It wraps ErrOptions.
	ErrNoAssets = fmt.Errorf("%w: the checksums list no Linux asset", ErrOptions)
	// ErrPinned means that a file, or a digest that the user supplied, differs from the
	// built-in digest for that version. It wraps ErrChecksum.
	ErrPinned = fmt.Errorf("%w with the built-in digest", ErrChecksum)
	// ErrDownload means that rtk could not be downloaded.
	ErrDownload = errors.New("download")
)

// Options say which rtk is meant. The zero value is the default version,
// downloaded from GitHub.
type Options struct {
	Version string
	// Files are local release archives or bare executables. If any are given, nothing is
	// downloaded, and only their architectures are available.
	Files []string
	// SHA256 and ChecksumFiles give the digests for a version that has no pin.
	SHA256        []string
	ChecksumFiles []string
	// BaseURL is a URL or folder that holds v<version>/<asset>.
	BaseURL string
	// CacheDir keeps downloads. Empty means no cache.
	CacheDir string
	// Client makes the downloads. Nil means http.DefaultClient.
	Client *http.Client
	// Progress, if set, may wrap the body of each download.
	Progress func(label string, size int64, body io.ReadCloser) io.ReadCloser
}

// Release is one version of rtk, or of a [Tool]. It is safe for concurrent use.
type Release struct {
	tool     string // the tool's name; empty for rtk
	opts     Options
	sums     []checksum // the digests that the user supplied
	builds   []build    // in order of preference
	tools    sync.Map   // from a Tool's description to its Release
	binaries flight.Group[string, *Binary]
	failures sync.Map // from a build's location and architecture to its last failure
}

// build is one file that may hold the executable for an architecture.
type build struct {
	arch   string
	asset  string
	from   string          // the asset's URL or path
	member string          // a tool's path in the asset
	accept []digest.Digest // what the asset may hash to
	binary digest.Digest   // what the executable must hash to, if known
	guess  bool            // the user's digests came without file names, so this asset may not exist

	// These are set if the user gave a file.
	fileDigest digest.Digest
	unpack     func() (*Binary, error)
}

var versionPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// ParseVersion validates an rtk version and removes a leading "v". For an empty string
// it returns DefaultVersion.
func ParseVersion(version string) (string, error) {
	v := cmp.Or(version, DefaultVersion)
	if len(v) > 1 && v[0] == 'v' && '0' <= v[1] && v[1] <= '9' {
		v = v[1:]
	}
	if !versionPattern.MatchString(v) {
		return "", fmt.Errorf("%w: version %q cannot be part of a tag; use letters, digits, '.', '_' and '-'", ErrOptions, version)
	}
	return v, nil
}

// Open checks opts and any files that they name. It uses no network.
func Open(opts Options) (_ *Release, err error) {
	if opts.Version, err = ParseVersion(opts.Version); err != nil {
		return nil, err
	}
	sums, err := vouched(opts)
	if err != nil {
		return nil, err
	}
	pins := slices.DeleteFunc(Pins(), func(p Pin) bool { return p.Version != opts.Version })
	if err := agreeWithPins(sums, pins); err != nil {
		return nil, err
	}
	r := &Release{opts: opts, sums: sums}
	switch {
	case len(pins) == 0 && len(sums) == 0:
		return nil, fmt.Errorf("%w (%s)", ErrNoDigest, opts.Version)
	case len(opts.Files) > 0:
		r.builds, err = r.fileBuilds(pins)
	case len(pins) > 0:
		for _, p := range pins {
			r.builds = append(r.builds, build{arch: p.Arch, asset: p.Asset, accept: []digest.Digest{p.Archive}, binary: p.Binary})
		}
	default:
		r.builds, err = vouchedBuilds(opts.Version, sums)
	}
	if err != nil {
		return nil, err
	}
	for i, b := range r.builds {
		r.builds[i].from = assetURL(opts.BaseURL, opts.Version, b.asset)
	}
	return r, nil
}

func agreeWithPins(sums []checksum, pins []Pin) error {
	for _, sum := range sums {
		named := slices.DeleteFunc(slices.Clone(pins), func(p Pin) bool { return sum.name != "" && sum.name != p.Asset })
		if len(named) > 0 && !slices.ContainsFunc(named, func(p Pin) bool { return p.has(sum.digest) }) {
			return mismatch("the digest given for rtk "+pins[0].Version, ErrPinned, sum.digest, pinDigests(named, true))
		}
	}
	return nil
}

func vouchedBuilds(version string, sums []checksum) ([]build, error) {
	var builds []build
	for _, t := range targets {
		b := build{arch: t.arch, asset: t.asset(version), guess: true}
		for _, sum := range sums {
			if sum.name == b.asset {
				b.accept, b.guess = []digest.Digest{sum.digest}, false
				break
			} else if sum.name == "" {
				b.accept = append(b.accept, sum.digest)
			}
		}
		if len(b.accept) > 0 {
			builds = append(builds, b)
		}
	}
	if len(builds) == 0 {
		return nil, fmt.Errorf("%w such as %s", ErrNoAssets, targets[0].asset(version))
	}
	return builds, nil
}

// Version returns the release's version, without a leading v.
func (r *Release) Version() string { return r.opts.Version }

// String returns the name and the version, as in "rtk 0.50.0".
func (r *Release) String() string {
	return strings.TrimSpace(cmp.Or(r.tool, "rtk") + " " + r.Version())
}

// Digests returns the sorted digests that are accepted for an architecture's build, or
// for all builds if arch is empty. It downloads nothing, so it is a cheap way to check
// whether an image has this release, and whether a build exists for the architecture.
func (r *Release) Digests(arch string) []digest.Digest {
	var all []digest.Digest
	for _, b := range r.builds {
		if arch == "" || b.arch == arch {
			all = append(all, b.accept...)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Binary returns the executable for an architecture: a static build if there is one.
func (r *Release) Binary(ctx context.Context, arch string) (*Binary, error) {
	return r.binaries.Do(ctx, arch, func() (*Binary, error) {
		for _, b := range r.builds {
			if b.arch != arch {
				continue
			}
			if b.unpack != nil {
				return b.unpack()
			}
			if bin, err := r.loadUnlessFailing(ctx, b); !b.guess || !errors.Is(err, errNoAsset) {
				return bin, err
			}
		}
		published := slices.ContainsFunc(targets, func(t target) bool { return t.arch == arch })
		if published && len(r.opts.Files) > 0 {
			return nil, fmt.Errorf("%s has %w for %s %w", r, ErrNoBuild, arch, ErrNoFile)
		}
		return nil, fmt.Errorf("%s has %w for %s", r, ErrNoBuild, arch)
	})
}

// mismatch returns an error that lists the actual digest and the expected ones,
// followed by any lines of advice.
func mismatch(subject string, cause error, got digest.Digest, want []digest.Digest, advice ...string) error {
	lines, label := []string{"  got  " + got.String()}, "  want "
	for _, d := range want {
		lines, label = append(lines, label+d.String()), "    or "
	}
	return text.WithLines(fmt.Errorf("%s: %w", subject, cause), append(lines, advice...)...)
}
