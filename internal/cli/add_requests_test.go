package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// shapes reduces requests to a count for each method and endpoint.
func shapes(requests []string) map[string]int {
	counts := map[string]int{}
	for _, r := range requests {
		method, _, _ := strings.Cut(r, " ")
		switch {
		case strings.Contains(r, "mount="):
			counts["mount"]++
		case strings.Contains(r, "/manifests/"):
			counts[method+" manifest"]++
		default:
			counts[method+" blob"]++
		}
	}
	return counts
}

func TestRequestCounts(t *testing.T) {
	t.Parallel()
	c := clitest.New(t, kit.ELF{Padding: 1 << 20})
	reg := clitest.ServeBase(t, kit.Image{Layers: [][]kit.File{kit.UsualLayer("low"), kit.UsualLayer("middle"), {kit.Text("app", "")}}}.Build())
	run := func(args ...string) map[string]int {
		c.Add(append([]string{reg.Ref("app:1")}, args...)...).OK()
		return shapes(reg.Requests())
	}

	clitest.Same(t, "empty cache: the config and each layer are read", run("--dry-run"), map[string]int{"HEAD manifest": 2, "GET manifest": 1, "GET blob": 4})
	clitest.Same(t, "scanned before", run(), map[string]int{"HEAD manifest": 2, "HEAD blob": 1, "POST blob": 2, "PUT blob": 2, "PUT manifest": 1})
	clitest.Same(t, "rerun", run(), map[string]int{"HEAD manifest": 2})
	clitest.Same(t, "another repository", run(reg.Ref("other")), map[string]int{"HEAD manifest": 2, "HEAD blob": 4, "mount": 3, "POST blob": 2, "PUT blob": 2, "PUT manifest": 1})
	c.Cache = t.TempDir()
	clitest.Same(t, "rerun with an empty cache: the twin's manifest and config", run(), map[string]int{"HEAD manifest": 2, "GET manifest": 1, "GET blob": 1})
	c.Cache = t.TempDir()
	clitest.Same(t, "--no-scan", run("--no-scan", "--dry-run")["GET blob"], 2)
}

func TestScanAndCopyShareOneDownload(t *testing.T) {
	t.Parallel()
	base := kit.Image{Layers: [][]kit.File{{kit.Text("low", "")}, append(kit.UsualLayer(""), kit.Program("big", kit.ELF{Padding: 3 << 20}.Bytes()))}}.Build()
	src, dst := clitest.ServeBase(t, base), kit.Serve(t, &kit.Registry{})
	for _, to := range []string{dst.Ref("app"), "oci:" + t.TempDir()} {
		clitest.New(t).Add(src.Ref("app:1"), to).OK()
		clitest.Same(t, to+": the config and each layer", shapes(src.Requests())["GET blob"], 3)
	}
	clitest.Same(t, "mounts across registries", shapes(dst.Requests())["mount"], 0)

	// Nothing is left to copy, so the scan downloads for itself.
	clitest.New(t).Add(src.Ref("app:1"), dst.Ref("app"), "--label", "a=b").OK("updated")
	clitest.Same(t, "the config and each layer", shapes(src.Requests())["GET blob"], 3)
}

// releaseHandler serves stand-in archives as GitHub serves releases: by a redirect.
func releaseHandler(assets map[string][]byte, downloads io.Writer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if name, ok := strings.CutPrefix(req.URL.Path, "/v"+kit.StandInVersion+"/"); ok {
			fmt.Fprintln(downloads, name)
			http.Redirect(w, req, "/storage/"+name, http.StatusFound)
		} else if data, ok := assets[strings.TrimPrefix(req.URL.Path, "/storage/")]; ok {
			_, _ = w.Write(data)
		} else {
			http.NotFound(w, req)
		}
	})
}

func releaseFlags(t *testing.T, assets map[string][]byte, server *kit.Server) []string {
	var sums strings.Builder
	for name, data := range assets {
		sums.WriteString(kit.Digest(data).Hex + "  " + name + "\n")
	}
	file := (&clitest.CLI{T: t, Dir: t.TempDir()}).Write("checksums.txt", []byte(sums.String()))
	return []string{"--rtk-version", kit.StandInVersion, "--rtk-checksums", file, "--rtk-url", "http://" + server.Host}
}

func serveRelease(t *testing.T, assets map[string][]byte) (flags []string, server *kit.Server, downloads *clitest.LockedBuffer) {
	server, downloads = kit.Serve(t, &kit.Registry{}), &clitest.LockedBuffer{}
	server.Intercept(func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
		releaseHandler(assets, downloads).ServeHTTP(w, req)
	})
	return releaseFlags(t, assets, server), server, downloads
}

const (
	amd64Asset = "rtk-x86_64-unknown-linux-musl.tar.gz"
	arm64Asset = "rtk-aarch64-unknown-linux-musl.tar.gz"
)

func releaseArchive(standIn kit.ELF) []byte {
	return kit.Gzip(kit.Tar(kit.Program("rtk", standIn.Bytes()), kit.Text("LICENSE", "terms"), kit.Text("README.md", "")))
}

func TestDownloadsOnlyWhatIsNeeded(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, kit.Image{}.Build())
	archive := releaseArchive(kit.ELF{})
	flags, _, downloads := serveRelease(t, map[string][]byte{amd64Asset: archive, arm64Asset: releaseArchive(kit.ELF{Arch: "arm64"})})
	c.RTK = flags

	digest := c.Add(reg.Ref("app:1")).Digest()
	c.Add(reg.Ref("app:1"), reg.Ref("other")).OK("created")
	c.Cache = t.TempDir()
	c.Add(reg.Ref("app:1")).OK("unchanged")
	clitest.Same(t, "downloads", downloads.String(), amd64Asset+"\n")
	clitest.Same(t, "the layer's files", clitest.Describe(reg.Get("app:1" + clitest.TwinSuffix).TopLayer())[6:], []string{"usr/local/share/doc/rtk/LICENSE 644 0:0", "usr/local/bin/rtk 755 0:0"})

	// Carried to a machine without a network, as a folder or as a file.
	c.Run(append([]string{"rtk", "fetch", c.Path("carry")}, flags...)...).OK()
	c.Cache = t.TempDir()
	clitest.Same(t, "from a folder", c.Add("--rtk-url", c.Path("carry"), "--dry-run", reg.Ref("app:1"), reg.Ref("new")).Digest(), digest)
	clitest.Same(t, "from a file", c.Add("--rtk-file", c.Write("renamed.tgz", archive), "--dry-run", reg.Ref("app:1"), reg.Ref("new")).Digest(), digest)
}

func TestAWrongDownloadWritesNothingAnywhere(t *testing.T) {
	t.Parallel()
	c, dst := clitest.New(t), kit.Serve(t, &kit.Registry{})
	src := clitest.ServeBase(t, kit.Image{}.Build())
	assets := map[string][]byte{amd64Asset: releaseArchive(kit.ELF{})}
	c.RTK, _, _ = serveRelease(t, assets)
	want := kit.Digest(assets[amd64Asset])
	assets[amd64Asset] = releaseArchive(kit.ELF{Padding: 1})

	for _, to := range []string{dst.Ref("app"), "oci:" + c.Path("layout"), c.Path("out.tar")} {
		c.Add(src.Ref("app:1"), to).Exits(3, "got  "+kit.Digest(assets[amd64Asset]).String(), "want "+want.String())
	}
	c.Run(append([]string{"rtk", "fetch", c.Path("carry")}, c.RTK...)...).Exits(3)

	clitest.NoWrites(t, dst)
	clitest.Same(t, "files in the cache", len(kit.Must(os.ReadDir(c.Cache))), 0)
	clitest.Same(t, "files beside the stand-in", len(kit.Must(os.ReadDir(c.Dir))), 1)
}

func TestAMirrorRepeatsNoCostlyRequest(t *testing.T) {
	t.Parallel()
	c, src, dst := clitest.New(t), kit.Serve(t, &kit.Registry{}), kit.Serve(t, &kit.Registry{})
	for i := range 20 {
		src.Put(fmt.Sprint("app:", i), kit.Image{Layers: [][]kit.File{kit.UsualLayer(fmt.Sprint(i))}}.Build())
	}
	c.WithRTK("mirror", "--copy-base", src.Ref("app"), dst.Ref("app")).OK()
	clitest.Same(t, "manifests pulled", shapes(src.Requests())["GET manifest"], 20)

	flags, releases, _ := serveRelease(t, map[string][]byte{amd64Asset: nil})
	downloads := on(releases, 0, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		time.Sleep(300 * time.Millisecond)
		w.WriteHeader(http.StatusForbidden)
	})
	c.RTK = flags
	c.WithRTK("mirror", src.Ref("app"), dst.Ref("other")).Exits(1)
	clitest.Same(t, "attempts at a download that fails", downloads.Load(), 1)
}

func TestDownloadsHonourProxyVariables(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	flags, proxy, downloads := serveRelease(t, map[string][]byte{amd64Asset: releaseArchive(kit.ELF{})})
	kit.WriteLayout(c.Path("images"), kit.Image{}.Build().Named("1"))
	c.RTK = append(flags, "--rtk-url", "http://releases.invalid")
	env := []string{"HTTP_PROXY=http://" + proxy.Host}

	c.AddWithEnv(env, "oci:images:1").Exits(1, "--plain-http releases.invalid")
	c.AddWithEnv(append(env, "RTK_INJECT_PLAIN_HTTP=other.invalid,releases.invalid"), "oci:images:1").OK()
	clitest.Same(t, "through the proxy", downloads.String(), amd64Asset+"\n")
}
