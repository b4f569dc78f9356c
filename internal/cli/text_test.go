package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/vbauerster/mpb/v8/decor"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// forgery would add a line, and steer a terminal in three ways.
const forgery = "\n::notice::forged\r\x1b[2J\u009b2J\u202e\u2028x"

// staysText fails if the output has a forged line or a control character.
func (o outcome) staysText() {
	o.t.Helper()
	for line := range strings.Lines(o.stdout + o.stderr) {
		if strings.HasPrefix(strings.TrimSpace(line), "::") || strings.ContainsAny(line, "\r\x1b\u009b\u202e\u2028") {
			o.t.Errorf("%q printed %q", o.args, line)
		}
	}
	if !strings.Contains(o.stdout+o.stderr, "forged") {
		o.t.Errorf("%q did not quote the text at all:\n%s%s", o.args, o.stdout, o.stderr)
	}
}

func TestTextFromImagesStaysText(t *testing.T) {
	t.Parallel()
	plain := kit.Image{}.Build()
	for name, image := range map[string]kit.Content{
		"name":     plain.Named("a" + forgery + ":1"),
		"link":     kit.Image{Layers: [][]kit.File{{kit.Symlink("usr", "x"+forgery), kit.Text("x"+forgery, "")}}}.Build().Named("1"),
		"platform": kit.Index(nil, plain, kit.Image{Platform: "linux/s390x" + strings.ReplaceAll(forgery, ":", "")}.Build()).Named("1"),
		"volume":   handMade(kit.Object{"Volumes": kit.Object{"/usr/local/" + forgery + "/..": kit.Object{}}}).Build().Named("1"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCLI(t)
			src := c.stored(image)
			for _, flags := range [][]string{nil, {"--json"}} {
				c.add(append(flags, src, "oci:"+t.TempDir())...).staysText()
				if name != "volume" && name != "link" {
					c.withRTK("verify", append(flags, src)...).staysText()
				}
			}
			if name != "name" {
				c.withRTK("mirror", src, "oci:"+t.TempDir()).staysText()
			}
		})
	}
}

func TestTextFromRegistriesStaysText(t *testing.T) {
	t.Parallel()
	c, reg := newCLI(t), serveBase(t, kit.Image{}.Build())
	reg.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.Method != http.MethodPut {
			next.ServeHTTP(w, req)
			return
		}
		w.WriteHeader(http.StatusBadRequest)
		_, _ = w.Write(kit.JSON(kit.Object{"errors": []kit.Object{{"code": "DENIED", "message": forgery}}}))
	})
	c.add(reg.Ref("app:1")).exits(1).staysText()
	c.withRTK("mirror", reg.Ref("app"), reg.Ref("copy")).exits(1).staysText()
}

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

func TestHelpShowsSwitchesPlainly(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"add", "mirror", "host"} {
		if help := newCLI(t).run(command, "--help").ok().stdout; strings.Contains(help, "true|false") || !strings.Contains(help, "--quiet  ") {
			t.Errorf("the help of %s is:\n%s", command, help)
		}
	}
}
