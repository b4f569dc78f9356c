package verify

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// Binary is an executable, rtk or a [Tool], whose digest has been verified. Only
// this package makes one, so unverified bytes cannot reach a layer.
type Binary struct {
	name     string
	version  string
	origin   Origin
	source   Source
	content  content
	elf      ELF
	licences map[string]string
}

// Origin is the file that an executable came in.
type Origin struct {
	// URL is where the file is published, without login or query. It is empty
	// for a local file, and never names a mirror of rtk's releases.
	URL    string
	Digest digest.Digest
}

// Name returns the command's name.
func (b *Binary) Name() string { return b.name }

// Origin returns the file that the executable came in.
func (b *Binary) Origin() Origin { return b.origin }

// Version returns the version of rtk, or of the tool.
func (b *Binary) Version() string { return b.version }

// Digest returns the SHA-256 of the executable itself.
func (b *Binary) Digest() digest.Digest { return b.content.digest }

// ELF returns the executable's platform and what it needs to run.
func (b *Binary) ELF() ELF { return b.elf }

// Reader returns a new reader of the executable.
func (b *Binary) Reader() *io.SectionReader { return b.content.reader() }

// Licences returns the text of each licence file in the release, by name.
func (b *Binary) Licences() map[string]string { return maps.Clone(b.licences) }

// newBinary makes a Binary from a release archive or a bare executable. The caller
// must have verified the file's digest.
func newBinary(version string, file content) (*Binary, error) {
	b := &Binary{name: "rtk", version: version, origin: Origin{Digest: file.digest}, content: file}
	var err error
	if isArchive(file) {
		if b.content, b.licences, err = unpack(file); err != nil {
			return nil, fmt.Errorf("not an rtk release archive: %w", err)
		}
	}
	if b.elf, err = b.content.readELF(); err != nil {
		return nil, fmt.Errorf("%w; a Linux build of rtk is needed", err)
	}
	if pin, ok := findPin(version, b.elf.Arch); ok {
		b.origin = Origin{assetURL("", version, pin.Asset), pin.Archive}
	}
	return b, nil
}

func isArchive(file content) bool { return file.hasPrefix("\x1f\x8b") }

// eachFile calls visit for each regular file of a release archive, with the last part of its name.
func eachFile(archive content, visit func(name string, size int64, r io.Reader) error) error {
	zr, err := gzip.NewReader(archive.reader())
	if err != nil {
		return err
	}
	return oci.EachEntry(context.Background(), io.LimitReader(zr, maxSize), func(h *tar.Header, r io.Reader) error {
		if h.Typeflag != tar.TypeReg {
			return nil
		}
		return visit(path.Base(h.Name), h.Size, r)
	})
}

// unpack returns rtk and the licence files of a release archive.
func unpack(archive content) (executable content, licences map[string]string, err error) {
	licences = map[string]string{}
	err = eachFile(archive, func(name string, size int64, r io.Reader) error {
		if name != "rtk" && !isLicence(name) {
			return nil
		}
		switch file, err := inMemory(r, size); {
		case errors.Is(err, errTooLarge):
			return fmt.Errorf("%s is %w", name, err)
		case err != nil:
			return err
		case name != "rtk":
			licences[name] = string(file.data)
		case executable.data != nil:
			return errors.New("it holds two files named rtk")
		default:
			executable = file
		}
		return nil
	})
	if err == nil && executable.data == nil {
		err = errors.New("it holds no file named rtk")
	}
	return executable, licences, err
}

// archiveArch returns the architecture of the rtk in a release archive, and
// unpacks only its first bytes to learn it. It is empty if there is no such rtk.
func archiveArch(archive content) (arch string) {
	_ = eachFile(archive, func(name string, _ int64, r io.Reader) error { // a damaged archive is reported later, by unpack
		if name != "rtk" {
			return nil
		}
		arch = headerArch(r)
		return errors.New("no more is needed")
	})
	return arch
}

func isLicence(name string) bool {
	return slices.ContainsFunc([]string{"LICENSE", "LICENCE", "NOTICE", "COPYING"}, func(prefix string) bool {
		return strings.HasPrefix(strings.ToUpper(name), prefix)
	})
}
