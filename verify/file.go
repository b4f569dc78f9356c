package verify

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"
)

// fileBuilds checks the user's files, and keeps one for each architecture.
func (r *Release) fileBuilds(pins []Pin, sums []checksum) ([]build, error) {
	var builds []build
	for _, file := range r.opts.Files {
		b, err := r.fileBuild(file, pins, sums)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(builds, func(other build) bool { return other.arch == b.arch })
		switch {
		case i < 0:
			builds = append(builds, b)
		case builds[i].file.elf.Static() != b.file.elf.Static():
			if b.file.elf.Static() {
				builds[i] = b
			}
		case builds[i].file.digest != b.file.digest:
			return nil, fmt.Errorf("%w: %s and %s are different builds for %s; pass one", ErrOptions, builds[i].asset, file, b.arch)
		}
	}
	return builds, nil
}

func (r *Release) fileBuild(file string, pins []Pin, sums []checksum) (build, error) {
	data, err := readFile(file)
	if err != nil {
		return build{}, fmt.Errorf("read rtk from %s: %w", file, err)
	}
	sum := digest.FromBytes(data)
	b := build{asset: file, accept: []digest.Digest{sum}}

	if len(pins) == 0 {
		if want := vouchedFor(filepath.Base(file), sums); !slices.Contains(want, sum) {
			return build{}, mismatch(file, ErrChecksum, sum, want, "fetch the file again, or correct the digest")
		}
	} else if i := slices.IndexFunc(pins, func(p Pin) bool { return p.has(sum) }); i < 0 {
		subject := file + " is not rtk " + r.Version()
		if want := pinDigests(pins, isArchive(data)); len(want) > 0 {
			return build{}, mismatch(subject, ErrPinned, sum, want)
		}
		return build{}, mismatch(subject, ErrChecksum, sum, pinDigests(pins, true),
			"only this version's release archives are pinned, so pass the archive")
	} else if !hasEditions(r.Version()) {
		// The archive holds the executable alone, so both make the same image.
		b.accept[0] = pins[i].Archive
	}

	if b.file, err = newBinary(r.Version(), data, sum); err != nil {
		return build{}, fmt.Errorf("%s: %w", file, err)
	}
	b.arch = b.file.elf.Arch
	return b, nil
}

// vouchedFor returns the digests listed under name, or all if it was renamed.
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

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return readBounded(f, info.Size())
}

var errTooLarge = fmt.Errorf("over the limit of %d MiB", maxSize>>20)

// readBounded reads all of r, which is expected to hold size bytes.
func readBounded(r io.Reader, size int64) ([]byte, error) {
	if size > maxSize {
		return nil, errTooLarge
	}
	buf := bytes.NewBuffer(make([]byte, 0, max(size, 0)+bytes.MinRead))
	if _, err := buf.ReadFrom(io.LimitReader(r, maxSize+1)); err != nil {
		return nil, err
	}
	if buf.Len() > maxSize {
		return nil, errTooLarge
	}
	return buf.Bytes(), nil
}
