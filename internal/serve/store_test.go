package serve_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/cache"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func servedRevision(marker string) kit.Content {
	return kit.Image{Layers: [][]kit.File{kit.UsualLayer(marker)}}.Build()
}

func TestServeKeepsTwinsForRestartsAndReplicas(t *testing.T) {
	t.Parallel()
	c, reg, base := clitest.ServedApp(t)
	reg.Put("app:1", kit.Index(nil, base))
	start := func(flags ...string) *clitest.Served {
		return clitest.New(t).Serve(reg.Host, append([]string{"--store", c.Path("store"), "--ttl", "1h"}, flags...)...)
	}
	first, replica := start(), start()
	twin := first.Pull("app", "1"+clitest.TwinSuffix).Digest.String()
	reg.Put("app:1", servedRevision("moved"))

	if got := replica.Pull("app", "1"+clitest.TwinSuffix).Digest.String(); got != twin || replica.Builds() != 0 {
		t.Errorf("the replica gives %s after %d builds, want %s after none", got, replica.Builds(), twin)
	}
	first.Stop()
	restarted := start("--ttl", "0")
	moved := restarted.Get(clitest.ServedTwin).Digest()
	restarted.Pull("app", twin)
	if got := replica.Get(clitest.ServedTwin).Digest(); moved == twin || got != moved {
		t.Errorf("the twin went from %s to %s, and the replica gives %s", twin, moved, got)
	}
	if start("--env", "A=1").Get(clitest.ServedTwin).Digest() == moved {
		t.Error("a server with other options took over the stored twin")
	}
}

func TestServeAsksUpstreamOnlyAfterTheTTL(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	patient, eager := c.Serve(reg.Host, "--ttl", "1h"), c.Serve(reg.Host, "--ttl", "0")
	ask := func(s *clitest.Served) []string {
		reg.Requests()
		s.Get(clitest.ServedTwin).Digest()
		s.Get("/v2/app/manifests/1").Digest()
		return reg.Requests()
	}
	ask(patient)

	if asked := ask(patient); len(asked) > 0 {
		t.Errorf("within the TTL it asked %q", asked)
	}
	if asked := ask(eager); len(asked) != 2 || len(kit.Matching(asked, "^HEAD .*/manifests/1$")) != 2 || eager.Builds() != 0 {
		t.Errorf("after the TTL it asked %q and built %d times; want one HEAD for each tag", asked, eager.Builds())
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
			c, reg, base := clitest.ServedApp(t)
			reg.Put("app:gone", base)
			s := c.Serve(reg.Host, "--ttl", "0")
			want := map[string]string{}
			for _, path := range []string{clitest.ServedTwin, "/v2/app/manifests/1", "/v2/app/tags/list"} {
				want[path] = string(s.Get(path).Is(200).Data)
			}
			s.Get("/v2/app/manifests/gone").Is(200)
			reg.Untag("app:gone")
			s.Until("the tag is gone", func() bool { return s.Get("/v2/app/manifests/gone").StatusCode == http.StatusNotFound })
			s.Stop()
			reg.Intercept(outage)

			// Were it to wait for upstream or for its patience, the test would time out.
			s = c.Serve(reg.Host, "--ttl", "0", "--patience", "1h", "--stall-timeout", "1h")
			replies := make(chan clitest.Reply, len(want))
			for path := range want {
				go func() { replies <- s.Get(path) }()
			}
			for range want {
				if r := (<-replies).Is(200); string(r.Data) != want[r.Request.URL.Path] {
					t.Errorf("%s gave %s", r.Request.URL, r.Data)
				}
			}
			if got := s.Metric(`lookups_total{result="stale"}`); got != len(want) {
				t.Errorf("%d answers count as stale", got)
			}
			hasty := c.Serve(reg.Host, "--stall-timeout", "100ms")
			hasty.Get("/v2/app/manifests/gone").Refuses(502, "UNAVAILABLE")
			hasty.Get("/v2/app/blobs/"+base.Manifest().Config.Digest.String()).Refuses(502, "UNAVAILABLE")

			reg.Put("app:1", servedRevision("moved"))
			reg.Intercept(nil)
			s = c.Serve(reg.Host, "--ttl", "0")
			s.Until("the twin follows its base", func() bool { return string(s.Get(clitest.ServedTwin).Is(200).Data) != want[clitest.ServedTwin] })
		})
	}
}

func TestServeMendsADamagedStore(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	s := c.Serve(reg.Host, "--store", c.Path("store"), "--ttl", "1h")
	twin := s.Pull("app", "1"+clitest.TwinSuffix)
	files := append(kit.Must(filepath.Glob(c.Path("store/v1/blobs/sha256/*"))), kit.Must(filepath.Glob(c.Path("store/v1/repositories/*/*")))...)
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
				s.Get("/v2/app/blobs/" + digest.String())
			}
			s.Pull("app", "1"+clitest.TwinSuffix)
			s.Pull("app", twin.Digest.String())
		}
	}
}

func TestServeWithAStoreThatCannotBeWritten(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	s := c.Serve(reg.Host, "--store", c.Path("store"))
	c.Write("store/v1/blobs", []byte("in the way"))

	s.Pull("app", "1")
	s.Pull("app", "1"+clitest.TwinSuffix)
	c.Write("full/v1/repositories", []byte("in the way"))
	noRecords := c.Serve(reg.Host, "--store", c.Path("full"))
	twin := noRecords.Pull("app", "1"+clitest.TwinSuffix)
	noRecords.Pull("app", twin.Digest.String())
	clitest.Same(t, "builds", []int{s.Builds(), noRecords.Builds()}, []int{1, 1})
	if log := s.Log.String(); !strings.Contains(log, "cannot write to the store") {
		t.Errorf("the log is silent:\n%s", log)
	}
	c.WithRTK("serve", "--upstream", reg.Host, "--listen", "127.0.0.1:0", "--store", c.Path("store/v1/blobs")).Exits(1, "--store")
}

func TestServeTrimsTheCacheAsItRuns(t *testing.T) {
	t.Parallel()
	for limit, wantEmpty := range map[string]bool{"1": true, "1GiB": false} {
		c, reg, _ := clitest.ServedApp(t)
		c.Serve(reg.Host, "--cache-max-size", limit).Pull("app", "1"+clitest.TwinSuffix)

		entries := 0
		for _, usage := range kit.Must(cache.Dir(c.Cache).Usage()) {
			entries += usage.Entries
		}
		if (entries == 0) != wantEmpty {
			t.Errorf("with a limit of %s the cache has %d entries", limit, entries)
		}
	}
}

func TestServeBuildsAnewWhatANewerReleaseStored(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	s := c.Serve(reg.Host, "--store", c.Path("store"), "--ttl", "1h")
	twin := s.Pull("app", "1"+clitest.TwinSuffix)
	for _, file := range kit.Must(filepath.Glob(c.Path("store/v1/repositories/*/*"))) {
		newer := strings.Replace(string(kit.Must(os.ReadFile(file))), `"version":2`, `"version":3`, 1)
		c.Write(strings.TrimPrefix(file, c.Dir), []byte(newer))
	}
	clitest.Same(t, "the twin", s.Pull("app", "1"+clitest.TwinSuffix).Digest, twin.Digest)
	clitest.Same(t, "builds", s.Builds(), 2)
}

func TestServeBuildsAnewAtOnceWhatAnEarlierReleaseStored(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	s := c.Serve(reg.Host, "--store", c.Path("store"), "--ttl", "1h")
	s.Pull("app", "1"+clitest.TwinSuffix)
	for _, file := range kit.Must(filepath.Glob(c.Path("store/v1/repositories/*/*"))) {
		record := kit.Decode[kit.Object](kit.Must(os.ReadFile(file)))
		delete(record, "vetted")
		c.Write(strings.TrimPrefix(file, c.Dir), kit.JSON(record))
	}
	for range 2 {
		s.Pull("app", "1"+clitest.TwinSuffix)
	}
	clitest.Same(t, "builds", s.Builds(), 2)
}
