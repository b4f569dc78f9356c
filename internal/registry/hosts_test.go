package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/transport"
)

// withBlobStore is a registry whose blobs are at blobs.test, and one of them.
func withBlobStore(scheme string) (http.Handler, v1.Descriptor) {
	image := kit.Image{}.Build()
	layer := image.Manifest().Layers[0]
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Host != "blobs.test" {
			http.Redirect(w, req, scheme+"://blobs.test/", http.StatusTemporaryRedirect)
		} else if req.Method == http.MethodHead {
			w.WriteHeader(http.StatusForbidden) // the URL is signed for GET
		} else {
			_, _ = w.Write(image.Blobs[layer.Digest])
		}
	}), layer
}

func TestAPrivateBlobStoreCanBeAllowed(t *testing.T) {
	handler, layer := withBlobStore("https")
	for _, tc := range []struct {
		address, allowed string
		refused          bool
	}{
		{"10.0.0.1", "blobs.test", false},
		{"10.0.0.1", "BLOBS.test:443", false},
		{"10.0.0.1", "registry.test", true},
		{"fe80::1", "blobs.test", true},
	} {
		n := &network{addresses: map[string]string{"blobs.test": tc.address}}
		repo := n.open(t, handler, true, transport.Options{AllowPrivate: []string{tc.allowed}})
		size, err := repo.BlobSize(t.Context(), layer.Digest)
		if _, refused := errors.AsType[*transport.ReferralError](err); refused != tc.refused || !refused && size != layer.Size {
			t.Errorf("%+v: size %d, error %v", tc, size, err)
		}
	}
}

func TestASilentResolverBehindAProxy(t *testing.T) {
	handler, layer := withBlobStore("http")
	var lookups atomic.Int32
	repo := new(network).open(t, handler, false, transport.Options{
		PlainHTTP: []string{"registry.test", "blobs.test"}, StallTimeout: time.Hour,
		Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.test"}),
		Lookup: func(ctx context.Context, _, _ string) ([]netip.Addr, error) {
			lookups.Add(1)
			if deadline, _ := ctx.Deadline(); time.Until(deadline) > time.Second {
				t.Error("a look-up may take more than a second")
			}
			return nil, context.DeadlineExceeded
		},
	})
	for range 3 {
		kit.Must(oci.ReadAll(t.Context(), repo.Blob, layer, 1<<20))
	}
	if lookups.Load() != 1 {
		t.Errorf("%d look-ups", lookups.Load())
	}
}

func TestTheDefaultPortIsTheSameHost(t *testing.T) {
	for _, hosts := range [][2]string{
		{"registry.test:443", "registry.test"}, {"registry.test", "registry.test:443"}, {"registry.test", "Registry.Test"},
	} {
		reg := &kit.Registry{Username: "ci", Password: "password"}
		reg.Put("app:1", kit.Image{}.Build())
		n := &network{repository: hosts[0] + "/app"}
		repo := n.open(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if strings.HasSuffix(req.URL.Path, "/moved") {
				http.Redirect(w, req, "https://"+hosts[1]+"/v2/app/manifests/1", http.StatusFound)
				return
			}
			reg.ServeHTTP(absoluteLocation{w, "https://" + hosts[1]}, req)
		}), true, transport.Options{})

		_, lookErr := repo.Resolve(t.Context(), "moved")
		open := func(context.Context, v1.Descriptor) (io.ReadCloser, error) {
			return io.NopCloser(strings.NewReader("a")), nil
		}
		putErr := repo.PutBlob(t.Context(), v1.Descriptor{Digest: kit.Digest([]byte("a")), Size: 1}, open, nil)
		if lookErr != nil || putErr != nil {
			t.Errorf("%v: a redirect gives %v, and an upload %v", hosts, lookErr, putErr)
		}
	}
}

type absoluteLocation struct {
	http.ResponseWriter
	base string
}

func (w absoluteLocation) WriteHeader(status int) {
	if location := w.Header().Get("Location"); location != "" {
		w.Header().Set("Location", w.base+location)
	}
	w.ResponseWriter.WriteHeader(status)
}

func TestOnlyTheFirstRepositoryDrawsAChallenge(t *testing.T) {
	reg := &kit.Registry{Username: "ci", Password: "password", Realm: "https://registry.test/token"}
	first := new(network).open(t, reg, true, transport.Options{})
	for i, want := range []int{2, 1, 1} {
		reg.Put(fmt.Sprintf("app%d:1", i), kit.Image{}.Build())
		repo := first.client.Repository(kit.Must(name.NewRepository(fmt.Sprint("registry.test/app", i))), first.access)
		kit.Must(repo.Resolve(t.Context(), "1"))
		if got := reg.Requests(); len(got) != want {
			t.Errorf("repository %d: %q", i, got)
		}
	}
}

func TestNewRepositoriesAreFilledWithFewQuestions(t *testing.T) {
	for _, mounts := range []bool{true, false} {
		reg, image := &kit.Registry{Habits: kit.Habits{NoMount: !mounts}}, kit.Image{}.Build()
		reg.Put("app:1", image)
		source := new(network).open(t, reg, true, transport.Options{})
		fill := func() (heads, posts int) {
			for i := range 128 {
				repo := source.client.Repository(source.name.Repo(fmt.Sprint("copy", i)), Access{Push: true})
				kit.Must(0, repo.PutBlob(t.Context(), image.Manifest().Layers[0], source.Blob, source))
			}
			requests := reg.Requests()
			return len(kit.Matching(requests, "^HEAD")), len(kit.Matching(requests, "^POST"))
		}
		if heads, posts := fill(); posts != 128 || mounts && heads > 40 || !mounts && heads != 128 {
			t.Errorf("mounts %v, new repositories: %d HEADs and %d POSTs", mounts, heads, posts)
		}
		if _, posts := fill(); posts >= sampleEvery {
			t.Errorf("mounts %v, repositories that have the blob: %d POSTs", mounts, posts)
		}
	}
}

func TestTagListsWithoutLinks(t *testing.T) {
	for name, tc := range map[string]struct {
		tags, limit int
		ignoresN    bool
		lastGets    int // the status for last, or 200 to ignore it
		requests    int
		inDoubt     bool
	}{
		"short":                    {tags: 7, requests: 1},
		"cut at n":                 {tags: 2001, requests: 3},
		"exactly n":                {tags: 1000, requests: 2},
		"cut at its own limit":     {tags: 230, limit: 100, requests: 3},
		"n is ignored":             {tags: 2000, ignoresN: true, lastGets: 200, requests: 3, inDoubt: true},
		"last is ignored":          {tags: 1200, lastGets: 200, requests: 3},
		"last is refused":          {tags: 1200, lastGets: 400, requests: 3},
		"round, and last is amiss": {tags: 100, lastGets: 404, requests: 3, inDoubt: true},
		"last gets ECR's 405":      {tags: 1000, lastGets: 405, requests: 2},
		"ends at Google's limit":   {tags: 10_000, requests: 11, inDoubt: true},
	} {
		var all []string
		for i := range tc.tags {
			all = append(all, fmt.Sprintf("%05d", i))
		}
		var requests atomic.Int32
		repo := new(network).open(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			requests.Add(1)
			page, query := all, req.URL.Query()
			if query.Has("last") && tc.lastGets != 0 {
				w.WriteHeader(tc.lastGets)
			} else {
				page = all[slices.Index(all, query.Get("last"))+1:]
			}
			if n, _ := strconv.Atoi(query.Get("n")); n > 0 && !tc.ignoresN {
				page = page[:min(n, len(page))]
			}
			if tc.limit > 0 {
				page = page[:min(tc.limit, len(page))]
			}
			_, _ = w.Write(kit.JSON(kit.Object{"tags": page}))
		}), true, transport.Options{})
		tags, err := repo.Tags(t.Context())
		if !slices.Equal(tags, all) || int(requests.Load()) != tc.requests || errors.Is(err, ErrIncomplete) != tc.inDoubt || err != nil && !tc.inDoubt {
			t.Errorf("%s: %d tags in %d requests, error %v", name, len(tags), requests.Load(), err)
		}
	}
}

func TestTooManyTagsNameTheLimit(t *testing.T) {
	repo := new(network).open(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		list := []byte(`{"tags":["first`)
		for i := range int64(maxTags) {
			list = strconv.AppendInt(append(list, `",":`...), i, 36)
		}
		_, _ = w.Write(append(list, `"]}`...))
	}), true, transport.Options{})
	if _, err := repo.Tags(t.Context()); !strings.Contains(fmt.Sprint(err), "limit of 2 million tags") {
		t.Errorf("got %v", err)
	}
}

func TestDeletingWhereTagsMustGoFirst(t *testing.T) {
	reg, image := &kit.Registry{Habits: kit.Habits{UntagFirst: true}}, kit.Image{}.Build()
	reg.Put("app:ours", image)
	reg.Put("app:theirs", image)
	reg.Put("app:moved", kit.Image{Docker: true}.Build())
	repo := new(network).open(t, reg, true, transport.Options{})
	for _, step := range []struct{ tag, says, left string }{
		{"moved", "has moved", "[moved ours theirs]"},
		{"ours", "DANGLING_TAG", "[moved theirs]"},
		{"theirs", "<nil>", "[moved]"},
	} {
		err := repo.DeleteManifest(t.Context(), image.Digest, step.tag)
		if left := fmt.Sprint(reg.Tags("app")); !strings.Contains(fmt.Sprint(err), step.says) || left != step.left {
			t.Errorf("%+v: error %v, tags %s", step, err, left)
		}
	}
	if _, err := repo.Resolve(t.Context(), image.Digest.String()); !errors.Is(err, oci.ErrNotFound) {
		t.Errorf("the manifest: %v", err)
	}
}
