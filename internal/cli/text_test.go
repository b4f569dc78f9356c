package cli_test

import (
	"net/http"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// forgery would add a line, and steer a terminal in three ways.
const forgery = "\n::notice::forged\r\x1b[2J\u009b2J\u202e\u2028x"

// staysText fails if the output has a forged line or a control character.
func staysText(o clitest.Outcome) {
	o.T.Helper()
	for line := range strings.Lines(o.Stdout + o.Stderr) {
		if strings.HasPrefix(strings.TrimSpace(line), "::") || strings.ContainsAny(line, "\r\x1b\u009b\u202e\u2028") {
			o.T.Errorf("%q printed %q", o.Args, line)
		}
	}
	if !strings.Contains(o.Stdout+o.Stderr, "forged") {
		o.T.Errorf("%q did not quote the text at all:\n%s%s", o.Args, o.Stdout, o.Stderr)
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
			c := clitest.New(t)
			src := stored(c, image)
			for _, flags := range [][]string{nil, {"--json"}} {
				staysText(c.Add(append(flags, src, "oci:"+t.TempDir())...))
				if name != "volume" && name != "link" {
					staysText(c.WithRTK("verify", append(flags, src)...))
				}
			}
			if name != "name" {
				staysText(c.WithRTK("mirror", src, "oci:"+t.TempDir()))
			}
		})
	}
}

func TestTextFromRegistriesStaysText(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, kit.Image{}.Build())
	reg.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.Method != http.MethodPut {
			next.ServeHTTP(w, req)
			return
		}
		w.WriteHeader(http.StatusBadRequest)
		_, _ = w.Write(kit.JSON(kit.Object{"errors": []kit.Object{{"code": "DENIED", "message": forgery}}}))
	})
	staysText(c.Add(reg.Ref("app:1")).Exits(1))
	staysText(c.WithRTK("mirror", reg.Ref("app"), reg.Ref("copy")).Exits(1))
}

func TestHelpShowsSwitchesPlainly(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"add", "mirror", "host"} {
		if help := clitest.New(t).Run(command, "--help").OK().Stdout; strings.Contains(help, "true|false") || !strings.Contains(help, "--quiet  ") {
			t.Errorf("the help of %s is:\n%s", command, help)
		}
	}
}
