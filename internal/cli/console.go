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

// console is standard error: bars on a terminal, plain lines elsewhere. It is
// also the slog.Handler of the libraries.
type console struct {
	out            io.Writer
	quiet, verbose bool

	mu   sync.Mutex
	bars *mpb.Progress // nil while none is drawn
	held bool          // bars has lines that wait for its next frame

	announced sync.Map // the transfers that have had their line, where no bar is drawn
}

// println prints one line, whatever an image or a registry has put in it.
func (c *console) println(line string) { c.write(text.Escape(line)) }

func (c *console) fail(err error) { c.write("error: " + text.Message(err)) }

// write prints escaped text above any bars. It hides the login in any URL or image
// name, whichever message quoted that.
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

// progress shows a transfer until its body is closed.
func (c *console) progress(label string, size int64, body io.ReadCloser) io.ReadCloser {
	if c.quiet {
		return body
	}
	if !c.drawsBars() {
		if size > 0 {
			label += " (" + byteSize(size).String() + ")"
		}
		// A layer of an archive is read once for its scan, and again to copy it.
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

// flush clears the bars, so that a result can be printed.
func (c *console) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bars == nil {
		return
	}
	if c.held {
		// Shutdown drops what no frame has drawn. A bar ends only in a frame.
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
		if text.IsControl(r) { // JSON allows DEL and the C1 controls as they are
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
