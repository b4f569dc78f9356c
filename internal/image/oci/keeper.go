package oci

import (
	"context"
	"io"
	"os"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Keeper keeps blobs in temporary files as they are read, so that none is
// downloaded twice. A full or missing temporary folder costs only that saving.
// The zero Keeper is ready for concurrent use.
type Keeper struct {
	blobs sync.Map // of *keptBlob, by digest
}

type keptBlob struct {
	turn chan struct{} // held by whoever downloads it, or looks at file
	file *os.File      // nil until it is whole, and verified
}

// Wrap returns open such that it keeps each blob that is read to its end. While
// one caller reads a blob for the first time, others wait for it.
func (k *Keeper) Wrap(open Opener) Opener {
	return func(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
		stored, _ := k.blobs.LoadOrStore(desc.Digest, &keptBlob{turn: make(chan struct{}, 1)})
		blob := stored.(*keptBlob)
		select {
		case blob.turn <- struct{}{}:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if file := blob.file; file != nil {
			<-blob.turn
			return io.NopCloser(io.NewSectionReader(file, 0, desc.Size)), nil
		}
		r, err := open(ctx, desc)
		if err != nil {
			<-blob.turn
			return nil, err
		}
		spool, _ := Spool()
		return &keepingReader{ReadCloser: Verify(ctx, desc, r), blob: blob, spool: spool}, nil
	}
}

// Close removes the files. No blob may be open.
func (k *Keeper) Close() {
	for _, stored := range k.blobs.Range {
		if file := stored.(*keptBlob).file; file != nil {
			file.Close()
		}
	}
	k.blobs.Clear()
}

type keepingReader struct {
	io.ReadCloser

	mu    sync.Mutex // Close may come during a Read
	blob  *keptBlob  // nil once its turn is given up
	spool *os.File
}

func (r *keepingReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.blob == nil {
		return n, err
	}
	if _, writeErr := r.spool.Write(p[:n]); writeErr != nil { // as with a nil file
		r.giveUpTurn()
	} else if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failed read
		r.blob.file, r.spool = r.spool, nil
		r.giveUpTurn()
	}
	return n, err
}

func (r *keepingReader) Close() error {
	r.mu.Lock()
	if r.blob != nil {
		r.giveUpTurn()
	}
	r.mu.Unlock()
	return r.ReadCloser.Close()
}

func (r *keepingReader) giveUpTurn() {
	r.spool.Close()
	<-r.blob.turn
	r.blob = nil
}
