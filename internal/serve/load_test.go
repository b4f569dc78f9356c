package serve_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestServeBuildsOnceForAHundredClients(t *testing.T) {
	t.Parallel()
	const clients = 100
	c, reg, _ := clitest.ServedApp(t)
	s, release := c.Serve(reg.Host, "--patience", "1h"), clitest.HoldDownloads(t, reg)
	replies := make(chan clitest.Reply, clients)
	for range clients {
		go func() { replies <- s.Get(clitest.ServedTwin) }()
	}
	s.Until("all are waiting", func() bool { return s.Metric("requests_in_flight") > clients })
	release()

	digests := map[string]int{}
	for range clients {
		digests[(<-replies).Digest()]++
	}
	// A HEAD of the tag, then the manifest, the config and the layer.
	if asked := reg.Requests(); len(digests) != 1 || s.Builds() != 1 || len(asked) != 4 {
		t.Errorf("%d builds gave %v, and asked upstream %q", s.Builds(), digests, asked)
	}
}

func TestServeFinishesABuildThatItsClientLeft(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	s, release := c.Serve(reg.Host, "--patience", "1h"), clitest.HoldDownloads(t, reg)
	ctx, leave := context.WithCancel(t.Context())
	go s.Open(ctx, "GET", clitest.ServedTwin) //nolint:errcheck // it is cancelled
	s.Until("the build runs", func() bool { return s.Metric("builds_in_flight") == 1 })

	leave()
	s.Until("the client is gone", func() bool { return s.Metric(`requests_total{route="manifest",status="499"}`) == 1 })
	release()

	s.Until("the twin is built", func() bool { return s.Builds() == 1 })
}

func TestServeTellsClientsToComeAgainAndLimitsBuilds(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	s, release := c.Serve(reg.Host, "--patience", "20ms", "--max-builds", "2", "--stall-timeout", "1h"), clitest.HoldDownloads(t, reg)
	var paths []string
	for i := range 5 {
		reg.Put(fmt.Sprint("app:", i), servedRevision(fmt.Sprint(i)))
		paths = append(paths, fmt.Sprint("/v2/app/manifests/", i, clitest.TwinSuffix))
		if r := s.Get(paths[i]).Refuses(429, "TOOMANYREQUESTS", "try again"); r.Header.Get("Retry-After") == "" {
			t.Error("no Retry-After")
		}
	}
	s.Until("two builds run", func() bool { return s.Metric("builds_in_flight") == 2 })
	s.Until("a plain tag is served beside them", func() bool { return s.Get("/v2/app/manifests/4").StatusCode == http.StatusOK })
	if begun := kit.Matching(reg.Requests(), "^GET .*/manifests/"); len(begun) > 3 {
		t.Errorf("more than two builds and the plain tag read manifests: %q", begun)
	}
	release()

	for _, path := range paths {
		s.Until("the twin is there", func() bool { return s.Get(path).StatusCode == http.StatusOK })
	}
	if s.Builds() != len(paths) {
		t.Errorf("%d builds for %d twins", s.Builds(), len(paths))
	}
}

func TestServeOutwaitsAnUpstreamThatIsSlowToBeginADownload(t *testing.T) {
	t.Parallel()
	c, reg, base := clitest.ServedApp(t)
	s, release := c.Serve(reg.Host, "--stall-timeout", "3s"), clitest.HoldDownloads(t, reg)
	reply := make(chan clitest.Reply, 1)
	go func() { reply <- s.Get("/v2/app/blobs/" + base.Manifest().Config.Digest.String()) }()

	s.Until("it has waited for a whole stall", func() bool { return len(reply) > 0 || strings.Contains(s.Log.String(), "retrying") })
	release()

	(<-reply).Digest()
}

// servedLargeBlob is more than the sockets between the parties can hold.
func servedLargeBlob(reg *kit.Server) (path string, size int64) {
	large := kit.Artifact("application/x-config", "application/x-large", strings.Repeat("x", 24<<20))
	reg.Put("app:large", large)
	layer := large.Manifest().Layers[0]
	return "/v2/app/blobs/" + layer.Digest.String(), layer.Size
}

func TestServeIsNotHeldUpByClientsThatDoNotRead(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	path, size := servedLargeBlob(reg)
	s := c.Serve(reg.Host, "--idle-timeout", "1h")
	slow := kit.Must(s.Open(t.Context(), "GET", path))
	defer slow.Body.Close()

	s.Get(path).Digest()
	s.Pull("app", "1"+clitest.TwinSuffix)

	if n, err := io.Copy(io.Discard, slow.Body); n != size {
		t.Errorf("the slow client got %d of %d bytes: %v", n, size, err)
	}
}

func TestServeDropsIdleClients(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	path, size := servedLargeBlob(reg)
	s := c.Serve(reg.Host, "--idle-timeout", "500ms")
	var conns []net.Conn
	for _, sent := range []string{"", "GET /v2/ HT", "GET /v2/ HTTP/1.1\r\nHost: x\r\n\r\n", "GET " + path + " HTTP/1.1\r\nHost: x\r\n\r\n"} {
		conn := kit.Must(net.Dial("tcp", strings.TrimPrefix(s.URL, "http://")))
		defer conn.Close()
		kit.Must(io.WriteString(conn, sent))
		conns = append(conns, conn)
	}

	s.Until("the download is given up", func() bool { return strings.Contains(s.Log.String(), path) })
	for i, conn := range conns {
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		if n, err := io.Copy(io.Discard, conn); err != nil || n >= size {
			t.Errorf("connection %d gave %d bytes and %v; want it closed", i, n, err)
		}
	}
}

func TestServeFinishesDownloadsOnSIGTERM(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	path, size := servedLargeBlob(reg)
	s := &clitest.Served{T: t, Log: &clitest.LockedBuffer{}, Client: &http.Client{Transport: &http.Transport{}}}
	cmd := c.Process("serve", "--upstream", reg.Host, "--listen", "127.0.0.1:0")
	cmd.Stderr = s.Log
	stdout := kit.Must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	s.URL = strings.TrimSpace(kit.Must(bufio.NewReader(stdout).ReadString('\n')))
	download := kit.Must(s.Open(t.Context(), "GET", path))
	defer download.Body.Close()

	_ = cmd.Process.Signal(syscall.SIGTERM)
	s.Until("it takes no new client", func() bool { return s.Get("/healthz").Err != nil })

	if n, err := io.Copy(io.Discard, download.Body); n != size {
		t.Errorf("got %d of %d bytes: %v", n, size, err)
	}
	if err := cmd.Wait(); err != nil {
		t.Errorf("%v\n%s", err, s.Log)
	}
}

func TestServeCutsOffWhatOutlastsTheShutdownTimeout(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	s := c.Serve(reg.Host, "--shutdown-timeout", "10ms", "--patience", "1h", "--stall-timeout", "1h")
	clitest.HoldDownloads(t, reg)
	reply := make(chan clitest.Reply)
	go func() { reply <- s.Get(clitest.ServedTwin) }()
	s.Until("the build runs", func() bool { return s.Metric("builds_in_flight") == 1 })

	if code, r := s.Stop(), <-reply; code != 0 || r.Err == nil && r.StatusCode == http.StatusOK {
		t.Errorf("exit %d, and the client got %s", code, r.Data)
	}
}

// Over HTTP/2, each client that does not read would hold 4 MiB of our memory.
func TestServeReadsFromUpstreamOverHTTP1(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	upstream := kit.Unstarted(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.ProtoMajor != 1 {
			t.Errorf("%s came over %s", req.URL, req.Proto)
		}
		reg.ServeHTTP(w, req)
	}))
	upstream.EnableHTTP2 = true
	upstream.StartTLS()
	host := upstream.Listener.Addr().String()

	c.Serve(host, "--insecure-tls", host).Pull("app", "1")
}
