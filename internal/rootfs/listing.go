package rootfs

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/s2"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

const (
	// listingFormat is the version of the format in which the disk cache stores a listing.
	listingFormat = "listing-1"
	listingBlock  = 32 << 10
	// A listing takes about 20 bytes for each entry. Once it is larger than smallListing, it
	// moves to a temporary file. If no such file can be created, it stays in memory and may
	// grow to largeListing.
	smallListing, largeListing = 2 << 20, 32 << 20
	maxListingSize             = 2 << 30
)

// A listing is a layer with most of its content left out: every entry in order,
// and what the scan read of some files. Any index can be made from it, so a
// look-up of an unforeseen path needs no second download.
//
// The exported fields are those that the disk cache stores.
type listing struct {
	// Records holds the layer's entries, as a compressed stream of record values. It is empty
	// if the stream has been moved to a temporary file.
	Records []byte
	// PlainSize is the size of that stream before compression.
	PlainSize int64
	// Depths says how much of each file's content the scan read. Its keys are positions in the
	// layer, and it leaves out the files whose content was skipped.
	Depths map[int]depth

	file  *io.SectionReader
	trust Trust // the strictest level of Trust at which it may be used
}

// record is one entry of a listing.
type record struct {
	Name  string
	Entry Entry
	Data  []byte
}

// each calls visit for every entry. The entry is valid only during the call.
func (l *listing) each(ctx context.Context, visit func(name string, e *Entry) error) error {
	var stored io.Reader = bytes.NewReader(l.Records)
	if l.file != nil {
		stored = bufio.NewReader(oci.Rewound(l.file))
	}
	decoder := gob.NewDecoder(s2.NewReader(stored, s2.ReaderMaxBlockSize(listingBlock)))
	var r record
	for number := 1; ctx.Err() == nil; number++ {
		r = record{}
		if err := decoder.Decode(&r); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the list of its files: %w", err)
		}
		r.Entry.number, r.Entry.data = number, r.Data
		if err := visit(r.Name, &r.Entry); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// footprint estimates the bytes that l takes in memory.
func (l *listing) footprint() int {
	if l == nil {
		return 0
	}
	return len(l.Records) + 32*len(l.Depths)
}

// encode serializes the listing for the disk cache. It returns nil for a listing that is too
// large to be cached.
func (l *listing) encode() []byte {
	var out bytes.Buffer
	if l.file != nil || gob.NewEncoder(&out).Encode(l) != nil {
		return nil
	}
	return out.Bytes()
}

func decodeListing(data []byte) *listing {
	l := &listing{trust: TrustDisk}
	if gob.NewDecoder(bytes.NewReader(data)).Decode(l) != nil {
		return nil
	}
	return l
}

// listingWriter builds a listing one entry at a time, and compresses it as it goes.
type listingWriter struct {
	listing    *listing
	count      int
	encoder    *gob.Encoder
	compressor *s2.Writer
	spool      *os.File
	size       int64
}

func newListingWriter() *listingWriter {
	w := &listingWriter{listing: &listing{Depths: map[int]depth{}, trust: TrustNone}}
	w.compressor = s2.NewWriter(writeFunc(w.store), s2.WriterConcurrency(1), s2.WriterBlockSize(listingBlock))
	w.encoder = gob.NewEncoder(writeFunc(func(p []byte) (int, error) {
		w.listing.PlainSize += int64(len(p))
		return w.compressor.Write(p)
	}))
	return w
}

type writeFunc func([]byte) (int, error)

func (f writeFunc) Write(p []byte) (int, error) { return f(p) }

// add appends an entry to the listing, and records how much of the file's content was read.
func (w *listingWriter) add(r *record, read depth) error {
	if w.count++; read > headerOnly {
		if len(w.listing.Depths) == maxFilesRead {
			return fmt.Errorf("it has over %d files that matter to rtk, which is the limit", maxFilesRead)
		}
		w.listing.Depths[w.count] = read
	}
	return w.encoder.Encode(r)
}

// store appends compressed bytes to the listing. It keeps them in memory at first, and moves
// them to a temporary file once they are large.
func (w *listingWriter) store(p []byte) (int, error) {
	before := w.size
	w.size += int64(len(p))
	switch {
	case w.size > maxListingSize:
		return 0, fmt.Errorf("the list of its files takes over %d GiB, which is the limit", maxListingSize>>30)
	case w.spool != nil:
		return oci.Reclaiming(w.spool).Write(p)
	}
	w.listing.Records = append(w.listing.Records, p...)
	if before <= smallListing && w.size > smallListing || w.size > largeListing {
		var err error
		if w.spool, err = oci.Spool(); err == nil {
			_, err = oci.Reclaiming(w.spool).Write(w.listing.Records)
			w.listing.Records = nil
			return len(p), err
		} else if w.size > largeListing {
			return 0, err
		}
	}
	return len(p), nil
}

// finish completes the listing and returns it. Its temporary file, if any, is released when
// the listing is garbage collected.
func (w *listingWriter) finish() (*listing, error) {
	err := w.compressor.Close()
	if w.spool != nil {
		w.listing.file = io.NewSectionReader(w.spool, 0, w.size)
	}
	return w.listing, err
}
