package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// Each transcript gets $REG with app:1 and app:latest, and a stand-in for rtk,
// named through the variables.
func TestTranscripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Files: kit.Must(filepath.Glob("testdata/transcripts/*.txtar")), RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			base, standIn := kit.Image{}.Build(), kit.ELF{}.Bytes()
			reg := clitest.ServeBase(t, base)
			reg.Put("app:latest", base)
			env.Vars = append(env.Vars, "HOME="+env.WorkDir, "REG="+reg.Host, "BASE="+base.Digest.String(),
				"RTK_INJECT_RTK_VERSION="+kit.StandInVersion, "RTK_INJECT_RTK_FILE=standin", "RTK_INJECT_RTK_SHA256="+kit.Digest(standIn).Hex)
			return os.WriteFile(filepath.Join(env.WorkDir, "standin"), standIn, 0o644)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE ARGS... runs rtk-inject, and wants that exit code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				if err := ts.Exec("rtk-inject", args[1:]...); err == nil || err.Error() != "exit status "+args[0] {
					ts.Fatalf("got %v, want exit %s", err, args[0])
				}
			},
		},
	})
}
