package verify

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// maxSize limits an archive and an executable. rtk's are under 20 MB.
const maxSize = 256 << 20

var errTooLarge = fmt.Errorf("over the limit of %d MiB", maxSize>>20)

// content is a private copy of a file, so its bytes cannot change after they
// were hashed. It is either in memory or in a temporary file without a name.
type content struct {
	data   []byte
	file   *os.File
	size   int64
	digest digest.Digest
}

// A copier copies and hashes a stream that is expected to have the given size.
type copier func(r io.Reader, size int64) (content, error)

// inMemory copies a stream into memory and hashes it. It is used for rtk, which is
// small, so that adding rtk works without a writable TMPDIR.
func inMemory(r io.Reader, size int64) (content, error) {
	data, err := readBounded(r, size)
	return content{data: data, size: int64(len(data)), digest: digest.FromBytes(data)}, err
}

// onDisk copies a stream into a temporary file and hashes it. It is used for extra
// tools, which may be large. The file is closed when it is garbage collected.
func onDisk(r io.Reader, size int64) (c content, err error) {
	if size > maxSize {
		return content{}, errTooLarge
	}
	if c.file, err = oci.Spool(); err != nil {
		return content{}, err
	}
	sum := digest.SHA256.Digester()
	if c.size, err = io.Copy(io.MultiWriter(oci.Reclaiming(c.file), sum.Hash()), io.LimitReader(r, maxSize+1)); c.size > maxSize {
		err = errTooLarge
	}
	if err != nil {
		c.file.Close()
		return content{}, err
	}
	c.digest = sum.Digest()
	return c, nil
}

// readFile copies a local file.
func (copyFrom copier) readFile(path string) (content, error) {
	f, err := os.Open(path)
	if err != nil {
		return content{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return content{}, err
	}
	return copyFrom(f, info.Size())
}

func (c content) reader() *io.SectionReader {
	if c.file != nil {
		return io.NewSectionReader(c.file, 0, c.size)
	}
	return io.NewSectionReader(bytes.NewReader(c.data), 0, c.size)
}

func (c content) hasPrefix(magic string) bool {
	head := make([]byte, len(magic))
	n, _ := c.reader().ReadAt(head, 0) // a file that is too short simply does not match
	return string(head[:n]) == magic
}

// readELF parses the content as an ELF file. A temporary file is mapped into memory,
// so that only the parts that are parsed get loaded.
func (c content) readELF() (ELF, error) {
	if c.file == nil || c.size == 0 {
		return ReadELF(c.data)
	}
	var facts ELF
	err := oci.WithMapped(c.file, c.size, func(data []byte) (err error) {
		facts, err = ReadELF(data)
		return err
	})
	return facts, err
}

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
