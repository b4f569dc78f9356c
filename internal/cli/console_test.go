package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/creack/pty"
	"github.com/vbauerster/mpb/v8/decor"
)

func TestNoLineIsLostAfterABar(t *testing.T) {
	t.Parallel()
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	if err := pty.Setsize(screen, &pty.Winsize{Rows: 24, Cols: 100}); err != nil {
		t.Fatal(err)
	}
	shown := make(chan []byte)
	go func() {
		data, _ := io.ReadAll(screen) // ends with an error once the terminal is closed
		shown <- data
	}()

	c := &console{out: terminal}
	const rounds = 6
	for i := range rounds {
		bar := c.bar("reading", 1, decor.Name(""))
		if i%3 > 0 {
			bar.Abort(true)
		}
		if i%3 > 1 {
			bar.Wait()
		}
		c.warn(fmt.Sprint("number ", i))
		c.flush()
	}
	c.fail(errors.New("the end"))
	terminal.Close()

	data := <-shown
	for i := range rounds {
		if !bytes.Contains(data, fmt.Append(nil, "warning: number ", i)) {
			t.Errorf("warning %d is not in %q", i, data)
		}
	}
}
