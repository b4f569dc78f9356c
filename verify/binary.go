package verify

import (
	"archive/tar"
	"bytes"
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

// maxSize bounds an archive and an executable. rtk's are under 20 MB.
const maxSize = 256 << 20

// Binary is an executable, rtk or a [Tool], whose digest has been checked. Only this package
// makes one, so unverified bytes cannot reach a layer.
type Binary struct {
	name     string
	version  string
	origin   Origin
	data     []byte
	digest   digest.Digest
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
func (b *Binary) Digest() digest.Digest { return b.digest }

// ELF returns the executable's platform and what it needs to run.
func (b *Binary) ELF() ELF { return b.elf }

// Reader returns a new reader of the executable.
func (b *Binary) Reader() *bytes.Reader { return bytes.NewReader(b.data) }

// Licences returns the text of each licence file in the release, by name.
func (b *Binary) Licences() map[string]string { return maps.Clone(b.licences) }

// newBinary takes a release archive or a bare executable whose digest, sum,
// has been accepted.
func newBinary(version string, data []byte, sum digest.Digest) (*Binary, error) {
	b := &Binary{name: "rtk", version: version, origin: Origin{Digest: sum}, data: data, digest: sum}
	var err error
	if isArchive(data) {
		if b.data, b.licences, err = unpack(data); err != nil {
			return nil, fmt.Errorf("not an rtk release archive: %w", err)
		}
		b.digest = digest.FromBytes(b.data)
	}
	if b.elf, err = ReadELF(b.data); err != nil {
		return nil, fmt.Errorf("%w; a Linux build of rtk is needed", err)
	}
	for _, pin := range Pins() {
		if pin.Version == version && pin.Arch == b.elf.Arch {
			b.origin = Origin{assetURL("", version, pin.Asset), pin.Archive}
		}
	}
	return b, nil
}

func isArchive(data []byte) bool { return bytes.HasPrefix(data, []byte{0x1f, 0x8b}) }

func unpack(archive []byte) (executable []byte, licences map[string]string, err error) {
	zr, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, nil, err
	}
	licences = map[string]string{}
	err = oci.EachEntry(context.Background(), io.LimitReader(zr, maxSize), func(h *tar.Header, content io.Reader) error {
		name := path.Base(h.Name)
		if h.Typeflag != tar.TypeReg || name != "rtk" && !isLicence(name) {
			return nil
		}
		switch data, err := readBounded(content, h.Size); {
		case errors.Is(err, errTooLarge):
			return fmt.Errorf("%s is %w", name, err)
		case err != nil:
			return err
		case name != "rtk":
			licences[name] = string(data)
		case executable != nil:
			return errors.New("it holds two files named rtk")
		default:
			executable = data
		}
		return nil
	})
	if err == nil && executable == nil {
		err = errors.New("it holds no file named rtk")
	}
	return executable, licences, err
}

func isLicence(name string) bool {
	return slices.ContainsFunc([]string{"LICENSE", "LICENCE", "NOTICE", "COPYING"}, func(prefix string) bool {
		return strings.HasPrefix(strings.ToUpper(name), prefix)
	})
}
