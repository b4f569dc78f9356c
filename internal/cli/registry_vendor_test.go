package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// hosted is a vendor's imitation, and a command line that is logged in to it.
type hosted struct {
	*clitest.CLI
	reg *kit.Server
}

func newHosted(t *testing.T, vendor string) hosted {
	return hosted{clitest.New(t), kit.VendorNamed(vendor).Serve(t)}
}

// do runs a command in a process of its own, which finds the login as Docker stores it.
func (h hosted) do(command string, args ...string) clitest.Outcome {
	if command == "status" || command == "remove" {
		withoutRTK := *h.CLI
		withoutRTK.RTK, h.CLI = nil, &withoutRTK
	}
	cmd := h.Process(command, args...)
	cmd.Env = append(cmd.Env, h.dockerConfig())
	out := h.Wait(cmd)
	leaksNothing(h.CLI, out)
	return out
}

// dockerConfig returns a variable with the vendor's login and the header that a gateway requires.
func (h hosted) dockerConfig() string {
	config := kit.Decode[kit.Object]([]byte(authFile(h.reg.Host, kit.VendorPassword)))
	config["HttpHeaders"] = kit.Object{kit.GatewayHeader: kit.GatewayKey}
	return "DOCKER_AUTH_CONFIG=" + string(kit.JSON(config))
}

func (h hosted) put(repository string, tags ...string) {
	for _, tag := range tags {
		h.reg.Put(repository+":"+tag, kit.Image{Layers: [][]kit.File{kit.UsualLayer(tag)}}.Build())
	}
}

func eachVendor(t *testing.T, test func(t *testing.T, h hosted, vendor kit.Vendor)) {
	t.Parallel()
	for _, vendor := range kit.Vendors {
		t.Run(vendor.Name, func(t *testing.T) {
			t.Parallel()
			test(t, newHosted(t, vendor.Name), vendor)
		})
	}
}

func TestVendorsAdd(t *testing.T) {
	eachVendor(t, func(t *testing.T, h hosted, vendor kit.Vendor) {
		h.put("key/app", "1")
		src, dst := h.reg.Ref("key/app:1"), h.reg.Ref("key/new:1"+clitest.TwinSuffix)
		planned := h.do("add", "--dry-run", src, dst).Digest()
		clitest.Same(t, "scopes with push in a dry run", len(kit.Matching(h.reg.Scopes(), "push")), 0)
		clitest.NoWrites(t, h.reg)

		clitest.Same(t, "the digest", h.do("add", src, dst).Digest(), planned)
		clitest.Same(t, "the tag", h.reg.Get("key/new:1"+clitest.TwinSuffix).Digest.String(), planned)
		h.reg.Requests()
		if clitest.Same(t, "a rerun", h.do("add", src, dst).Digest(), planned); vendor.Withholds == nil {
			clitest.NoWrites(t, h.reg)
		}
		if twin := h.do("verify", "--base", src, dst); vendor.Withholds == nil {
			twin.OK()
			h.do("status", "--source", h.reg.Ref("key/app"), h.reg.Ref("key/new")).OK().Row("current", dst)
			clitest.Same(t, "the base, rebuilt", h.do("remove", dst, h.reg.Ref("key/back:1")).Digest(), h.reg.Get("key/app:1").Digest.String())
		} else {
			twin.Exits(1, "412", "not signed")
		}
		replaced := h.do("add", "--label", "a=b", src, dst).OK("updated").Digest()
		clitest.Same(t, "the tag, replaced", h.reg.Get("key/new:1"+clitest.TwinSuffix).Digest.String(), replaced)
		h.do("add", "--no-clobber", src, dst).Exits(clitest.Refused)
		h.do("add", "--no-clobber", src, h.reg.Ref("key/new:other")).OK()
	})
}

func TestVendorsMirrorAndPrune(t *testing.T) {
	eachVendor(t, func(t *testing.T, h hosted, vendor kit.Vendor) {
		h.put("key/app", "1", "2", "gone")
		src, dst := h.reg.Ref("key/app"), h.reg.Ref("key/twins")
		h.do("mirror", "--dry-run", "--prune", src, dst).OK()
		clitest.Same(t, "scopes with push in a dry run", len(kit.Matching(h.reg.Scopes(), "push")), 0)
		h.do("mirror", "--prune", src, dst).OK()
		all := []string{"1" + clitest.TwinSuffix, "2" + clitest.TwinSuffix, "gone" + clitest.TwinSuffix, "rtk-inject-mirror"}
		clitest.Same(t, "twins", h.reg.Tags("key/twins"), all)

		h.reg.Untag("key/app:gone")
		pruned := h.do("mirror", "--prune", src, dst)
		pruned.Stderr += pruned.Stdout
		switch {
		case vendor.NoDelete:
			pruned.Exits(1, "405", "The operation is unsupported", "GHCR")
			clitest.Same(t, "a hint at the login", strings.Contains(pruned.Stderr, "may delete"), false)
		case vendor.KeepsTagged:
			pruned.Exits(1, "403", "still tagged")
			clitest.Same(t, "advice to log in", strings.Contains(pruned.Stderr, "docker login"), false)
		case vendor.Withholds != nil:
			pruned.Exits(1, "412", "not signed")
		case vendor.MissingIs403:
			pruned.Exits(1, "nothing was deleted", "403") // a 403 does not prove that the base is gone
		default:
			pruned.OK()
			all = append(all[:2], all[3])
		}
		clitest.Same(t, "twins after pruning", h.reg.Tags("key/twins"), all)
	})
}

func TestVendorsServe(t *testing.T) {
	eachVendor(t, func(t *testing.T, h hosted, _ kit.Vendor) {
		h.put("key/app", "1")
		want := h.do("add", "--dry-run", h.reg.Ref("key/app:1")).Digest()
		s := h.serveProcess(h.dockerConfig())
		clitest.Same(t, "the twin", s.Pull("key/app", "1"+clitest.TwinSuffix).Digest.String(), want)
		clitest.Same(t, "the base", s.Pull("key/app", "1").Digest, h.reg.Get("key/app:1").Digest)
		clitest.Same(t, "tags", strings.Contains(string(s.Get("/v2/key/app/tags/list").Is(http.StatusOK).Data), "1"+clitest.TwinSuffix), true)
	})
}

// serveProcess is serve with an environment of its own.
func (h hosted) serveProcess(env ...string) *clitest.Served {
	s := &clitest.Served{T: h.T, Log: &clitest.LockedBuffer{}, Client: &http.Client{Transport: &http.Transport{}}}
	cmd := h.Process("serve", "--listen", "127.0.0.1:0", "--upstream", h.reg.Host)
	cmd.Env, cmd.Stderr = append(cmd.Env, env...), s.Log
	stdout := kit.Must(cmd.StdoutPipe())
	clitest.Same(h.T, "start", cmd.Start(), nil)
	h.T.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	if _, err := fmt.Fscanln(stdout, &s.URL); err != nil {
		h.T.Fatalf("serve did not start: %v\n%s", err, s.Log)
	}
	return s
}

func TestASpentPullLimitStopsAtOnce(t *testing.T) {
	t.Parallel()
	h := newHosted(t, "Docker Hub")
	h.reg.Change(func() { h.reg.PullLimit = 2 })
	for i := range 64 {
		h.put("app", fmt.Sprint(i))
	}
	out := h.do("mirror", "--jobs", "4", h.reg.Ref("app"), "oci:out").Exits(1, "reached your pull rate limit", "docker login "+h.reg.Host)
	if pulls := len(kit.Matching(h.reg.Requests(), "^GET .*/manifests/")); pulls > 2+4 || strings.Contains(out.Stderr, "retrying") {
		t.Errorf("%d pulls:\n%s", pulls, out.Stderr)
	}
	clitest.Same(t, "times that the advice is given", strings.Count(out.Stderr+out.Stdout, "docker login"), 1)
}

func TestAnExpiredLoginIsFetchedAgain(t *testing.T) {
	t.Parallel()
	for _, vendor := range []string{"ECR", "Nexus", "GAR"} {
		h := newHosted(t, vendor)
		h.put("app", "1", "2", "3")
		helper := "#!/bin/sh\necho >>calls\nprintf '{\"Username\":\"ci\",\"Secret\":\"%s\"}' \"$(cat password)\"\n"
		clitest.Same(t, "helper", os.Chmod(h.Write("docker-credential-x", []byte(helper)), 0o755), nil)
		h.Write("password", []byte(kit.VendorPassword))
		s := h.serveProcess(`DOCKER_AUTH_CONFIG={"credsStore":"x"}`, "PATH="+h.Dir+":"+os.Getenv("PATH"))
		s.Pull("app", "1"+clitest.TwinSuffix)
		clitest.Same(t, vendor+": runs of the helper", len(kit.Must(os.ReadFile(h.Path("calls")))), 1)

		h.reg.Change(func() { h.reg.Password = "secret-renewed" })
		h.reg.Restart()
		s.Get("/v2/app/manifests/2" + clitest.TwinSuffix).Is(http.StatusForbidden)
		h.Write("password", []byte("secret-renewed"))
		s.Pull("app", "3"+clitest.TwinSuffix)
	}
}

func TestARegistrysReasonReachesTheUser(t *testing.T) {
	t.Parallel()
	h := newHosted(t, "ECR")
	h.put("app", "1")
	h.reg.Change(func() { h.reg.Password = "another" })
	h.do("add", h.reg.Ref("app:1")).Exits(1, "403", "authorization token has expired")

	h = newHosted(t, "Harbor")
	h.put("app", "1-rtkit")
	h.do("add", h.reg.Ref("app:1-rtkit")).Exits(1, "412", "not signed by cosign")
	h.do("add", h.reg.Ref("app:missing")).Exits(1, "not found", "the registry says: MANIFEST_UNKNOWN: manifest unknown")

	// Whichever request is refused, and whether the body is the spec's or not.
	for _, request := range []string{"/token", "manifests/1", "GET /v2/app/blobs", "POST", "PUT /v2/new/blobs", "PUT /v2/new/manifests"} {
		for status, body := range map[int]string{
			http.StatusPaymentRequired: `{"errors":[{"code":"DENIED","message":"the bill is unpaid, ECHO"}]}`,
			http.StatusForbidden:       "the bill is unpaid\r\n\x1b[2JECHO",
		} {
			h := newHosted(t, "ACR")
			h.put("app", "1")
			on(h.reg, 0, func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
				echo := req.Header.Get("Authorization")
				if echo != "" {
					echo += " " + secret
				}
				http.Error(w, strings.Replace(body, "ECHO", echo, 1), status)
			}, request)
			h.do("add", h.reg.Ref("app:1"), h.reg.Ref("new:2")).Exits(1, fmt.Sprint(status), "the bill is unpaid")
		}
	}
}

func TestEveryTagOfALongListIsSeen(t *testing.T) {
	t.Parallel()
	for _, vendor := range []string{"Nexus", "Artifactory", "Quay"} {
		h, image := newHosted(t, vendor), kit.Image{}.Build()
		for i := range 1200 {
			h.reg.Put(fmt.Sprintf("key/app:1.%d.0", 1000+i), image)
		}
		h.do("mirror", "--latest", "1", h.reg.Ref("key/app"), h.reg.Ref("key/twins")).OK()
		clitest.Same(t, vendor, h.reg.Tags("key/twins"), []string{"1.2199.0" + clitest.TwinSuffix})
	}
}

func TestARegistryThatTakesOnlyOCITypes(t *testing.T) {
	t.Parallel()
	h := newHosted(t, "zot")
	h.reg.Put("app:1", kit.Image{Docker: true}.Build())
	h.do("add", h.reg.Ref("app:1")).Exits(1, "415", "manifest invalid", "--format oci")
	h.do("mirror", h.reg.Ref("app"), h.reg.Ref("twins")).Exits(1, "--format oci")
	digest := h.do("add", "--format", "oci", h.reg.Ref("app:1")).Digest()
	clitest.Same(t, "the twin", h.reg.Get("app:1"+clitest.TwinSuffix).Digest.String(), digest)
	h.do("mirror", "--format", "oci", "--include", "1", h.reg.Ref("app"), h.reg.Ref("twins")).OK()
}

func TestARefusedScopeCostsOnlyTheMount(t *testing.T) {
	t.Parallel()
	h := newHosted(t, "a strict token service")
	h.reg.Change(func() { h.reg.AnonymousPull, h.reg.Foreign = true, []string{"theirs"} })
	h.reg.Put("theirs:1", kit.Image{Layers: slices.Repeat([][]kit.File{kit.UsualLayer("a"), kit.UsualLayer("b")}, 2)}.Build())
	h.Stdin = []byte(kit.VendorPassword)
	digest := h.Add("--dst-username", kit.VendorUser, "--dst-password-stdin", h.reg.Ref("theirs:1"), h.reg.Ref("ours:1")).Digest()
	clitest.Same(t, "the twin", h.reg.Get("ours:1").Digest.String(), digest)
}

func TestAnIdentityTokenFallsBackToGET(t *testing.T) {
	t.Parallel()
	h := newHosted(t, "a strict token service")
	h.put("app", "1")
	config := kit.Object{"auths": kit.Object{h.reg.Host: kit.Object{"username": kit.VendorUser, "identitytoken": kit.VendorPassword}}}
	leaksNothing(h.CLI, h.AddWithEnv([]string{"DOCKER_AUTH_CONFIG=" + string(kit.JSON(config))}, "-v", h.reg.Ref("app:1")).OK("405"))
}
