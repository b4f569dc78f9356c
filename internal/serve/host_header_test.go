package serve_test

import (
	"net/http"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestServeAnswersOnlyToItsOwnNames(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	users := c.Write("users", servedLogin("ann", "a"))
	plain, open := c.Serve(reg.Host), c.Serve(reg.Host, "--allow-anonymous")
	named, withLogins := c.Serve(reg.Host, "--allow-host", "Twins.example"), c.Serve(reg.Host, "--htpasswd", users)

	for _, test := range []struct {
		server *clitest.Served
		host   string
		want   int
	}{
		{plain, "localhost:5000", 200},
		{plain, "LOCALHOST.", 200},
		{plain, "twins.localhost", 200},
		{plain, "[::1]:5000", 200},
		{plain, "host.docker.internal:5000", 200},
		{plain, "twins.example:5000", 403},
		{plain, "localhost.example", 403},
		{plain, "127.0.0.1.example", 403},
		{open, "twins.example", 403},
		{named, "twins.example:5000", 200},
		{named, "other.example", 403},
		{withLogins, "twins.example", 200},
	} {
		req := kit.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, test.server.URL+"/v2/app/manifests/1", nil))
		req.Host = test.host
		req.SetBasicAuth("ann", "a")
		resp := kit.Must(test.server.Client.Do(req))
		resp.Body.Close()
		clitest.Same(t, test.host, resp.StatusCode, test.want)
	}
}

func TestServeRefusesHugeFiles(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	start := []string{"--upstream", reg.Host, "--listen", "127.0.0.1:0"}
	c.WithRTK("serve", append(start, "--htpasswd", "/dev/zero")...).Exits(clitest.Failed, "limit of 4 MiB")
	c.WithRTK("serve", append(start, "--tls-cert", "/dev/zero", "--tls-key", "/dev/zero")...).Exits(clitest.Failed, "limit of 1 MiB")
}
