package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

const sigstoreBundle = "application/vnd.dev.sigstore.bundle.v0.3+json"

// cosignStandIn returns a manifest like those under cosign's tags, with a layer for each payload.
func cosignStandIn(payloads ...string) kit.Content {
	var layers [][]kit.File
	for _, payload := range payloads {
		layers = append(layers, []kit.File{kit.Text("payload", payload)})
	}
	return kit.Image{Layers: layers, LayerType: "application/vnd.dev.cosign.simplesigning.v1+json"}.Build()
}

func referrerStandIn(subject kit.Content, payload string) kit.Content {
	return kit.Image{
		Layers: [][]kit.File{{kit.Text("payload", payload)}}, LayerType: types.MediaType(sigstoreBundle),
		Manifest: kit.Object{"subject": subject.Descriptor, "artifactType": sigstoreBundle},
	}.Build()
}

func cosignTag(subject kit.Content, suffix string) string {
	return "sha256-" + subject.Digest.Hex + suffix
}

// signedSource starts a registry whose app:1 is an index with a .sig tag and a referrer.
func signedSource(t *testing.T) (*kit.Server, kit.Content) {
	src, base := kit.Serve(t, &kit.Registry{Referrers: true}), kit.Index(nil, clitest.MarkedImage("signed"))
	src.Put("app:1", base)
	src.Put("app:"+cosignTag(base, ".sig"), cosignStandIn("signature"))
	src.Put("app", referrerStandIn(base, "bundle"))
	return src, base
}

func TestVendorsCopySignatures(t *testing.T) {
	eachVendor(t, func(t *testing.T, h hosted, vendor kit.Vendor) {
		src, base := signedSource(t)
		flags := []string{"--copy-base", "--copy-signatures"}
		h.do("mirror", append(flags, src.Ref("app"), h.reg.Ref("key/app"))...).OK().Counts("4 0 0 0 0")

		// A list of images has no tag list to go by, so each attachment's tag is asked for.
		back := kit.Serve(t, &kit.Registry{Referrers: true})
		images := h.Write("images", []byte(h.reg.Ref("key/app:1")+" app\n"))
		copied := h.do("mirror", append(flags, "--images", images, back.Ref("back"))...).OK()
		clitest.Same(t, "the signature", back.Get("back/app:"+cosignTag(base, ".sig")).Digest, cosignStandIn("signature").Digest)
		if vendor.TagAsDigest {
			copied.Counts("3 0 0 0 0") // no client can read the fallback tag, and the base's entries are no referrers
		} else {
			copied.Counts("4 0 0 0 0")
		}
	})
}

func TestVendorsPruneAndRetireSignedTwins(t *testing.T) {
	eachVendor(t, func(t *testing.T, h hosted, vendor kit.Vendor) {
		if vendor.NoDelete || vendor.KeepsTagged || vendor.Withholds != nil {
			return // TestVendorsMirrorAndPrune has their refusals
		}
		src := kit.Serve(t, &kit.Registry{})
		src.Put("app:1", clitest.MarkedImage("1"))
		src.Put("app:gone", clitest.MarkedImage("gone"))
		mirror := func(flags ...string) clitest.Outcome {
			return h.do("mirror", append(flags, "--prune", src.Ref("app"), h.reg.Ref("key/app"))...).OK()
		}
		mirror()
		for _, tag := range []string{"1", "gone"} {
			h.reg.Put("key/app:"+cosignTag(h.reg.Get("key/app:"+tag+clitest.TwinSuffix), ".sig"), cosignStandIn(tag))
		}
		src.Untag("app:gone")
		mirror().Counts("0 0 1 0 0 2")

		mirror("--rtk-version", "0.0.1-standin", "--retire", kit.StandInVersion)
		clitest.Same(t, "tags", h.reg.Tags("key/app"), []string{"1-rtk0.0.1-standin", "rtk-inject-mirror"})
	})
}

func TestADeletionThatDidNotHappenIsNotReported(t *testing.T) {
	t.Parallel()
	for cause, spoil := range map[string]func(*kit.Server){
		"a rule of the registry protects it": func(reg *kit.Server) { reg.Change(func() { reg.Protected = true }) },
		"still serves it":                    func(reg *kit.Server) { clitest.RefuseMatching(reg, "^DELETE", http.StatusAccepted) },
		"protected or still tagged":          func(reg *kit.Server) { clitest.RefuseMatching(reg, "^DELETE", http.StatusUnauthorized) },
		"lacks the right to delete":          func(reg *kit.Server) { on(reg, 0, forbidLogins, "DELETE") },
	} {
		h := newHosted(t, "Nexus")
		h.put("app", "1", "gone")
		args := []string{"--prune", h.reg.Ref("app"), h.reg.Ref("twins")}
		h.do("mirror", args...).OK()
		h.reg.Untag("app:gone")
		spoil(h.reg)
		out := h.do("mirror", args...).Exits(1, cause).Counts("0 0 1 0 1 0")
		clitest.Same(t, "advice to log in", strings.Contains(out.Stderr, "docker login"), false)
	}
}

func forbidLogins(w http.ResponseWriter, req *http.Request, next http.Handler) {
	if req.Header.Get("Authorization") == "" {
		next.ServeHTTP(w, req)
		return
	}
	w.WriteHeader(http.StatusForbidden)
}

func TestMirrorMendsAttachments(t *testing.T) {
	t.Parallel()
	c, dst := clitest.New(t), kit.Serve(t, &kit.Registry{})
	src, base := signedSource(t)
	sig, sbom := "app:"+cosignTag(base, ".sig"), "app:"+cosignTag(base, ".sbom")
	mirror := func(flags ...string) clitest.Outcome {
		return c.WithRTK("mirror", append(flags, "--copy-base", "--copy-signatures", src.Ref("app"), dst.Ref("app"))...)
	}
	src.Put(sbom, cosignStandIn("first SBOM"))
	mirror().OK()

	src.Put(sbom, cosignStandIn("second SBOM"))
	mirror("--no-clobber").Exits(clitest.Refused)
	mirror().OK().Counts("0 1 4 0 0")
	clitest.Same(t, "the SBOM", dst.Get(sbom).Digest, src.Get(sbom).Digest)

	for _, attachment := range []kit.Content{src.Get(sig), referrerStandIn(base, "bundle")} {
		blob := attachment.Manifest().Layers[0].Digest
		dst.LoseBlob("app", blob)
		mirror("--check").Exits(clitest.Refused)
		mirror("--no-clobber").OK()
		clitest.Same(t, "the lost blob", dst.Get("app").Blobs[blob], attachment.Blobs[blob])
	}

	// Of the destination's own signatures, only one that has lost its blob is dropped.
	merged := cosignStandIn("signature", "kept", "lost")
	dst.Put(sig, merged)
	dst.LoseBlob("app", merged.Manifest().Layers[2].Digest)
	mirror().OK()
	clitest.Same(t, "signatures", dst.Get(sig).Manifest().Layers, merged.Manifest().Layers[:2])
	mirror().OK().Counts("0 0 5 0 0")
}

func TestTheFallbackTagIsWrittenOnce(t *testing.T) {
	t.Parallel()
	src, base := signedSource(t)
	for i := range 39 {
		src.Put("app", referrerStandIn(base, fmt.Sprint(i)))
	}
	dst := kit.Serve(t, &kit.Registry{})
	clitest.New(t).WithRTK("mirror", "--copy-base", "--copy-signatures", src.Ref("app"), dst.Ref("app")).OK()
	clitest.Same(t, "writes", len(kit.Matching(dst.Requests(), "^PUT .*/"+cosignTag(base, "$"))), 1)
	clitest.Same(t, "entries", len(dst.Get("app:"+cosignTag(base, "")).Children()), 40)
}

func TestARoundNumberOfTagsIsAWholeList(t *testing.T) {
	t.Parallel()
	for _, vendor := range []string{"ECR", "Nexus", "GAR"} {
		for _, count := range []int{50, 1000} {
			h, image := newHosted(t, vendor), kit.Image{}.Build()
			for i := range count {
				h.reg.Put(fmt.Sprint("app:1.", i), image)
			}
			h.do("mirror", "--latest", "1", h.reg.Ref("app"), h.reg.Ref("twins")).OK().Counts("1 0 0 0 0")
		}
	}
}

func TestAWrongPasswordIsSentOnce(t *testing.T) {
	t.Parallel()
	h := newHosted(t, "Nexus")
	h.put("app", "1", "2", "3", "4")
	images := h.Write("images", []byte(strings.Join([]string{h.reg.Ref("app:1"), h.reg.Ref("b:2"), h.reg.Ref("c:3")}, "\n")))
	for i, args := range [][]string{{"add", h.reg.Ref("app:1"), h.reg.Ref("new")}, {"mirror", "--images", images, h.reg.Ref("twins")}} {
		cmd := h.Process(args[0], args[1:]...)
		cmd.Env = append(cmd.Env, "DOCKER_AUTH_CONFIG="+authFile(h.reg.Host, "secret-but-wrong"))
		h.Wait(cmd).Exits(1, "401")
		clitest.Same(t, "wrong passwords so far", h.reg.BadLogins(), i+1)
	}
}

func TestAChangedPasswordLocksNoAccount(t *testing.T) {
	t.Parallel()
	for _, vendor := range []string{"Nexus", "ACR"} {
		h := newHosted(t, vendor)
		h.put("app", "1")
		s := h.serveProcess(h.dockerConfig())
		s.Get("/v2/app/manifests/1").Is(http.StatusOK)
		h.reg.Change(func() { h.reg.Password = "another" })
		for _, repository := range []string{"a", "b", "c", "d"} {
			s.Get("/v2/" + repository + "/manifests/1").Is(http.StatusForbidden)
		}
		clitest.Same(t, vendor+": wrong passwords", h.reg.BadLogins(), 2)
	}
}

func TestOneRefusedScopeDoesNotShutOutTheOthers(t *testing.T) {
	t.Parallel()
	h := newHosted(t, "ACR")
	h.put("app", "1")
	on(h.reg, 0, answer(http.StatusUnauthorized), "/token", "theirs")
	s := h.serveProcess(h.dockerConfig())
	s.Get("/v2/theirs/manifests/1").Is(http.StatusForbidden)
	s.Get("/v2/app/manifests/1").Is(http.StatusOK)
}

func TestACutDownloadRecoversWithoutRanges(t *testing.T) {
	t.Parallel()
	h := newHosted(t, "Nexus")
	base, layer := largeBase()
	h.reg.Put("app:1", base)
	var cut atomic.Bool
	h.reg.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.Method != http.MethodGet || !strings.Contains(req.URL.Path, layer) || cut.Swap(true) {
			next.ServeHTTP(w, req)
			return
		}
		_, _ = w.Write(base.Blobs[base.Manifest().Layers[0].Digest][:5000])
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	h.do("add", h.reg.Ref("app:1"), "oci:out").OK()
	clitest.Same(t, "requests after the cut", len(kit.Matching(h.reg.Requests(), "^GET .*"+layer)), 2)
}

func TestUploadsFitABodyLimit(t *testing.T) {
	t.Parallel()
	base, _ := largeBase()
	src := clitest.ServeBase(t, base)
	add := func(habits kit.Habits) (*kit.Server, clitest.Outcome) {
		dst := kit.Serve(t, &kit.Registry{Habits: habits})
		return dst, clitest.New(t).Add(src.Ref("app:1"), dst.Ref("app:1"))
	}
	dst, whole := add(kit.Habits{})
	clitest.Same(t, "chunks without a limit", len(kit.Matching(dst.Requests(), "^PATCH")), 0)
	for _, limit := range []int64{10_000, 200_000} {
		dst, chunked := add(kit.Habits{MaxBody: limit})
		clitest.Same(t, "the digest", chunked.Digest(), whole.Digest())
		digest := base.Manifest().Layers[0].Digest
		clitest.Same(t, "the uploaded layer", kit.Digest(dst.Get("app").Blobs[digest]), digest)
	}
	_, out := add(kit.Habits{MaxBody: 10_000, NoChunks: true})
	out.Exits(1, "takes no chunks")
	_, out = add(kit.Habits{MaxBody: 4000})
	out.Exits(1, "413", "client_max_body_size")
}

func TestConfiguredHeadersStayWithTheRegistry(t *testing.T) {
	t.Parallel()
	h, storage := newHosted(t, "a gateway"), kit.Serve(t, &kit.Registry{})
	h.put("app", "1")
	storage.Put("app:1", h.reg.Get("app:1"))
	storage.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		clitest.Same(t, "the header at the blob store", req.Header.Get(kit.GatewayHeader), "")
		next.ServeHTTP(w, req)
	})
	on(h.reg, 0, func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
		http.Redirect(w, req, "http://"+storage.Host+req.URL.Path, http.StatusTemporaryRedirect)
	}, "/blobs/")
	h.do("add", "-v", h.reg.Ref("app:1"), "oci:out").OK()
	clitest.Same(t, "blobs from the store", len(storage.Requests()), 2)

	on(h.reg, 0, func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
		http.Error(w, "unknown key "+req.Header.Get(kit.GatewayHeader), http.StatusForbidden)
	}, "/manifests/")
	h.do("add", h.reg.Ref("app:1")).Exits(1, "unknown key ***")
}

func TestSettingsFilesHaveLimits(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), lockedRegistry(t, "")
	huge := c.Write("huge", nil)
	clitest.Same(t, "truncate", os.Truncate(huge, 4<<30), nil)
	for _, file := range []string{huge, "/dev/zero"} {
		src := []string{reg.Ref("team/app:1")}
		c.Add(slices.Concat(src, []string{"--ca-file", file})...).Exits(1, "limit of 4 MiB")
		c.AddWithEnv([]string{"REGISTRY_AUTH_FILE=" + file}, src...).Exits(1, file, "limit of 4 MiB")
		c.AddWithEnv([]string{"CONTAINERS_REGISTRIES_CONF=" + file}, src...).Exits(1, file, "limit of 4 MiB")
	}
}
