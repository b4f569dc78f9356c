package cli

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

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// putSlowBases stores count bases whose downloads drip, and returns their twins' paths.
func putSlowBases(reg *kit.Server, count int) (paths []string) {
	for i := range count {
		reg.Put(fmt.Sprint("slow:", i), servedRevision(fmt.Sprint("slow", i)))
		paths = append(paths, fmt.Sprint("/v2/slow/manifests/", i, twinSuffix))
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
	c, reg, _ := servedApp(t)
	s := c.serve(reg.Host, "--patience", "1h", "--stall-timeout", "9s", "--shutdown-timeout", "0")
	for _, path := range putSlowBases(reg, 4) {
		go s.get(path)
	}
	s.until("they hold every slot", func() bool { return s.metric("builds_in_flight") == 4 })

	s.get(servedTwin).digest()

	if log := s.log.String(); strings.Contains(log, "retrying") {
		t.Errorf("only the stall timeout freed a slot:\n%s", log)
	}
}

func TestServeKeepsABuildSlotFromEachUpstream(t *testing.T) {
	t.Parallel()
	c, reg, _ := servedApp(t)
	slow := kit.Serve(t, &kit.Registry{})
	s := c.serve(slow.Host, "--upstream", "good="+reg.Host, "--patience", "20ms", "--stall-timeout", "1h")
	for _, path := range putSlowBases(slow, 6) {
		s.get(path).is(429)
	}
	s.until("they hold their share", func() bool { return s.metric("builds_in_flight") >= 3 })

	s.until("the other upstream's twin is built", func() bool {
		return s.get("/v2/good/app/manifests/1"+twinSuffix).StatusCode == http.StatusOK
	})
}

func TestServeListsUpstreamOnceForAllPages(t *testing.T) {
	t.Parallel()
	c, reg, base := servedApp(t)
	for i := range 20 {
		reg.Put(fmt.Sprint("app:", i), base)
	}
	s, pages := c.serve(reg.Host, "--ttl", "0"), 0

	for next := "/v2/app/tags/list?n=2"; next != "" && pages < 100; pages++ {
		next = strings.TrimSuffix(strings.TrimPrefix(s.get(next).is(200).Header.Get("Link"), "<"), `>; rel="next"`)
	}

	if pages != 20 || s.metric(`lookups_total{result="checked"}`) != 1 {
		t.Errorf("%d pages took the requests %q", pages, reg.Requests())
	}
}

func TestServeForgetsNoTagOnAStaleLook(t *testing.T) {
	t.Parallel()
	c, reg, base := servedApp(t)
	slow, replica := c.serve(reg.Host, "--stall-timeout", "1h", "--patience", "1h"), c.serve(reg.Host)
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
	reply := make(chan servedReply)
	go func() { reply <- slow.get("/v2/app/manifests/1") }()
	slow.until("it has asked", first.Load)

	replica.get("/v2/app/manifests/1").digest()
	close(learnt)

	if got := (<-reply).digest(); got != base.Digest.String() {
		t.Errorf("got %s, want %s", got, base.Digest)
	}
}

func TestServeSweepsOnlyItsOwnTemporaryFiles(t *testing.T) {
	t.Parallel()
	c, reg, _ := servedApp(t)
	stays := map[string]bool{"notes.txt": true, "." + kit.Digest(nil).Hex + ".json123": false, "123": false}
	for name := range stays {
		if err := os.Chtimes(c.write("store/v1/tmp/"+name, nil), time.Time{}, time.Unix(1, 0)); err != nil {
			t.Fatal(err)
		}
	}

	c.serve(reg.Host, "--store", c.path("store"))

	for name, want := range stays {
		if _, err := os.Stat(c.path("store/v1/tmp/" + name)); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestServeKeepsOutsideTextText(t *testing.T) {
	t.Parallel()
	const forged = "forged\x1b[2J\u009b\u202e\x7f\n::notice::"
	for _, format := range []string{"json", "text"} {
		c, reg, base := servedApp(t)
		odd := kit.Image{Platform: "linux/" + forged}.Build()
		reg.Put("app:odd", odd)
		reg.Put("app:mixed", kit.Index(nil, base, odd))
		s := c.serve(reg.Host, "--log-format", format, "--verbose")

		reply := s.get("/v2/app/manifests/odd"+twinSuffix).refuses(404, "MANIFEST_UNKNOWN", "forged")
		s.get("/v2/app/manifests/mixed" + twinSuffix).digest()
		s.get("/v2/app/manifests/%0a::notice::%1b%c2%9b%e2%80%ae%7f")
		s.stop()

		message := kit.Decode[struct{ Errors []struct{ Message string } }](reply.body).Errors[0].Message
		for line := range strings.SplitSeq(message+"\n"+s.log.String(), "\n") {
			if strings.HasPrefix(line, "::") || strings.ContainsFunc(line, text.IsControl) {
				t.Errorf("%s: got the line %q", format, line)
			}
		}
	}
}

func TestServeStopsWhileItReadsItsFiles(t *testing.T) {
	t.Parallel()
	c, reg, _ := servedApp(t)
	pipe := c.path("users")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	exited := make(chan int)
	go func() {
		args := []string{"--cache-dir", c.cache, "serve", "--upstream", reg.Host, "--listen", "127.0.0.1:0", "--htpasswd", pipe}
		exited <- Execute(ctx, args, nil, io.Discard, io.Discard)
	}()
	defer kit.Must(os.OpenFile(pipe, os.O_WRONLY, 0)).Close() // opens once the server reads

	interrupt()

	if code := <-exited; code != exitFailed {
		t.Errorf("exit %d", code)
	}
}

func TestServePassesOnUpstreamsReason(t *testing.T) {
	t.Parallel()
	base := kit.Image{}.Build()
	start := func(habits kit.Habits) (*kit.Server, *served) {
		reg := kit.Serve(t, &kit.Registry{Habits: habits})
		reg.Put("app:1", base)
		return reg, newCLI(t).serve(reg.Host, "--ttl", "0")
	}

	_, s := start(kit.Habits{Withholds: func(string) bool { return true }})
	s.get("/v2/app/manifests/1").refuses(403, "DENIED", "not signed")
	s.get(servedTwin).refuses(403, "DENIED", "not signed")

	reg, s := start(kit.Habits{PullLimit: 1})
	twin := s.get(servedTwin).digest()
	reg.Put("app:1", servedRevision("moved"))
	reg.Put("app:2", servedRevision("new"))
	s.get("/v2/app/manifests/2"+twinSuffix).refuses(429, "TOOMANYREQUESTS", "pull rate limit")
	same(t, "the earlier answer", s.get(servedTwin).digest(), twin)
}
