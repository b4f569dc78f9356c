package serve_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/cli"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// putSlowBases stores count bases whose downloads drip, and returns their twins' paths.
func putSlowBases(reg *kit.Server, count int) (paths []string) {
	for i := range count {
		reg.Put(fmt.Sprint("slow:", i), servedRevision(fmt.Sprint("slow", i)))
		paths = append(paths, fmt.Sprint("/v2/slow/manifests/", i, clitest.TwinSuffix))
	}
	reg.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if !strings.HasPrefix(req.URL.Path, "/v2/slow/blobs/") {
			next.ServeHTTP(w, req)
			return
		}
		for req.Context().Err() == nil {
			_, _ = w.Write([]byte{0})
			_ = http.NewResponseController(w).Flush()
			time.Sleep(200 * time.Millisecond)
		}
	})
	return paths
}

func TestServeTakesABuildsTurnFromADrippingDownload(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	s := c.Serve(reg.Host, "--patience", "1h", "--stall-timeout", "9s", "--shutdown-timeout", "0")
	for _, path := range putSlowBases(reg, 4) {
		go s.Get(path)
	}
	s.Until("they hold every slot", func() bool { return s.Metric("builds_in_flight") == 4 })

	s.Get(clitest.ServedTwin).Digest()

	if log := s.Log.String(); strings.Contains(log, "retrying") {
		t.Errorf("only the stall timeout freed a slot:\n%s", log)
	}
}

func TestServeKeepsABuildSlotFromEachUpstream(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	slow := kit.Serve(t, &kit.Registry{})
	s := c.Serve(slow.Host, "--upstream", "good="+reg.Host, "--patience", "20ms", "--stall-timeout", "1h")
	for _, path := range putSlowBases(slow, 6) {
		s.Get(path).Is(429)
	}
	s.Until("they hold their share", func() bool { return s.Metric("builds_in_flight") >= 3 })

	s.Until("the other upstream's twin is built", func() bool {
		return s.Get("/v2/good/app/manifests/1"+clitest.TwinSuffix).StatusCode == http.StatusOK
	})
}

func TestServeListsUpstreamOnceForAllPages(t *testing.T) {
	t.Parallel()
	c, reg, base := clitest.ServedApp(t)
	for i := range 20 {
		reg.Put(fmt.Sprint("app:", i), base)
	}
	s, pages := c.Serve(reg.Host, "--ttl", "0"), 0

	for next := "/v2/app/tags/list?n=2"; next != "" && pages < 100; pages++ {
		next = strings.TrimSuffix(strings.TrimPrefix(s.Get(next).Is(200).Header.Get("Link"), "<"), `>; rel="next"`)
	}

	if pages != 20 || s.Metric(`lookups_total{result="checked"}`) != 1 {
		t.Errorf("%d pages took the requests %q", pages, reg.Requests())
	}
}

func TestServeForgetsNoTagOnAStaleLook(t *testing.T) {
	t.Parallel()
	c, reg, base := clitest.ServedApp(t)
	slow, replica := c.Serve(reg.Host, "--stall-timeout", "1h", "--patience", "1h"), c.Serve(reg.Host)
	var first atomic.Bool
	learnt := make(chan struct{})
	reg.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if first.Swap(true) {
			next.ServeHTTP(w, req)
			return
		}
		<-learnt
		w.WriteHeader(http.StatusNotFound)
	})
	reply := make(chan clitest.Reply)
	go func() { reply <- slow.Get("/v2/app/manifests/1") }()
	slow.Until("it has asked", first.Load)

	replica.Get("/v2/app/manifests/1").Digest()
	close(learnt)

	if got := (<-reply).Digest(); got != base.Digest.String() {
		t.Errorf("got %s, want %s", got, base.Digest)
	}
}

func TestServeSweepsOnlyItsOwnTemporaryFiles(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	stays := map[string]bool{"notes.txt": true, "." + kit.Digest(nil).Hex + ".json123": false, "123": false}
	for name := range stays {
		if err := os.Chtimes(c.Write("store/v1/tmp/"+name, nil), time.Time{}, time.Unix(1, 0)); err != nil {
			t.Fatal(err)
		}
	}

	c.Serve(reg.Host, "--store", c.Path("store"))

	for name, want := range stays {
		if _, err := os.Stat(c.Path("store/v1/tmp/" + name)); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestServeKeepsOutsideTextText(t *testing.T) {
	t.Parallel()
	const forged = "forged\x1b[2J\u009b\u202e\x7f\n::notice::"
	for _, format := range []string{"json", "text"} {
		c, reg, base := clitest.ServedApp(t)
		odd := kit.Image{Platform: "linux/" + forged}.Build()
		reg.Put("app:odd", odd)
		reg.Put("app:mixed", kit.Index(nil, base, odd))
		s := c.Serve(reg.Host, "--log-format", format, "--verbose")

		reply := s.Get("/v2/app/manifests/odd"+clitest.TwinSuffix).Refuses(404, "MANIFEST_UNKNOWN", "forged")
		s.Get("/v2/app/manifests/mixed" + clitest.TwinSuffix).Digest()
		s.Get("/v2/app/manifests/%0a::notice::%1b%c2%9b%e2%80%ae%7f")
		s.Stop()

		message := kit.Decode[struct{ Errors []struct{ Message string } }](reply.Data).Errors[0].Message
		for line := range strings.SplitSeq(message+"\n"+s.Log.String(), "\n") {
			if strings.HasPrefix(line, "::") || strings.ContainsFunc(line, text.IsControl) {
				t.Errorf("%s: got the line %q", format, line)
			}
		}
	}
}

func TestServeStopsWhileItReadsItsFiles(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	pipe := c.Path("users")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	exited := make(chan int)
	go func() {
		args := []string{"--cache-dir", c.Cache, "serve", "--upstream", reg.Host, "--listen", "127.0.0.1:0", "--htpasswd", pipe}
		exited <- cli.Execute(ctx, args, nil, io.Discard, io.Discard)
	}()
	defer kit.Must(os.OpenFile(pipe, os.O_WRONLY, 0)).Close() // opens once the server reads

	interrupt()

	if code := <-exited; code != clitest.Failed {
		t.Errorf("exit %d", code)
	}
}

func TestServePassesOnUpstreamsReason(t *testing.T) {
	t.Parallel()
	base := kit.Image{}.Build()
	start := func(habits kit.Habits) (*kit.Server, *clitest.Served) {
		reg := kit.Serve(t, &kit.Registry{Habits: habits})
		reg.Put("app:1", base)
		return reg, clitest.New(t).Serve(reg.Host, "--ttl", "0")
	}

	_, s := start(kit.Habits{Withholds: func(string) bool { return true }})
	s.Get("/v2/app/manifests/1").Refuses(403, "DENIED", "not signed")
	s.Get(clitest.ServedTwin).Refuses(403, "DENIED", "not signed")

	reg, s := start(kit.Habits{PullLimit: 1})
	twin := s.Get(clitest.ServedTwin).Digest()
	reg.Put("app:1", servedRevision("moved"))
	reg.Put("app:2", servedRevision("new"))
	s.Get("/v2/app/manifests/2"+clitest.TwinSuffix).Refuses(429, "TOOMANYREQUESTS", "pull rate limit")
	clitest.Same(t, "the earlier answer", s.Get(clitest.ServedTwin).Digest(), twin)
}
