//go:build e2e

package verify

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// busybox writes a small real image to a layout in the shell's folder.
func busybox(sh *rig.Shell, name string, settings kit.Object, extra ...kit.File) string {
	files := []kit.File{
		kit.Program("bin/busybox", kit.Must(os.ReadFile("/bin/busybox"))),
		kit.Text("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:7:8::/home/app:/bin/sh\n"),
		kit.Text("tmp/from-the-image", ""),
	}
	for applet := range strings.FieldsSeq(sh.Run("/bin/busybox", "--list")) {
		if applet != "busybox" {
			files = append(files, kit.Symlink("bin/"+applet, "busybox"))
		}
	}
	kit.WriteLayout(sh.Path(name), kit.Image{Layers: [][]kit.File{files, extra}, Settings: settings}.Build().Named("1"))
	return "oci:" + sh.Path(name) + ":1"
}

// user runs rtk-inject as root or as an account without privileges.
type user struct {
	*rig.Shell
	prefix []string
}

// forEachUser also checks that no box is left behind.
func forEachUser(t *testing.T, test func(*testing.T, user)) {
	for name, prefix := range map[string][]string{
		"root":     nil,
		"non-root": {"setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"},
	} {
		t.Run(name, func(t *testing.T) {
			sh := rig.NewShell(t)
			// The checkout and the tools may be closed to other users.
			sh.Run("install", "-D", "-t", "bin", rig.Binary(t, "rtk-inject"), rig.RTK(t))
			sh.Script("chmod 755 . && mkdir -m 1777 tmp")
			sh.Env = append(sh.Env, "TMPDIR="+sh.Path("tmp"), "RTK_INJECT_RTK_FILE="+sh.Path("bin/rtk"), "HOST_ONLY=1")
			test(t, user{sh, prefix})
			if left := sh.Run("ls", "-A", "tmp"); left != "" {
				t.Errorf("left behind: %s", left)
			}
		})
	}
}

func (u user) argv(args ...string) []string {
	return slices.Concat(u.prefix, []string{"rtk-inject"}, args)
}

func (u user) inject(args ...string) rig.Result {
	argv := u.argv(args...)
	return u.Try(argv[0], argv[1:]...)
}

func (u user) script(image, script string, flags ...string) rig.Result {
	return u.inject(slices.Concat([]string{"run", image}, flags, []string{"--", "sh", "-c", script})...)
}

// want checks an exit code, and that each phrase was printed.
func want(t *testing.T, r rig.Result, code int, phrases ...string) {
	t.Helper()
	if r.Code != code || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(r.Stdout+r.Stderr, p) }) {
		t.Errorf("exit %d, want %d with %q\n%s%s", r.Code, code, phrases, r.Stdout, r.Stderr)
	}
}
