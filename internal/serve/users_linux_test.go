package serve_test

import (
	"context"
	"net"
	"net/http"
	"os"
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/serve"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestServeLendsItsLoginsToNoOtherUser(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can open a socket as another user")
	}
	c, reg, base := clitest.ServedApp(t)
	stranger := &http.Client{Transport: &http.Transport{
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) { return serve.DialAs(65534, address) },
	}}
	asStranger := func(flags ...string) *clitest.Served {
		s := c.Serve(reg.Host, flags...)
		s.Get(clitest.ServedTwin, servedAs("ann:a")...).Is(200) // the owner fills the store
		s.Client = stranger
		return s
	}

	s := asStranger()
	reg.Requests()
	for _, path := range []string{clitest.ServedTwin, "/v2/app/tags/list", "/v2/app/blobs/" + base.Manifest().Config.Digest.String()} {
		s.Get(path).Refuses(403, "DENIED", "only the user who started it", "--allow-anonymous")
	}
	clitest.Same(t, "requests upstream", len(reg.Requests()), 0)
	s.Get("/healthz").Is(200)
	s.Get("/metrics").Is(200)

	asStranger("--allow-anonymous").Get(clitest.ServedTwin).Is(200)
	asStranger("--htpasswd", c.Write("users", servedLogin("ann", "a"))).Get(clitest.ServedTwin, servedAs("ann:a")...).Is(200)
}
