//go:build e2e

package dist

import (
	"debug/elf"
	"os"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
)

const (
	stem           = "rtk-inject_" + version + "_linux_amd64"
	packageVersion = "1.2.3~rc.1-1"
)

// Only linux/amd64 is built: the other targets would each need the whole
// standard library compiled, and could not run here.
func TestPackages(t *testing.T) {
	t.Parallel()
	builder := newBuilder(t)
	builder.Script(`git clone -q "file://$PWD/origin" first && make -C first dist TARGETS=linux/amd64 && mv first/dist . && rm -rf first
		cd dist && sha256sum --check --strict checksums.txt`)
	dist := builder.Path("dist")

	t.Run("reproducible", func(t *testing.T) {
		builder := &rig.Shell{T: t, Dir: builder.Dir, Env: builder.Env}
		builder.Script(`umask 077 && git clone -q --depth 1 "file://$PWD/origin" "another folder"
			TZ=Asia/Tokyo GOAMD64=v3 GOFLAGS=-tags=other make -C "another folder" dist TARGETS=linux/amd64 DIST="$PWD/again"
			diff -r dist again`)
		if sums, files := builder.Script("wc -l <dist/checksums.txt"), builder.Script("ls dist | wc -l"); sums != "4" || files != "5" {
			t.Errorf("%s checksums for %s files; want an archive, a .deb, an .rpm and an image", sums, files)
		}
	})
	t.Run("archive", func(t *testing.T) { testArchive(t, dist) })
	t.Run("deb", func(t *testing.T) { testDeb(t, dist) })
	t.Run("rpm", func(t *testing.T) { testRPM(t, dist) })
	t.Run("image", func(t *testing.T) { testImage(t, dist) })
}

func testArchive(t *testing.T, dist string) {
	sh := rig.NewShell(t)
	sh.Run("tar", "-xzf", dist+"/"+stem+".tar.gz")
	checkInstall(t, sh.Path(stem), version)
	for _, command := range []string{"rtk-inject", "rtk-hook"} {
		binary, err := elf.Open(sh.Path(stem + "/bin/" + command))
		if err != nil {
			t.Fatal(err)
		}
		defer binary.Close()
		if binary.Section(".interp") != nil {
			t.Errorf("%s is not static", command)
		}
	}

	licenses, err := os.ReadFile(sh.Path(stem + "/share/doc/rtk-inject/THIRD-PARTY-LICENSES"))
	if err != nil {
		t.Fatal(err)
	}
	sh.Env = os.Environ()
	for _, module := range strings.Fields(sh.Script(`go version -m ` + stem + `/bin | awk '$1 == "dep" { print $2 "@" $3 }'; echo Go`)) {
		if !strings.Contains(string(licenses), "==== "+module+": ") {
			t.Errorf("%s is linked, and its licence is not shipped", module)
		}
	}
}

func testDeb(t *testing.T, dist string) {
	sh := rig.NewShell(t)
	sh.UsePodman()
	sh.LoadDebian("localhost/debian:12")
	got := sh.Run("podman", "run", "--rm", "--network", "none", "--pull", "never",
		"-v", dist+":/dist:ro", "-v", rig.RTK(t)+":/rtk:ro", "-v", rig.Tool(t, "debian-oci")+":/base:ro",
		"-e", "RTK_INJECT_RTK_FILE=/rtk", "-e", "BASE=oci:/base:12", "localhost/debian:12", "bash", "-euc",
		`dpkg --install /dist/*.deb >&2; dpkg-query --show --showformat '${Version}\n' rtk-inject; dpkg --verify rtk-inject
		ls /usr/share/man/man1/rtk-hook.1.gz /usr/share/zsh/vendor-completions/_rtk-inject >&2
		`+mainJob+`
		dpkg --purge rtk-inject >&2; find /usr -name '*rtk-*'`)
	if want := packageVersion + "\n" + versionLines(version); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func testRPM(t *testing.T, dist string) {
	sh := rig.NewShell(t)
	root := sh.Path("root")
	sh.Run("rpm", "--root", root, "--install", dist+"/"+stem+".rpm")
	if got := sh.Run("rpm", "--root", root, "--query", "rtk-inject"); got != "rtk-inject-"+packageVersion+".x86_64" {
		t.Errorf("rpm calls it %s", got)
	}
	checkInstall(t, root+"/usr", version)
}
