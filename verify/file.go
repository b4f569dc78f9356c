package verify

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"
)

// fileBuilds verifies the user's files, and keeps one for each architecture.
func (r *Release) fileBuilds(pins []Pin) ([]build, error) {
	var builds []build
	for _, file := range r.opts.Files {
		b, err := r.fileBuild(file, pins)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(builds, func(other build) bool { return other.arch == b.arch }); i < 0 {
			builds = append(builds, b)
		} else if builds[i], err = preferStatic(builds[i], b); err != nil {
			return nil, err
		}
	}
	return builds, nil
}

// preferStatic chooses between two files for one architecture.
func preferStatic(a, b build) (build, error) {
	first, errFirst := a.unpack()
	second, errSecond := b.unpack()
	switch {
	case errFirst != nil || errSecond != nil:
		return build{}, cmp.Or(errFirst, errSecond)
	case first.elf.Static() == second.elf.Static() && first.Digest() != second.Digest():
		return build{}, fmt.Errorf("%w: %s and %s are different builds for %s; pass one", ErrOptions, a.asset, b.asset, b.arch)
	case second.elf.Static() && !first.elf.Static():
		return b, nil
	}
	return a, nil
}

// fileBuild verifies one of the user's files. An archive is unpacked in the
// background, so that a run which finds its twin current need not wait for that.
func (r *Release) fileBuild(path string, pins []Pin) (build, error) {
	file, err := copier(inMemory).readFile(path)
	if err != nil {
		return build{}, fmt.Errorf("read rtk from %s: %w", path, err)
	}
	b := build{asset: path, fileDigest: file.digest}
	if b.accept, err = r.verifyFile(path, file, pins); err != nil {
		return build{}, err
	}
	b.unpack = sync.OnceValues(func() (*Binary, error) {
		bin, err := newBinary(r.Version(), file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return bin, nil
	})
	if b.arch = archiveArch(file); b.arch != "" {
		go b.unpack() //nolint:errcheck // Release.Binary reports it
		return b, nil
	}
	bin, err := b.unpack()
	if err == nil {
		b.arch = bin.elf.Arch
	}
	return b, err
}

// verifyFile checks a local file against the built-in digests or, for a version
// without any, against those that the user supplied. It returns the digest by which
// [Release.Digests] identifies the file.
func (r *Release) verifyFile(path string, file content, pins []Pin) ([]digest.Digest, error) {
	sum := file.digest
	if len(pins) == 0 {
		if want := vouchedFor(filepath.Base(path), r.sums); !slices.Contains(want, sum) {
			return nil, mismatch(path, ErrChecksum, sum, want, "fetch the file again, or correct the digest")
		}
	} else if i := slices.IndexFunc(pins, func(p Pin) bool { return p.has(sum) }); i < 0 {
		subject := path + " is not rtk " + r.Version()
		if want := pinDigests(pins, isArchive(file)); len(want) > 0 {
			return nil, mismatch(subject, ErrPinned, sum, want)
		}
		return nil, mismatch(subject, ErrChecksum, sum, pinDigests(pins, true),
			"only this version's release archives have built-in digests, so pass the archive")
	} else if !hasEditions(r.Version()) {
		// Before rtk 1.0 an archive holds only the executable, so either file gives the same
		// image. Identify both by the archive's digest.
		sum = pins[i].Archive
	}
	return []digest.Digest{sum}, nil
}

// vouchedFor returns the user's digests that are listed for a file name. If there are
// none, the file may have been renamed, so it returns all of them.
func vouchedFor(name string, sums []checksum) []digest.Digest {
	var named, all []digest.Digest
	for _, sum := range sums {
		all = append(all, sum.digest)
		if sum.name == name {
			named = append(named, sum.digest)
		}
	}
	if len(named) > 0 {
		return named
	}
	return all
}

func (p Pin) has(sum digest.Digest) bool { return sum == p.Archive || sum == p.Binary }

func pinDigests(pins []Pin, ofArchives bool) []digest.Digest {
	var all []digest.Digest
	for _, p := range pins {
		if ofArchives {
			all = append(all, p.Archive)
		} else if p.Binary != "" {
			all = append(all, p.Binary)
		}
	}
	return all
}
