package verify

import (
	"context"
	"slices"

	"github.com/opencontainers/go-digest"
)

// Source says where rtk's executable for one architecture came from, and why it
// was trusted. It holds no login and no local path.
type Source struct {
	// URL is where the file was downloaded. It is empty for a local file.
	URL string
	// Published is where rtk's authors publish a pinned build, and otherwise empty.
	Published string
	// Digest is that of the archive or executable that was verified.
	Digest digest.Digest
	// VouchedBy is "built-in pin", "given digest" or "checksums file".
	VouchedBy string
}

const (
	byPin       = "built-in pin"
	byDigest    = "given digest"
	byChecksums = "checksums file"
)

// Source says where the executable that [Release.Binary] returns comes from. It
// downloads the executable only if the user's digests came without file names, because
// it is then not known in advance which asset matches.
func (r *Release) Source(ctx context.Context, arch string) (Source, error) {
	if i := slices.IndexFunc(r.builds, func(b build) bool { return b.arch == arch }); i >= 0 && !r.builds[i].guess {
		return r.source(r.builds[i], r.builds[i].accept[0]), nil
	}
	bin, err := r.Binary(ctx, arch)
	if err != nil {
		return Source{}, err
	}
	return bin.source, nil
}

// source describes a build whose file had the given digest.
func (r *Release) source(b build, sum digest.Digest) Source {
	s := Source{Digest: sum, VouchedBy: byDigest}
	if b.unpack == nil {
		s.URL = ToolBuild{From: b.from}.URL()
	} else {
		s.Digest = b.fileDigest
	}
	if pin, pinned := findPin(r.Version(), b.arch); pinned {
		s.Published, s.VouchedBy = assetURL("", pin.Version, pin.Asset), byPin
	} else if slices.ContainsFunc(r.sums, func(c checksum) bool { return c.digest == sum && c.listed }) {
		s.VouchedBy = byChecksums
	}
	return s
}
