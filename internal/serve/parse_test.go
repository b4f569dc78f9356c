package serve

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/rtk-inject/rtk-inject/container/store"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// The other files test the server through its command. Nothing in this one sends
// a request, so it can use the names of public registries.

func mustUpstreams(t testing.TB, specs, allow string) *upstreams {
	client := kit.Must(store.NewClient(store.Options{}))
	return kit.Must(newUpstreams(t.Context(), client, strings.Fields(specs), strings.Fields(allow)))
}

func TestNamesAndAllowPatterns(t *testing.T) {
	for _, test := range []struct{ specs, allow, asked, want string }{
		{"docker.io", "", "python", "docker.io/library/python"},
		{"https://registry-1.docker.io/", "", "docker.io/python", "docker.io/library/python"},
		{"docker.io/team", "", "app", "docker.io/team/app"},
		{"docker.io", "", "b.example/app", "docker.io/b.example/app"},
		{"docker.io", "python", "library/python", "docker.io/library/python"},
		{"docker.io", "library/*", "python", "docker.io/library/python"},
		{"docker.io", "docker.io/library/py*", "pypy", "docker.io/library/pypy"},
		{"docker.io", "*", "team/app", ""},
		{"docker.io", "**", "team/app", "docker.io/team/app"},
		{"a.example", "team/*", "team/sub/app", ""},
		{"a.example", "team/**", "team/sub/app", "a.example/team/sub/app"},
		{"a.example", "team/**", "teams/app", ""},
		{"a.example", "a.b", "a-b", ""},
		{"a.example b.example", "**", "b.example/app", ""},
		{"a.example b.example", "b.example/*", "b.example/app", "b.example/app"},
		{"a.example b.example", "b.example/*", "app", ""},
		{"a.example b=[::1]:5000/x", "", "b/app", "[::1]:5000/x/app"},
	} {
		got := ""
		repo, err := mustUpstreams(t, test.specs, test.allow).open(t.Context(), test.asked, "")
		if err == nil {
			got = repo.name
		}
		if got != test.want {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
}

func TestNamespaceOfContainerd(t *testing.T) {
	const several = "docker.io ghcr.io work=r.example:8443/team other=r.example:8443/other"
	for _, test := range []struct{ specs, asked, namespace, want string }{
		{"docker.io", "library/python", "docker.io", "docker.io/library/python"},
		{"docker.io", "library/python", "Index.Docker.io", "docker.io/library/python"},
		{"docker.io", "library/python", "quay.io", "--upstream quay.io=docker.io"},
		{"docker.io", "app", "a b", "not the name of a registry"},
		{"docker.io/library", "library/python", "docker.io", "docker.io/library/python"},
		{"docker.io/library", "python/app", "docker.io", "does not mirror docker.io/python/app"},
		{"cache.example/hub", "library/python", "docker.io", "--upstream docker.io=cache.example/hub"},
		{"docker.io=cache.example/hub", "library/python", "docker.io", "cache.example/hub/library/python"},
		{"docker.io r.example:1=cache.example", "app", "r.example:1", "cache.example/app"},
		{several, "a/app", "ghcr.io:443", "ghcr.io/a/app"},
		{several, "work/app", "docker.io", "docker.io/work/app"},
		{several, "team/app", "r.example:8443", "r.example:8443/team/app"},
		{several, "other/app", "r.example:8443", "r.example:8443/other/app"},
		{several, "third/app", "r.example:8443", "does not mirror"},
		{several, "team/app", "r.example", "does not mirror"},
		// With override_path, the name starts with an alias.
		{several, "ghcr.io/a/app", "ghcr.io", "ghcr.io/a/app"},
		{several, "work/team/app", "r.example:8443", "r.example:8443/team/app"},
		{several, "work/app", "quay.io", "r.example:8443/team/app"},
	} {
		repo, err := mustUpstreams(t, test.specs, "").open(t.Context(), test.asked, test.namespace)
		if err == nil && repo.name != test.want || err != nil && (!strings.Contains(test.want, " ") || !strings.Contains(err.Error(), test.want)) {
			t.Errorf("%+v: got %+v, %v", test, repo, err)
		}
	}
}

func FuzzNoRequestLeavesItsUpstream(f *testing.F) {
	f.Add("/v2/app/manifests/1", "")
	f.Add("/v2/b/../x/blobs/sha256:0", "b")
	f.Add("/v2/c.example:1/app/tags/list", "c.example")
	u := mustUpstreams(f, "a.example/one b=b.example/two", "")
	f.Fuzz(func(t *testing.T, path, namespace string) {
		repo, err := u.open(t.Context(), parseRoute(path).name, namespace)
		if err != nil {
			return
		}
		inside := strings.HasPrefix(repo.name, "a.example/one/") || strings.HasPrefix(repo.name, "b.example/two/")
		if !inside || strings.Contains(repo.name, "..") || strings.ContainsAny(repo.name, ":@?#%\\") {
			t.Errorf("%q with ns=%q leads to %s", path, namespace, repo.name)
		}
	})
}

func FuzzRangesAgreeWithNetHTTP(f *testing.F) {
	for _, seed := range []string{"bytes=0-", "bytes=-3", "bytes=2-900", "bytes=7-2", "bytes=1-2,4-5", "lines=1-2"} {
		f.Add(seed, uint8(10))
	}
	f.Fuzz(func(t *testing.T, header string, size uint8) {
		offset, length, status := parseRange(header, int64(size))
		if offset < 0 || length < 0 || offset+length > int64(size) {
			t.Fatalf("%q of %d bytes gives %d from %d", header, size, length, offset)
		}
		w, req := httptest.NewRecorder(), &http.Request{Method: http.MethodGet, Header: http.Header{"Range": {header}}}
		http.ServeContent(w, req, "", time.Time{}, bytes.NewReader(make([]byte, size)))
		got, want := fmt.Sprintf("bytes %d-%d/%d", offset, offset+length-1, size), w.Header().Get("Content-Range")
		if status == http.StatusPartialContent && w.Code == status && got != want {
			t.Errorf("%q gives %s, want %s", header, got, want)
		}
	})
}

func FuzzHtpasswdAdmitsNoOtherPassword(f *testing.F) {
	hash := kit.Must(bcrypt.GenerateFromPassword([]byte("right"), bcrypt.MinCost))
	for _, form := range []string{"ann:%s", "\ufeff# team\r\n\r\n ann:%s \r\n", "ann:%s:a comment\n"} {
		file := fmt.Appendf(nil, form, hash)
		if u, err := parseHtpasswd(file); err != nil || !u.admit(f.Context(), "ann", "right") {
			f.Errorf("%q does not admit its user: %v", file, err)
		}
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		u, err := parseHtpasswd(file)
		if err != nil {
			return
		}
		for user, hash := range u.hashes {
			if kit.Must(bcrypt.Cost(hash)) == bcrypt.MinCost && u.admit(t.Context(), user, "") {
				t.Errorf("%q admits %q without a password", file, user)
			}
		}
	})
}
