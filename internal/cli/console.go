package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// console writes messages and progress to standard error. It draws progress bars on a
// terminal, and prints plain lines elsewhere. It is also the slog.Handler through which the
// libraries log.
type console struct {
	out            io.Writer
	quiet, verbose bool

	mu   sync.Mutex
	bars *mpb.Progress // nil while no bar is drawn
	held bool          // some messages are queued, and will appear when the bars are next redrawn

	announced sync.Map // the labels of the transfers that have been announced in plain lines
}

// println prints a message as one line. It escapes any control characters, which may have come
// from an image or a registry.
func (c *console) println(line string) { c.write(text.Escape(line)) }

func (c *console) fail(err error) { c.write("error: " + text.Message(err)) }

// write prints text that is already escaped, above any progress bars. It masks the user name
// and password in any URL or image name in that text.
func (c *console) write(escaped string) {
	escaped = text.HideLogins(escaped)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bars != nil {
		if _, err := fmt.Fprintln(c.bars, escaped); err == nil {
			c.held = true
			return
		}
	}
	fmt.Fprintln(c.out, escaped)
}

func (c *console) note(format string, args ...any) {
	if !c.quiet {
		c.println(fmt.Sprintf(format, args...))
	}
}

func (c *console) warn(message string) { c.note("warning: %s", message) }

func (c *console) drawsBars() bool {
	return !c.quiet && text.IsTerminal(c.out) && os.Getenv("TERM") != "dumb"
}

// progress reports a download or upload, and returns the reader to use in place of body. On a
// terminal it draws a bar until that reader is closed. Elsewhere it prints one line.
func (c *console) progress(label string, size int64, body io.ReadCloser) io.ReadCloser {
	if c.quiet {
		return body
	}
	if !c.drawsBars() {
		if size > 0 {
			label += " (" + byteSize(size).String() + ")"
		}
		// A layer of an archive is read twice, to scan it and to copy it, but is announced only
		// once.
		if _, isRepeated := c.announced.LoadOrStore(label, true); !isRepeated {
			c.println(label)
		}
		return body
	}
	bar := c.bar(label, size, decor.CountersKibiByte("% .1f / % .1f"))
	return flight.Meter(body, bar.IncrBy, func() { bar.Abort(true) })
}

// bar draws a bar that goes away when it is complete or aborted.
func (c *console) bar(label string, total int64, counter decor.Decorator) *mpb.Bar {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bars == nil {
		c.bars = mpb.New(mpb.WithOutput(c.out), mpb.WithWidth(30))
	}
	return c.bars.AddBar(total, mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.Name(text.Escape(label), decor.WCSyncSpaceR)), mpb.AppendDecorators(counter))
}

// flush prints any queued messages and removes the progress bars, so that they do not draw
// over a command's result.
func (c *console) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bars == nil {
		return
	}
	if c.held {
		// Shutdown would discard the queued messages. Waiting for a dummy bar to end forces one
		// more redraw, which prints them.
		if last, err := c.bars.Add(0, mpb.NopStyle().Build()); err == nil {
			last.Abort(true)
			last.Wait()
		}
	}
	c.bars.Shutdown()
	c.bars, c.held = nil, false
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

// printJSON writes one object on one line, with no control character in it.
func printJSON(w io.Writer, v any) error {
	var line strings.Builder
	for _, r := range string(rawjson.Encode(v)) {
		if text.IsControl(r) { // the JSON encoder leaves DEL and the C1 controls unescaped
			fmt.Fprintf(&line, `\u%04x`, r)
		} else {
			line.WriteRune(r)
		}
	}
	_, err := fmt.Fprintln(w, line.String())
	return err
}

func printEach[T any](w io.Writer, items []T) error {
	for _, item := range items {
		if err := printJSON(w, item); err != nil {
			return err
		}
	}
	return nil
}
