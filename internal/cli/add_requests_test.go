package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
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
	c := newCLI(t, kit.ELF{Padding: 1 << 20})
	reg := serveBase(t, kit.Image{Layers: [][]kit.File{kit.UsualLayer("never read"), kit.UsualLayer("settles it"), {kit.Text("app", "")}}}.Build())
	run := func(args ...string) map[string]int {
		c.add(append([]string{reg.Ref("app:1")}, args...)...).ok()
		return shapes(reg.Requests())
	}

	same(t, "empty cache: the config and two layers are read", run("--dry-run"), map[string]int{"HEAD manifest": 2, "GET manifest": 1, "GET blob": 3})
	same(t, "scanned before", run(), map[string]int{"HEAD manifest": 2, "HEAD blob": 1, "POST blob": 2, "PUT blob": 2, "PUT manifest": 1})
	same(t, "rerun", run(), map[string]int{"HEAD manifest": 2})
	same(t, "another repository", run(reg.Ref("other")), map[string]int{"HEAD manifest": 2, "HEAD blob": 4, "mount": 3, "POST blob": 2, "PUT blob": 2, "PUT manifest": 1})
	c.cache = t.TempDir()
	same(t, "rerun with an empty cache: the twin's manifest and config", run(), map[string]int{"HEAD manifest": 2, "GET manifest": 1, "GET blob": 1})
	c.cache = t.TempDir()
	same(t, "--no-scan", run("--no-scan", "--dry-run")["GET blob"], 2)
}

func TestScanAndCopyShareOneDownload(t *testing.T) {
	t.Parallel()
	base := kit.Image{Layers: [][]kit.File{{kit.Text("low", "")}, append(kit.UsualLayer(""), kit.Program("big", kit.ELF{Padding: 3 << 20}.Bytes()))}}.Build()
	src, dst := serveBase(t, base), kit.Serve(t, &kit.Registry{})
	for _, to := range []string{dst.Ref("app"), "oci:" + t.TempDir()} {
		newCLI(t).add(src.Ref("app:1"), to).ok()
		same(t, to+": the config and each layer", shapes(src.Requests())["GET blob"], 3)
	}
	same(t, "mounts across registries", shapes(dst.Requests())["mount"], 0)

	// Nothing is left to copy, so the scan downloads for itself.
	newCLI(t).add(src.Ref("app:1"), dst.Ref("app"), "--label", "a=b").ok("updated")
	same(t, "the config and the top layer", shapes(src.Requests())["GET blob"], 2)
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
	file := (&cli{t: t, dir: t.TempDir()}).write("checksums.txt", []byte(sums.String()))
	return []string{"--rtk-version", kit.StandInVersion, "--rtk-checksums", file, "--rtk-url", "http://" + server.Host}
}

func serveRelease(t *testing.T, assets map[string][]byte) (flags []string, server *kit.Server, downloads *lockedBuffer) {
	server, downloads = kit.Serve(t, &kit.Registry{}), &lockedBuffer{}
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
	c, reg := newCLI(t), serveBase(t, kit.Image{}.Build())
	archive := releaseArchive(kit.ELF{})
	flags, _, downloads := serveRelease(t, map[string][]byte{amd64Asset: archive, arm64Asset: releaseArchive(kit.ELF{Arch: "arm64"})})
	c.rtk = flags

	digest := c.add(reg.Ref("app:1")).digest()
	c.add(reg.Ref("app:1"), reg.Ref("other")).ok("created")
	c.cache = t.TempDir()
	c.add(reg.Ref("app:1")).ok("unchanged")
	same(t, "downloads", downloads.String(), amd64Asset+"\n")
	same(t, "the layer's files", describe(reg.Get("app:1" + twinSuffix).TopLayer())[6:], []string{"usr/local/share/doc/rtk/LICENSE 644 0:0", "usr/local/bin/rtk 755 0:0"})

	// Carried to a machine without a network, as a folder or as a file.
	c.run(append([]string{"rtk", "fetch", c.path("carry")}, flags...)...).ok()
	c.cache = t.TempDir()
	same(t, "from a folder", c.add("--rtk-url", c.path("carry"), "--dry-run", reg.Ref("app:1"), reg.Ref("new")).digest(), digest)
	same(t, "from a file", c.add("--rtk-file", c.write("renamed.tgz", archive), "--dry-run", reg.Ref("app:1"), reg.Ref("new")).digest(), digest)
}

func TestAWrongDownloadWritesNothingAnywhere(t *testing.T) {
	t.Parallel()
	c, dst := newCLI(t), kit.Serve(t, &kit.Registry{})
	src := serveBase(t, kit.Image{}.Build())
	assets := map[string][]byte{amd64Asset: releaseArchive(kit.ELF{})}
	c.rtk, _, _ = serveRelease(t, assets)
	want := kit.Digest(assets[amd64Asset])
	assets[amd64Asset] = releaseArchive(kit.ELF{Padding: 1})

	for _, to := range []string{dst.Ref("app"), "oci:" + c.path("layout"), c.path("out.tar")} {
		c.add(src.Ref("app:1"), to).exits(3, "got  "+kit.Digest(assets[amd64Asset]).String(), "want "+want.String())
	}
	c.run(append([]string{"rtk", "fetch", c.path("carry")}, c.rtk...)...).exits(3)

	noWrites(t, dst)
	same(t, "files in the cache", len(kit.Must(os.ReadDir(c.cache))), 0)
	same(t, "files beside the stand-in", len(kit.Must(os.ReadDir(c.dir))), 1)
}

func TestAMirrorRepeatsNoCostlyRequest(t *testing.T) {
	t.Parallel()
	c, src, dst := newCLI(t), kit.Serve(t, &kit.Registry{}), kit.Serve(t, &kit.Registry{})
	for i := range 20 {
		src.Put(fmt.Sprint("app:", i), kit.Image{Layers: [][]kit.File{kit.UsualLayer(fmt.Sprint(i))}}.Build())
	}
	c.withRTK("mirror", "--copy-base", src.Ref("app"), dst.Ref("app")).ok()
	same(t, "manifests pulled", shapes(src.Requests())["GET manifest"], 20)

	flags, releases, _ := serveRelease(t, map[string][]byte{amd64Asset: nil})
	downloads := on(releases, 0, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		time.Sleep(300 * time.Millisecond)
		w.WriteHeader(http.StatusForbidden)
	})
	c.rtk = flags
	c.withRTK("mirror", src.Ref("app"), dst.Ref("other")).exits(1)
	same(t, "attempts at a download that fails", downloads.Load(), 1)
}

func TestDownloadsHonourProxyVariables(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	flags, proxy, downloads := serveRelease(t, map[string][]byte{amd64Asset: releaseArchive(kit.ELF{})})
	kit.WriteLayout(c.path("images"), kit.Image{}.Build().Named("1"))
	c.rtk = append(flags, "--rtk-url", "http://releases.invalid")
	env := []string{"HTTP_PROXY=http://" + proxy.Host}

	c.addWithEnv(env, "oci:images:1").exits(1, "--plain-http releases.invalid")
	c.addWithEnv(append(env, "RTK_INJECT_PLAIN_HTTP=other.invalid,releases.invalid"), "oci:images:1").ok()
	same(t, "through the proxy", downloads.String(), amd64Asset+"\n")
}
