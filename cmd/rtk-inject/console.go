package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"text/tabwriter"
	"unicode"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// console is standard error: bars on a terminal, plain lines elsewhere. It is
// also the slog.Handler of the libraries.
type console struct {
	out            io.Writer
	quiet, verbose bool

	mu   sync.Mutex
	bars *mpb.Progress // nil while none is drawn
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// println prints above any bars. Messages quote images and registries, so it
// disarms control characters.
func (c *console) println(text string) {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return '?'
		}
		return r
	}, text)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bars != nil {
		fmt.Fprintln(c.bars, text)
	} else {
		fmt.Fprintln(c.out, text)
	}
}

func (c *console) note(format string, args ...any) {
	if !c.quiet {
		c.println(fmt.Sprintf(format, args...))
	}
}

func (c *console) warn(message string) { c.note("warning: %s", message) }

func (c *console) fail(err error) { c.println("error: " + err.Error()) }

func (c *console) drawsBars() bool {
	return !c.quiet && isTerminal(c.out) && os.Getenv("TERM") != "dumb"
}

// progress shows a transfer until its body is closed.
func (c *console) progress(label string, size int64, body io.ReadCloser) io.ReadCloser {
	if c.quiet {
		return body
	}
	if !c.drawsBars() {
		if size > 0 {
			label += " (" + byteSize(size).String() + ")"
		}
		c.println(label)
		return body
	}
	return &barReader{body, c.bar(label, size, decor.CountersKibiByte("% .1f / % .1f"))}
}

// bar draws a bar that goes away when it is complete or aborted.
func (c *console) bar(label string, total int64, counter decor.Decorator) *mpb.Bar {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bars == nil {
		c.bars = mpb.New(mpb.WithOutput(c.out), mpb.WithWidth(30))
	}
	return c.bars.AddBar(total, mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.Name(label, decor.WCSyncSpaceR)), mpb.AppendDecorators(counter))
}

type barReader struct {
	io.ReadCloser
	bar *mpb.Bar
}

func (r *barReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.bar.IncrBy(n)
	return n, err
}

func (r *barReader) Close() error {
	r.bar.Abort(true)
	return r.ReadCloser.Close()
}

// flush clears the bars, so that a result can be printed.
func (c *console) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bars != nil {
		c.bars.Shutdown()
		c.bars = nil
	}
}

func (c *console) Enabled(_ context.Context, level slog.Level) bool {
	return c.verbose || !c.quiet && level >= slog.LevelInfo
}

func (c *console) Handle(_ context.Context, r slog.Record) error {
	if r.Level >= slog.LevelWarn {
		r.Message = "warning: " + r.Message
	}
	c.println(r.Message)
	return nil
}

func (c *console) WithAttrs([]slog.Attr) slog.Handler { return c }
func (c *console) WithGroup(string) slog.Handler      { return c }

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// printJSON writes one object on one line.
func printJSON(w io.Writer, v any) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	return enc.Encode(v)
}

func printEach[T any](w io.Writer, items []T) error {
	for _, item := range items {
		if err := printJSON(w, item); err != nil {
			return err
		}
	}
	return nil
}
