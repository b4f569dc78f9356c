package serve_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
	"github.com/rtk-inject/rtk-inject/verify"
)

func TestServeGivesTheTwinThatAddGives(t *testing.T) {
	t.Parallel()
	amd64, arm64, s390x := kit.Image{}.Build(), kit.Image{Platform: "linux/arm64"}.Build(), kit.Image{Platform: "linux/s390x"}.Build()
	index := kit.Index(nil, amd64, arm64, s390x, kit.Attestation(amd64))
	for name, test := range map[string]struct {
		base  kit.Content
		flags []string
	}{
		"OCI":          {base: amd64},
		"Docker":       {base: kit.Image{Docker: true}.Build()},
		"index":        {base: index},
		"nested index": {base: kit.Index(nil, kit.Index(nil, amd64), arm64)},
		"options":      {index, []string{"--unsupported", "keep", "--env", "A=1", "--label", "b=2", "--base-name"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, reg := clitest.New(t, kit.ELF{}, kit.ELF{Arch: "arm64"}), kit.Serve(t, &kit.Registry{})
			reg.Put("team/blobs/app:1", test.base)
			s := c.Serve(reg.Host, test.flags...)

			twin := s.Pull("team/blobs/app", "1"+clitest.TwinSuffix)

			if plain := s.Pull("team/blobs/app", "1"); plain.Digest != test.base.Digest {
				t.Errorf("the plain tag is %s, want %s", plain.Digest, test.base.Digest)
			}
			if writes := kit.Matching(reg.Requests(), kit.Writes); len(writes) > 0 {
				t.Errorf("wrote upstream: %q", writes)
			}
			if want := c.Add(append(test.flags, reg.Ref("team/blobs/app:1"))...).Digest(); twin.Digest.String() != want {
				t.Errorf("the twin is %s, and add gives %s", twin.Digest, want)
			}
		})
	}
}

func TestServeNeverGivesATwinTagWithoutRTK(t *testing.T) {
	t.Parallel()
	c, reg, base := clitest.ServedApp(t)
	reg.Put("app:1-rtk9.9.9", base)
	reg.Put("app:lookalike"+clitest.TwinSuffix, base)
	reg.Put("app:chart", kit.Artifact("application/vnd.cncf.helm.config.v1+json", "application/x-chart", "chart"))
	reg.Put("app:mainframe", kit.Image{Platform: "linux/s390x"}.Build())
	added := c.Add(reg.Ref("app:1"), reg.Ref("mirror")).Digest()
	s := c.Serve(reg.Host)

	s.Get("/v2/app/manifests/1-rtk9.9.9").Refuses(404, "MANIFEST_UNKNOWN", "no rtk 9.9.9", kit.StandInVersion)
	s.Get("/v2/app/manifests/2"+clitest.TwinSuffix).Refuses(404, "MANIFEST_UNKNOWN", "upstream has no manifest 2")
	s.Get("/v2/app/manifests/chart"+clitest.TwinSuffix).Refuses(404, "MANIFEST_UNKNOWN", "not a container image")
	s.Get("/v2/app/manifests/mainframe"+clitest.TwinSuffix).Refuses(404, "MANIFEST_UNKNOWN", "s390x")
	s.Pull("app", "chart")
	for _, name := range []string{"app:lookalike", "mirror:1"} {
		repository, tag, _ := strings.Cut(name, ":")
		if got := s.Pull(repository, tag+clitest.TwinSuffix).Digest.String(); got != added {
			t.Errorf("%s, which upstream has only with the suffix, is %s; want %s", name, got, added)
		}
	}
}

func TestServeTakesEveryPinnedVersionAndChecksIt(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	for _, pin := range verify.Pins() {
		c.Write("releases/v"+pin.Version+"/"+pin.Asset, []byte("not the pinned bytes"))
	}
	s := c.Serve(reg.Host, "--rtk-url", c.Path("releases"))

	for _, pin := range verify.Pins() {
		s.Get("/v2/app/manifests/1-rtk"+pin.Version).Refuses(502, "UNAVAILABLE", "checksum")
		if !strings.Contains(s.Log.String(), "v"+pin.Version) {
			t.Errorf("the log does not show a download of %s:\n%s", pin.Version, s.Log)
		}
	}
	s.Pull("app", "1"+clitest.TwinSuffix)
}

func TestServeRefusesAsTheSpecSays(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	s, absent := c.Serve(reg.Host), kit.Digest(nil).String()

	if r := s.Get("/v2/").Is(200); r.Header.Get("Docker-Distribution-API-Version") != "registry/2.0" {
		t.Errorf("the ping's header is %v", r.Header)
	}
	s.Get("/v2/app/manifests/"+absent).Refuses(404, "MANIFEST_UNKNOWN")
	s.Get("/v2/app/blobs/"+absent).Refuses(404, "BLOB_UNKNOWN")
	s.Get("/v2/none/tags/list").Refuses(404, "NAME_UNKNOWN")
	s.Do("HEAD", "/v2/app/manifests/2").Is(404)

	reg.Requests()
	for path, want := range map[string]string{
		"/v2/App/manifests/1":                            "400 NAME_INVALID",
		"/v2/../app/manifests/1":                         "400 NAME_INVALID",
		"/v2/a/%2e%2e/app/manifests/1":                   "400 NAME_INVALID",
		"/v2//app/manifests/1":                           "400 NAME_INVALID",
		"/v2/app%3Fx/manifests/1":                        "400 NAME_INVALID",
		"/v2/" + reg.Host + "x/app/manifests/1":          "400 NAME_INVALID",
		"/v2/" + strings.Repeat("a", 256) + "/tags/list": "400 NAME_INVALID",
		"/v2/app/manifests/..":                           "404 MANIFEST_UNKNOWN",
		"/v2/app/manifests/" + clitest.TwinSuffix:        "404 MANIFEST_UNKNOWN",
		"/v2/app/manifests/sha256:abc":                   "400 DIGEST_INVALID",
		"/v2/app/blobs/sha256:..":                        "400 DIGEST_INVALID",
		"/v2/app/blobs/" + strings.ToUpper(absent):       "400 DIGEST_INVALID",
		"/v2/app/tags/list?n=-1":                         "400 PAGINATION_NUMBER_INVALID",
		"/v2/app/referrers/sha256:abc":                   "400 DIGEST_INVALID",
		"/v2/_catalog":                                   "404 UNSUPPORTED",
	} {
		var status int
		var code string
		kit.Must(fmt.Sscan(want, &status, &code))
		s.Get(path).Refuses(status, code)
	}
	for _, method := range []string{"PUT", "POST", "PATCH", "DELETE"} {
		for _, path := range []string{"/v2/app/manifests/1", "/v2/app/blobs/uploads/", "/v2/app/blobs/" + absent} {
			s.Do(method, path).Refuses(405, "UNSUPPORTED", "read-only")
		}
	}
	if asked := reg.Requests(); len(asked) > 0 {
		t.Errorf("refused requests reached upstream: %q", asked)
	}
}

func TestServeRanges(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	s := c.Serve(reg.Host)
	twin := s.Pull("app", "1"+clitest.TwinSuffix)

	for _, layer := range twin.Manifest().Layers { // upstream's, then ours
		path, data, size := "/v2/app/blobs/"+layer.Digest.String(), twin.Blobs[layer.Digest], int(layer.Size)
		for asked, want := range map[string][2]int{
			"0-0": {0, 1}, "10-19": {10, 20}, "10-": {10, size}, "0-": {0, size},
			"-7": {size - 7, size}, "-999999": {0, size}, "5-99999999999999999999": {5, size},
		} {
			r := s.Get(path, "Range", "bytes="+asked).Is(206)
			if got := r.Header.Get("Content-Range"); !bytes.Equal(r.Data, data[want[0]:want[1]]) || got != fmt.Sprintf("bytes %d-%d/%d", want[0], want[1]-1, size) {
				t.Errorf("bytes=%s gave %s and %d bytes, want %v", asked, got, len(r.Data), want)
			}
		}
		for _, asked := range []string{fmt.Sprint(size, "-"), "9-5", "-0", "x-", "-"} {
			r := s.Get(path, "Range", "bytes="+asked).Refuses(416, "RANGE_INVALID")
			if got := r.Header.Get("Content-Range"); got != fmt.Sprint("bytes */", size) {
				t.Errorf("bytes=%s gave Content-Range %s", asked, got)
			}
		}
		s.Get(path, "Range", "bytes=0-1,5-6").Digest()
		s.Get(path, "Range", "bytes=5-", "If-Range", `"another"`).Digest()
		s.Get(path, "Range", "bytes=5-", "If-Range", `"`+layer.Digest.String()+`"`).Is(206)
	}
	s.Get(clitest.ServedTwin, "If-None-Match", `"`+twin.Digest.String()+`"`).Is(304)
}

func TestServeListsTagsWithTheirTwins(t *testing.T) {
	t.Parallel()
	c, reg, base := clitest.New(t), kit.Serve(t, &kit.Registry{PageSize: 2}), kit.Image{}.Build()
	long, signature := strings.Repeat("x", 128), "sha256-"+base.Digest.Hex+".sig"
	for _, tag := range []string{"1", "1" + clitest.TwinSuffix, "1-rtk9.9", "2", "3" + clitest.TwinSuffix, long, signature} {
		reg.Put("app:"+tag, base)
	}
	want := []string{"1", "1" + clitest.TwinSuffix, "2", "2" + clitest.TwinSuffix, "3" + clitest.TwinSuffix, signature, long}
	s := c.Serve(reg.Host)
	page := func(path string) (tags []string, next string) {
		r := s.Get(path).Is(200)
		list := kit.Decode[struct {
			Name string
			Tags []string
		}](r.Data)
		if list.Name != "app" || list.Tags == nil {
			t.Fatalf("%s gave %s", path, r.Data)
		}
		return list.Tags, strings.TrimSuffix(strings.TrimPrefix(r.Header.Get("Link"), "<"), `>; rel="next"`)
	}

	for n := 1; n <= len(want)+1; n++ {
		var all []string
		pages := 0
		for next := fmt.Sprint("/v2/app/tags/list?n=", n); next != "" && pages < 20; pages++ {
			var tags []string
			tags, next = page(next)
			all = append(all, tags...)
		}
		if !slices.Equal(all, want) || pages != (len(want)+n-1)/n {
			t.Errorf("n=%d gave %q in %d pages, want %q", n, all, pages, want)
		}
	}
	for query, want := range map[string][]string{"": want, "?n=0": {}, "?last=10": want[2:], "?last=z": {}} {
		if got, next := page("/v2/app/tags/list" + query); !slices.Equal(got, want) || next != "" {
			t.Errorf("%q gave %q and the link %q, want %q", query, got, next, want)
		}
	}
	for _, tag := range want {
		s.Get("/v2/app/manifests/" + tag).Digest()
	}
}

func TestServeNeverCompletesACorruptBlob(t *testing.T) {
	t.Parallel()
	c, reg, base := clitest.ServedApp(t)
	layer := base.Manifest().Layers[0]
	reg.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Length", fmt.Sprint(layer.Size))
		_, _ = w.Write(make([]byte, layer.Size))
	})
	s := c.Serve(reg.Host)

	if r := s.Get("/v2/app/blobs/" + layer.Digest.String()); r.Err == nil {
		t.Errorf("got %s and %d bytes", r.Status, len(r.Data))
	}
	if !strings.Contains(s.Log.String(), "corrupt") {
		t.Errorf("the log does not say why:\n%s", s.Log)
	}
}

func TestServeLogsAndCounts(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	s := c.Serve(reg.Host)
	size := len(s.Get(clitest.ServedTwin).Is(200).Data)
	s.Get("/v2/app/manifests/2").Is(404)
	s.Get("/healthz").Is(200)

	for sample, want := range map[string]int{
		`requests_total{route="manifest",status="200"}`: 1, `requests_total{route="manifest",status="404"}`: 1,
		`builds_total{result="built"}`: 1, `lookups_total{result="checked"}`: 1, `builds_in_flight`: 0,
	} {
		if got := s.Metric(sample); got != want {
			t.Errorf("%s is %d, want %d", sample, got, want)
		}
	}
	if code := s.Stop(); code != 0 {
		t.Errorf("exit %d", code)
	}
	var got []string
	for line := range strings.Lines(s.Log.String()) {
		entry := kit.Decode[kit.Object]([]byte(line))
		if got = append(got, entry["msg"].(string)); entry["path"] == clitest.ServedTwin && entry["bytes"] != float64(size) {
			t.Errorf("%s lacks the size %d", line, size)
		}
	}
	if want := []string{"listening", "built", "request", "request", "shutting down"}; !slices.Equal(got, want) {
		t.Errorf("logged %q, want %q", got, want)
	}
}
