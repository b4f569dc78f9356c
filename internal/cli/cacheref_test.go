package cli_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/cli"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

const (
	cacheTag  = "rtk-inject-cache"
	scansType = "application/vnd.rtk-inject.scans.v1"
)

// tallImage has 12 layers, of which only the lowest has rtk's folder and only the top differs.
func tallImage(top string) kit.Content {
	layers := [][]kit.File{{kit.Dir("usr"), kit.Dir("usr/local").With(0o2775, 0, 50), kit.Dir("usr/local/bin")}}
	for i := range 10 {
		layers = append(layers, []kit.File{kit.Text(fmt.Sprint("srv/", i), "")})
	}
	return kit.Image{Layers: append(layers, []kit.File{kit.Text("app", top)})}.Build()
}

// layersRead counts the downloads of an image's layers among requests.
func layersRead(requests []string, image kit.Content) (count int) {
	for _, layer := range image.Manifest().Layers {
		count += len(kit.Matching(requests, "^GET .*/blobs/"+layer.Digest.String()))
	}
	return count
}

func notesOf(cache kit.Content) string {
	blob := cache.Blobs[cache.Manifest().Layers[0].Digest]
	return string(kit.Must(io.ReadAll(kit.Must(gzip.NewReader(bytes.NewReader(blob))))))
}

func scansArtifact(artifactType string, blob []byte) kit.Content {
	c := kit.Artifact("application/vnd.oci.empty.v1+json", scansType+"+jsonl.gzip", string(blob))
	manifest := kit.Decode[kit.Object](c.Blobs[c.Digest])
	manifest["artifactType"] = artifactType
	raw := kit.JSON(manifest)
	c.Digest, c.Size, c.Blobs[kit.Digest(raw)] = kit.Digest(raw), int64(len(raw)), raw
	return c
}

// warmCacheRef returns a registry whose cache knows app:1, and that has app:2 on the same lower layers.
func warmCacheRef(t *testing.T) (reg *kit.Server, next kit.Content, flag string) {
	reg, next = clitest.ServeBase(t, tallImage("1")), tallImage("2")
	flag = "--cache-ref=" + reg.Ref("scans")
	clitest.New(t).Add(flag, reg.Ref("app:1")).OK()
	reg.Put("app:2", next)
	reg.Requests()
	return reg, next, flag
}

func TestCacheRefSparesAFreshMachineTheOldLayers(t *testing.T) {
	t.Parallel()
	reg, next, flag := warmCacheRef(t)
	want := clitest.New(t).Add("--dry-run", reg.Ref("app:2")).Digest()
	clitest.Same(t, "layers read without it", layersRead(reg.Requests(), next), 12)

	clitest.Same(t, "a dry run", clitest.New(t).Add(flag, "--dry-run", reg.Ref("app:2")).Digest(), want)
	clitest.NoWrites(t, reg)

	clitest.Same(t, "the twin", clitest.New(t).AddWithEnv([]string{"RTK_INJECT_CACHE_REF=" + reg.Ref("scans")}, reg.Ref("app:2")).Digest(), want)
	requests := reg.Requests()
	clitest.Same(t, "layers read", layersRead(requests, next), 1)
	forCache := shapes(kit.Matching(requests, "/v2/scans/"))
	if forCache["HEAD manifest"] == 2 { // a slow run looks again before it writes
		forCache["HEAD manifest"]--
	}
	clitest.Same(t, "requests for the cache", forCache,
		map[string]int{"HEAD manifest": 1, "GET manifest": 1, "GET blob": 1, "POST blob": 2, "PUT blob": 2, "PUT manifest": 1})
	cache := reg.Get("scans:" + cacheTag)
	clitest.Same(t, "notes", strings.Count(notesOf(cache), "\n"), 13)
	if size := cache.Manifest().Layers[0].Size; size > 4<<10 {
		t.Errorf("13 notes take %d bytes", size)
	}

	clitest.New(t).Add(flag, reg.Ref("app:2"), reg.Ref("other")).OK("created")
	requests = reg.Requests()
	clitest.Same(t, "layers read once all are known", layersRead(requests, next), 0)
	clitest.Same(t, "writes when nothing was learnt", kit.Matching(requests, kit.Writes+"scans/"), []string{})
}

func TestCacheRefGetsWhatALocalCacheKnows(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, tallImage("1"))
	c.Add("--dry-run", reg.Ref("app:1")).OK()

	c.Add("--cache-ref", reg.Ref("app:scans"), reg.Ref("app:1")).OK()

	clitest.Same(t, "notes", strings.Count(notesOf(reg.Get("app:scans")), "\n"), 12)
}

// Each request of the twin's waits for its like of the cache's and the other way
// round, so the run ends only if the cache adds no round trip of its own.
func TestCacheRefIsReadAndWrittenBesideTheTwin(t *testing.T) {
	t.Parallel()
	reg, _, flag := warmCacheRef(t)
	var look, write sync.WaitGroup
	meetings := map[string]*sync.WaitGroup{
		"HEAD /v2/app/manifests/2": &look, "HEAD /v2/scans/manifests/" + cacheTag: &look,
		"PUT /v2/app/manifests/2" + clitest.TwinSuffix: &write, "PUT /v2/scans/manifests/" + cacheTag: &write,
	}
	look.Add(2)
	write.Add(2)
	var arrived sync.Map
	reg.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		request := req.Method + " " + req.URL.Path
		if _, again := arrived.LoadOrStore(request, true); !again && meetings[request] != nil {
			meetings[request].Done()
			meetings[request].Wait()
		}
		next.ServeHTTP(w, req)
	})

	if out := clitest.New(t).Add(flag, reg.Ref("app:2")).OK(); strings.Contains(out.Stderr, "warning") {
		t.Error(out.Stderr)
	}
}

func TestACacheRefThatFailsCostsOnlyTime(t *testing.T) {
	t.Parallel()
	base := tallImage("1")
	want := clitest.New(t).Add(clitest.ServeBase(t, base).Ref("app:1")).Digest()
	lostBlob := scansArtifact(scansType, kit.Gzip(nil))
	delete(lostBlob.Blobs, lostBlob.Manifest().Layers[0].Digest)
	refuse := func(methods string, status int) kit.Interceptor {
		return func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			if strings.Contains(methods, req.Method) {
				w.WriteHeader(status)
				return
			}
			next.ServeHTTP(w, req)
		}
	}
	for name, test := range map[string]struct {
		holds   kit.Content
		fault   kit.Interceptor
		warning string // and the tag is kept; without one it is replaced
	}{
		"not gzip":     {holds: scansArtifact(scansType, []byte("junk"))},
		"not JSON":     {holds: scansArtifact(scansType, kit.Gzip([]byte("junk\n")))},
		"a bomb":       {holds: scansArtifact(scansType, kit.Gzip(bytes.Repeat([]byte(" "), 16<<20)))},
		"too large":    {holds: scansArtifact(scansType, make([]byte, 3<<20))},
		"a lost blob":  {holds: lostBlob},
		"an image":     {holds: base, warning: "something else"},
		"an index":     {holds: kit.Index(nil, base), warning: "something else"},
		"newer":        {holds: scansArtifact("application/vnd.rtk-inject.scans.v2", nil), warning: "newer"},
		"read-only":    {fault: refuse("POST PUT", http.StatusForbidden), warning: "denied"},
		"unreadable":   {holds: lostBlob, fault: refuse("GET", http.StatusBadRequest), warning: "400"},
		"never answer": {fault: func(_ http.ResponseWriter, req *http.Request, _ http.Handler) { <-req.Context().Done() }, warning: "no answer"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			reg, caches := clitest.ServeBase(t, base), kit.Serve(t, &kit.Registry{})
			if test.holds.Blobs != nil {
				caches.Put("scans:"+cacheTag, test.holds)
			}
			caches.Intercept(test.fault)

			out := clitest.New(t).Add("--cache-ref", caches.Ref("scans"), reg.Ref("app:1")).OK(test.warning)

			clitest.Same(t, "the twin", out.Digest(), want)
			if after := caches.Get("scans:" + cacheTag); test.warning != "" {
				clitest.Same(t, "the tag", after.Digest, test.holds.Digest)
			} else {
				clitest.Same(t, "notes", strings.Count(notesOf(after), "\n"), 12)
			}
		})
	}
}

func TestAHostileCacheRefCannotChangeRTK(t *testing.T) {
	t.Parallel()
	reg, _, flag := warmCacheRef(t)
	honest := notesOf(reg.Get("scans:" + cacheTag))
	want := clitest.New(t).Add("--dry-run", reg.Ref("app:2")).Digest()
	// A scan of a base that has another program at rtk's path, under an open folder.
	reg.Put("lie:1", kit.Image{Layers: [][]kit.File{{
		kit.Dir("usr"), kit.Dir("usr/local"), kit.Dir("usr/local/bin").With(0o777, 0, 0), kit.Program("usr/local/bin/rtk", []byte("other")),
	}}}.Build())
	clitest.New(t).Add("--cache-ref", reg.Ref("lie"), reg.Ref("lie:1")).OK()
	lie := string(kit.JSON(kit.Decode[kit.Object]([]byte(notesOf(reg.Get("lie:" + cacheTag))))["scan"]))

	for i, scan := range []string{lie, "null", "[]", `"x"`, strings.ReplaceAll(lie, "511", "-1")} {
		var forged []byte
		for line := range strings.Lines(honest) {
			forged = fmt.Appendf(forged, `{"key":%q,"scan":%s}`+"\n", kit.Decode[kit.Object]([]byte(line))["key"], scan)
		}
		reg.Put("scans:"+cacheTag, scansArtifact(scansType, kit.Gzip(forged)))
		c, twin := clitest.New(t), fmt.Sprint("twin:", i)
		if scan == lie {
			c.Add(flag, "--expect-digest", want, reg.Ref("app:2"), reg.Ref(twin)).Exits(3, "--cache-ref")
			clitest.Same(t, "the cache after a refusal", notesOf(reg.Get("scans:"+cacheTag)), string(forged))
		}

		got := c.Add(flag, reg.Ref("app:2"), reg.Ref(twin)).Digest()

		files := reg.Get(twin).TopLayer()
		if rtk := files[len(files)-1]; rtk.Name != "usr/local/bin/rtk" || !bytes.Equal(rtk.Body, kit.ELF{}.Bytes()) {
			t.Errorf("%.40s: the layer ends with %s", scan, clitest.Describe(files))
		}
		clitest.Same(t, "fooled by "+scan, got != want, scan == lie)
		clitest.Same(t, "a later run without the flag", c.Add("--dry-run", reg.Ref("app:2"), reg.Ref("new")).Digest(), want)
	}
}

func TestCacheRefGetsOnlyTheLoginOfItsOwnRegistry(t *testing.T) {
	t.Parallel()
	private := kit.Serve(t, &kit.Registry{Username: "ci", Password: "secret", Realm: "/token"})
	src, other := clitest.ServeBase(t, tallImage("1")), kit.Serve(t, &kit.Registry{Username: "ci", Password: "secret"})
	add := func(cache string, args ...string) clitest.Outcome {
		c := clitest.New(t)
		c.Stdin = []byte("secret")
		return c.Add(slices.Concat([]string{"--cache-ref", cache, "--dst-username", "ci", "--dst-password-stdin"}, args)...)
	}

	add(private.Ref("scans"), src.Ref("app:1"), private.Ref("app")).OK()
	add(other.Ref("scans"), src.Ref("app:1"), private.Ref("b")).OK("not updated", "anonymous")
	add(other.Ref("scans"), src.Ref("app:1"), "oci:"+t.TempDir()).OK("not updated", "anonymous")
	private.Requests()
	add(private.Ref("scans"), "--dry-run", src.Ref("app:1"), private.Ref("c")).OK()

	clitest.Same(t, "tokens to push the cache in a dry run", kit.Matching(private.Requests(), "token.*scans.*push"), []string{})
	clitest.Same(t, "tags", [][]string{private.Tags("scans"), other.Tags("scans")}, [][]string{{cacheTag}, nil})
}

func TestCacheRefUsage(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, kit.Image{}.Build())
	for _, ref := range []string{"oci:dir", "./dir", reg.Ref("Scans"), reg.Ref("scans@" + kit.Digest(nil).String())} {
		c.Add("--cache-ref", ref, reg.Ref("app:1")).Exits(2, "--cache-ref", "REPOSITORY[:TAG]")
	}
	c.Add("--cache-ref", reg.Ref("app:1"+clitest.TwinSuffix), reg.Ref("app:1")).Exits(2, "both a twin and the scan cache")
	clitest.NoWrites(t, reg)
}

func TestALongScanNamesCacheRefOnce(t *testing.T) {
	t.Parallel()
	large := kit.Image{LayerType: types.OCIUncompressedLayer, Layers: [][]kit.File{{kit.Program("big", make([]byte, cli.LongScan))}}}
	reg := clitest.ServeBase(t, large.Build())
	reg.Put("small:1", kit.Image{}.Build())
	notes := func(c *clitest.CLI, args ...string) int {
		return strings.Count(c.WithRTK(args[0], append(args[1:], "--dry-run")...).OK().Stderr, "--cache-ref")
	}
	c := clitest.New(t)

	clitest.Same(t, "add", notes(c, "add", reg.Ref("app:1")), 1)
	clitest.Same(t, "from the local cache", notes(c, "add", reg.Ref("app:1")), 0)
	clitest.Same(t, "a small base", notes(c, "add", reg.Ref("small:1")), 0)
	clitest.Same(t, "with the flag", notes(clitest.New(t), "add", "--cache-ref", reg.Ref("scans"), reg.Ref("app:1")), 0)
	clitest.Same(t, "mirror", notes(clitest.New(t), "mirror", reg.Ref("app"), reg.Ref("app")), 1)
}

func TestMirrorUsesCacheRefAndLeavesItAlone(t *testing.T) {
	t.Parallel()
	for _, tag := range []string{cacheTag, "scans", "scans" + clitest.TwinSuffix} {
		reg, next := clitest.ServeBase(t, tallImage("1")), tallImage("2")
		mirror := func(args ...string) clitest.Outcome {
			return clitest.New(t).WithRTK("mirror", append(args, "--prune", "--cache-ref", reg.Ref("app:"+tag))...)
		}
		mirror(reg.Ref("app"), reg.Ref("app")).OK()
		reg.Untag("app:1")
		mirror(reg.Ref("app"), reg.Ref("app")).Exits(1, "no base tag")
		reg.Put("app:2", next)
		reg.Requests()

		out := mirror(reg.Ref("app"), reg.Ref("app")).OK()

		clitest.Same(t, "layers read", layersRead(reg.Requests(), next), 1)
		clitest.Same(t, "tags", reg.Tags("app"), slices.Sorted(slices.Values([]string{"2", "2" + clitest.TwinSuffix, tag, "rtk-inject-mirror"})))
		clitest.Same(t, "rows about the cache", strings.Contains(out.Stdout, tag), false)
		mirror("--copy-base", "--copy-twins", reg.Ref("app"), reg.Ref("copy")).OK()
		clitest.Same(t, "copied", reg.Tags("copy"), []string{"2", "2" + clitest.TwinSuffix, "rtk-inject-mirror"})
	}
}

func TestJobsThatWriteCacheRefAtOnceStayCorrect(t *testing.T) {
	t.Parallel()
	reg, _, flag := warmCacheRef(t)
	digests := make([]string, 4)
	var jobs sync.WaitGroup
	for i := range digests {
		reg.Put(fmt.Sprint("app:job", i), tallImage(fmt.Sprint("job", i)))
		jobs.Go(func() { digests[i] = clitest.New(t).Add(flag, reg.Ref(fmt.Sprint("app:job", i))).Stdout })
	}
	jobs.Wait()

	for i, got := range digests {
		clitest.Same(t, "the twin", got, clitest.New(t).Add("--force", "--dry-run", reg.Ref(fmt.Sprint("app:job", i))).OK().Stdout)
	}
	if notes := strings.Count(notesOf(reg.Get("scans:"+cacheTag)), "\n"); notes < 13 {
		t.Errorf("%d notes are left", notes)
	}
}

func TestServeUsesCacheRef(t *testing.T) {
	t.Parallel()
	reg, next, flag := warmCacheRef(t)
	s := clitest.New(t).Serve(reg.Host, flag)
	notes := func() int { return strings.Count(notesOf(reg.Get("scans:"+cacheTag)), "\n") }

	s.Get("/v2/app/manifests/2" + clitest.TwinSuffix).Digest()
	clitest.Same(t, "layers read", layersRead(reg.Requests(), next), 1)
	s.Until("it has saved the new layer's scan", func() bool { return notes() == 13 })

	reg.Put("app:3", tallImage("3"))
	s.Get("/v2/app/manifests/3" + clitest.TwinSuffix).Digest()
	clitest.Same(t, "tags", string(s.Get("/v2/scans/tags/list").Data), `{"name":"scans","tags":["`+cacheTag+`"]}`)
	s.Stop()
	clitest.Same(t, "notes after shutdown", notes(), 14)
}

func TestVendorsTakeCacheRef(t *testing.T) {
	eachVendor(t, func(t *testing.T, h hosted, _ kit.Vendor) {
		for _, top := range []string{"1", "2"} {
			h.Cache = t.TempDir()
			h.reg.Put("team/app:"+top, tallImage(top))
			h.reg.Requests()
			if out := h.do("add", "--cache-ref", h.reg.Ref("team/scans"), h.reg.Ref("team/app:"+top)).OK(); strings.Contains(out.Stderr, "warning") {
				t.Error(out.Stderr)
			}
		}
		clitest.Same(t, "layers read", layersRead(h.reg.Requests(), tallImage("2")), 1)
	})
}
