package cli

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/cache"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func servedRevision(marker string) kit.Content {
	return kit.Image{Layers: [][]kit.File{kit.UsualLayer(marker)}}.Build()
}

func TestServeKeepsTwinsForRestartsAndReplicas(t *testing.T) {
	t.Parallel()
	c, reg, base := servedApp(t)
	reg.Put("app:1", kit.Index(nil, base))
	start := func(flags ...string) *served {
		return newCLI(t).serve(reg.Host, append([]string{"--store", c.path("store"), "--ttl", "1h"}, flags...)...)
	}
	first, replica := start(), start()
	twin := first.pull("app", "1"+twinSuffix).Digest.String()
	reg.Put("app:1", servedRevision("moved"))

	if got := replica.pull("app", "1"+twinSuffix).Digest.String(); got != twin || replica.builds() != 0 {
		t.Errorf("the replica gives %s after %d builds, want %s after none", got, replica.builds(), twin)
	}
	first.stop()
	restarted := start("--ttl", "0")
	moved := restarted.get(servedTwin).digest()
	restarted.pull("app", twin)
	if got := replica.get(servedTwin).digest(); moved == twin || got != moved {
		t.Errorf("the twin went from %s to %s, and the replica gives %s", twin, moved, got)
	}
	if start("--env", "A=1").get(servedTwin).digest() == moved {
		t.Error("a server with other options took over the stored twin")
	}
}

func TestServeAsksUpstreamOnlyAfterTheTTL(t *testing.T) {
	t.Parallel()
	c, reg, _ := servedApp(t)
	patient, eager := c.serve(reg.Host, "--ttl", "1h"), c.serve(reg.Host, "--ttl", "0")
	ask := func(s *served) []string {
		reg.Requests()
		s.get(servedTwin).digest()
		s.get("/v2/app/manifests/1").digest()
		return reg.Requests()
	}
	ask(patient)

	if asked := ask(patient); len(asked) > 0 {
		t.Errorf("within the TTL it asked %q", asked)
	}
	if asked := ask(eager); len(asked) != 2 || len(kit.Matching(asked, "^HEAD .*/manifests/1$")) != 2 || eager.builds() != 0 {
		t.Errorf("after the TTL it asked %q and built %d times; want one HEAD for each tag", asked, eager.builds())
	}
}

func TestServeGivesTheLastGoodAnswerWhileUpstreamIsDown(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]kit.Interceptor{
		"failing": func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.WriteHeader(http.StatusServiceUnavailable)
		},
		"hanging":  func(_ http.ResponseWriter, req *http.Request, _ http.Handler) { <-req.Context().Done() },
		"dropping": func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, reg, base := servedApp(t)
			reg.Put("app:gone", base)
			s := c.serve(reg.Host, "--ttl", "0")
			want := map[string]string{}
			for _, path := range []string{servedTwin, "/v2/app/manifests/1", "/v2/app/tags/list"} {
				want[path] = string(s.get(path).is(200).body)
			}
			s.get("/v2/app/manifests/gone").is(200)
			reg.Untag("app:gone")
			s.until("the tag is gone", func() bool { return s.get("/v2/app/manifests/gone").StatusCode == http.StatusNotFound })
			s.stop()
			reg.Intercept(outage)

			// Were it to wait for upstream or for its patience, the test would time out.
			s = c.serve(reg.Host, "--ttl", "0", "--patience", "1h", "--stall-timeout", "1h")
			replies := make(chan servedReply, len(want))
			for path := range want {
				go func() { replies <- s.get(path) }()
			}
			for range want {
				if r := (<-replies).is(200); string(r.body) != want[r.Request.URL.Path] {
					t.Errorf("%s gave %s", r.Request.URL, r.body)
				}
			}
			if got := s.metric(`lookups_total{result="stale"}`); got != len(want) {
				t.Errorf("%d answers count as stale", got)
			}
			hasty := c.serve(reg.Host, "--stall-timeout", "100ms")
			hasty.get("/v2/app/manifests/gone").refuses(502, "UNAVAILABLE")
			hasty.get("/v2/app/blobs/"+base.Manifest().Config.Digest.String()).refuses(502, "UNAVAILABLE")

			reg.Put("app:1", servedRevision("moved"))
			reg.Intercept(nil)
			s = c.serve(reg.Host, "--ttl", "0")
			s.until("the twin follows its base", func() bool { return string(s.get(servedTwin).is(200).body) != want[servedTwin] })
		})
	}
}

func TestServeMendsADamagedStore(t *testing.T) {
	t.Parallel()
	c, reg, _ := servedApp(t)
	s := c.serve(reg.Host, "--store", c.path("store"), "--ttl", "1h")
	twin := s.pull("app", "1"+twinSuffix)
	files := append(kit.Must(filepath.Glob(c.path("store/v1/blobs/sha256/*"))), kit.Must(filepath.Glob(c.path("store/v1/repositories/*/*")))...)
	if len(files) != 7 {
		t.Fatalf("the store holds %q; want a manifest, a config, a layer, their records and the tag's", files)
	}

	for _, file := range files {
		for _, damage := range []func() error{
			func() error { return os.Remove(file) },
			func() error { return os.Truncate(file, 10) },
			func() error { return os.WriteFile(file, make([]byte, kit.Must(os.Stat(file)).Size()), 0o600) },
		} {
			if err := damage(); err != nil {
				t.Fatal(err)
			}
			for digest := range twin.Blobs { // a download is what finds a blob bad
				s.get("/v2/app/blobs/" + digest.String())
			}
			s.pull("app", "1"+twinSuffix)
			s.pull("app", twin.Digest.String())
		}
	}
}

func TestServeWithAStoreThatCannotBeWritten(t *testing.T) {
	t.Parallel()
	c, reg, _ := servedApp(t)
	s := c.serve(reg.Host, "--store", c.path("store"))
	c.write("store/v1/blobs", []byte("in the way"))

	s.pull("app", "1")
	if r := s.get(servedTwin).refuses(500, "UNKNOWN"); strings.Contains(string(r.body), c.dir) {
		t.Errorf("the client learns a path: %s", r.body)
	}
	c.withRTK("serve", "--upstream", reg.Host, "--listen", "127.0.0.1:0", "--store", c.path("store/v1/blobs")).exits(1, "--store")
}

func TestServeTrimsTheCacheAsItRuns(t *testing.T) {
	t.Parallel()
	for limit, wantEmpty := range map[string]bool{"1": true, "1GiB": false} {
		c, reg, _ := servedApp(t)
		c.serve(reg.Host, "--cache-max-size", limit).pull("app", "1"+twinSuffix)

		entries := 0
		for _, usage := range kit.Must(cache.Dir(c.cache).Usage()) {
			entries += usage.Entries
		}
		if (entries == 0) != wantEmpty {
			t.Errorf("with a limit of %s the cache has %d entries", limit, entries)
		}
	}
}
