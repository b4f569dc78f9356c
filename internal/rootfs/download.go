package rootfs

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/verify"
)

// scanner makes the listing of one layer.
type scanner struct {
	*listingWriter
	cache  *Cache
	wanted *contentFilter
	// required says which files must be read, and how much of each. Its keys are their
	// positions in the layer.
	required map[int]depth
	content  *bufio.Reader
	hashed   int64
}

// list downloads a layer and returns its listing. For a layer that is only planned, it makes
// the listing from the plan. It reads the content of the files that were announced with
// Expect, and of those at the positions in the required map.
func (b *Base) list(ctx context.Context, l *baseLayer, required map[int]depth) (*listing, error) {
	newScanner := func() *scanner {
		const sniffSize = 1024
		return &scanner{newListingWriter(), b.cache, b.wanted, required, bufio.NewReaderSize(nil, sniffSize), 0}
	}
	if l.plan != nil {
		return newScanner().listPlan(ctx, l.plan)
	} else if b.open == nil {
		return nil, ErrNotCached
	}
	release, err := reserve(ctx, b.cache.init().downloads, downloadCost(l.desc))
	if err != nil {
		return nil, err
	}
	defer release()
	return oci.Reread(func() (*listing, error) {
		s := newScanner()
		err := oci.ReadEntries(ctx, b.open, l.desc, func(h *tar.Header, content io.Reader) error { return s.visit(ctx, h, content) })
		if err != nil {
			return nil, err
		}
		b.cache.scanned.Add(l.desc.Size)
		return s.finish()
	})
}

// visit adds one entry of the layer's tar to the listing.
func (s *scanner) visit(ctx context.Context, h *tar.Header, content io.Reader) error {
	r := &record{Name: h.Name, Entry: entryOf(h)}
	if r.Entry.Type != tar.TypeReg {
		return s.add(r, headerOnly)
	}
	size, required := oci.HashedSize(h), s.required[s.count+1]
	read := max(required, s.wanted.depthOf(h.Name, h.Size))
	s.content.Reset(io.LimitReader(content, size))
	if read == headerOnly && size <= maxAccountsSize {
		if head, _ := s.content.Peek(s.content.Size()); startsWithAccount(head) {
			read = withContent
		}
	}
	switch {
	case read == headerOnly:
		return s.add(r, headerOnly)
	case size > maxHashedSize && (required > headerOnly || path.Base(h.Name) == "rtk"):
		return fmt.Errorf("%s holds over %d GiB, which is the limit for a file that matters to rtk", h.Name, maxHashedSize>>30)
	case required == headerOnly && (s.hashed+size > maxHashedSize || len(s.listing.Depths) >= maxFilesRead/2):
		return s.add(r, headerOnly) // skip the content, since no look-up has needed it yet
	}
	s.hashed += size
	if err := s.inspect(ctx, r, read); err != nil {
		return err
	}
	return s.add(r, read)
}

// inspect reads the current file, and stores in the record its digest and any ELF headers,
// accounts or settings. Only a program, a passwd or group file, or a settings file is held in
// memory. Any other file is just hashed.
func (s *scanner) inspect(ctx context.Context, r *record, read depth) (err error) {
	e := &r.Entry
	e.Inspected = true
	head, _ := s.content.Peek(s.content.Size()) // the next read meets the error again
	isProgram := bytes.HasPrefix(head, []byte(elf.ELFMAG)) && e.Size <= maxELFSize
	isAccounts := (isAccountsName(path.Base(r.Name)) || accountRow.Match(head)) && e.Size <= maxAccountsSize
	isSettings := read == withBytes && e.Size <= maxSettingsSize
	if !isProgram && !isAccounts && !isSettings {
		e.Digest, err = digest.FromReader(s.content)
		return err
	}
	if isProgram && e.Size > maxELFInMemory {
		if spool, err := oci.Spool(); err == nil { // without a TMPDIR, it is read into memory after all
			defer spool.Close()
			return s.inspectLargeProgram(e, spool)
		}
	}

	release, err := reserve(ctx, s.cache.init().buffers, e.Size)
	if err != nil {
		return err
	}
	defer release()
	data := make([]byte, e.Size)
	if _, err := io.ReadFull(s.content, data); err != nil {
		return err
	}
	e.Digest = digest.FromBytes(data)
	if isSettings {
		r.Data = data
	}
	if isProgram {
		if facts, err := verify.ReadELF(data); err == nil {
			e.ELF = &facts
		}
	} else if isAccounts {
		e.Accounts = redactAccounts(string(data))
	}
	return nil
}

// maxELFInMemory is the size of the largest program that is inspected in memory. rtk is smaller.
const maxELFInMemory = 20 << 20

// inspectLargeProgram hashes a program while copying it to a temporary file, and then reads
// its ELF headers from there. That keeps the program out of memory.
func (s *scanner) inspectLargeProgram(e *Entry, spool *os.File) (err error) {
	if e.Digest, err = digest.FromReader(io.TeeReader(s.content, oci.Reclaiming(spool))); err != nil {
		return err
	} else if size, err := spool.Seek(0, io.SeekCurrent); err != nil || size != e.Size {
		return cmp.Or(err, io.ErrUnexpectedEOF)
	}
	return oci.WithMapped(spool, e.Size, func(data []byte) error {
		if facts, err := verify.ReadELF(data); err == nil {
			e.ELF = &facts
		}
		return nil
	})
}

// listPlan returns the listing that a planned layer will have once it is built. It takes each
// file's digest from the plan, and opens only the files in s.required.
func (s *scanner) listPlan(ctx context.Context, plan *Plan) (*listing, error) {
	for _, h := range plan.dirs.sorted() {
		if err := s.add(&record{Name: h.Name, Entry: entryOf(h)}, headerOnly); err != nil {
			return nil, err
		}
	}
	for _, f := range plan.Files {
		r, read := &record{Name: f.RealPath, Entry: *f.entry()}, s.required[s.count+1]
		if f.Binary != nil {
			facts := f.Binary.ELF()
			r.Entry.ELF, r.Entry.Inspected = &facts, true
		}
		if read > headerOnly {
			if err := s.inspectItem(ctx, f.Item, r, read); err != nil {
				return nil, err
			}
		}
		if err := s.add(r, read); err != nil {
			return nil, err
		}
	}
	return s.finish()
}

func (s *scanner) inspectItem(ctx context.Context, item Item, r *record, read depth) error {
	if item.Open == nil {
		return ErrNotCached
	}
	content, err := item.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	s.content.Reset(content)
	return s.inspect(ctx, r, read)
}
