package flight

import (
	"context"
	"io"
)

// ReadFunc adapts a function to io.Reader.
type ReadFunc func([]byte) (int, error)

func (f ReadFunc) Read(p []byte) (int, error) { return f(p) }

type readCloser struct {
	ReadFunc
	close func() error
}

func (r readCloser) Close() error { return r.close() }

// ReadCloser makes an io.ReadCloser from a read function and a close function.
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

// Meter wraps a stream with two callbacks. One gets the number of bytes of each read,
// and the other is called on Close.
func Meter(body io.ReadCloser, read func(n int), closed func()) io.ReadCloser {
	return ReadCloser(func(p []byte) (int, error) {
		n, err := body.Read(p)
		read(n)
		return n, err
	}, func() error { closed(); return body.Close() })
}
