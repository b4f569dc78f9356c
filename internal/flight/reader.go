package flight

import (
	"context"
	"io"
)

// ReadFunc is a function as an io.Reader.
type ReadFunc func([]byte) (int, error)

func (f ReadFunc) Read(p []byte) (int, error) { return f(p) }

type readCloser struct {
	ReadFunc
	close func() error
}

func (r readCloser) Close() error { return r.close() }

// ReadCloser is two functions as an io.ReadCloser.
func ReadCloser(read ReadFunc, closer func() error) io.ReadCloser { return readCloser{read, closer} }

// Reader returns a reader of r that fails once ctx has ended.
func Reader(ctx context.Context, r io.Reader) ReadFunc {
	return func(p []byte) (int, error) {
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		return r.Read(p)
	}
}

// Meter returns body such that it reports how much each read gives, and that it is closed.
func Meter(body io.ReadCloser, read func(n int), closed func()) io.ReadCloser {
	return ReadCloser(func(p []byte) (int, error) {
		n, err := body.Read(p)
		read(n)
		return n, err
	}, func() error { closed(); return body.Close() })
}
