package cli_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
	"github.com/rtk-inject/rtk-inject/internal/testkit/released"
)

const releasedBases = "oci-archive:inputs/bases.tar.gz"

// releasedCLI works in a copy of testdata, with the stand-ins for rtk that are there.
func releasedCLI(t *testing.T) *clitest.CLI {
	c := clitest.New(t)
	c.RTK = []string{"--rtk-version", kit.StandInVersion, "--rtk-checksums", "inputs/SHA256SUMS"}
	c.RTK = append(c.RTK, "--rtk-file", "inputs/rtk-amd64", "--rtk-file", "inputs/rtk-arm64")
	t.Chdir(released.Copy(t, ".", c.Dir))
	return c
}

// withChangedDigests replaces each released digest in a text that had to change.
func withChangedDigests(t *testing.T, text string) string {
	for _, line := range released.Lines(t, "changed-digests.txt", "sha256:") {
		words := strings.Fields(line)
		text = strings.ReplaceAll(text, words[0], strings.TrimPrefix(words[1], "sha256:"))
	}
	return text
}

func TestReleasedInputsKeepTheirDigests(t *testing.T) {
	c := releasedCLI(t)
	for _, line := range released.Lines(t, "digests.txt", "") {
		words := strings.Fields(withChangedDigests(t, line))
		digest, epoch, args := words[0], words[1], words[2:]
		t.Setenv("SOURCE_DATE_EPOCH", strings.TrimPrefix(epoch, "-"))
		// The second run takes its scans from the cache.
		clitest.Same(t, line, c.Add(append(args, "oci:out:1", "--dry-run")...).Digest(), digest)
		clitest.Same(t, line, c.Add(append(args, "oci:out:1")...).Digest(), digest)
	}
}

func TestReleasedTwinsOpen(t *testing.T) {
	options := []string{"--env", "TZ=UTC", "--label", "team=twin"}
	for twin, made := range map[string]struct {
		base  string
		flags []string
	}{
		"oci:v1/layout:options":                                     {"other-path", options},
		"oci:v1/layout:index":                                       {"index", nil},
		"oci-archive:v1/oci-archive.tar:index":                      {"index", nil},
		"docker-archive:v1/docker-archive.tar:localhost/app:docker": {"docker", nil},
	} {
		t.Run(made.base, func(t *testing.T) {
			c, base := releasedCLI(t), releasedBases+":"+made.base
			c.WithRTK("verify", append(made.flags, twin, "--base", base)...).OK()

			// Its labels undo it: patched anew, it is what its base would give.
			next := *c
			next.RTK = slices.Clone(c.RTK)
			next.RTK[slices.Index(c.RTK, "inputs/rtk-amd64")] = "inputs/rtk-amd64-next"
			clitest.Same(t, "upgraded", next.Add(twin, "oci:out:1").Digest(), next.Add(append(made.flags, base, "oci:out:2")...).Digest())

			want := "unchanged"
			if made.flags != nil {
				want = "updated" // its label holds the base's value of TZ
			}
			c.Add(append(made.flags, base, twin)...).OK(want)
		})
	}
}

func TestReleasedStoresTakeAnotherImage(t *testing.T) {
	for store, old := range map[string]string{
		"oci:v1/layout":                        "index",
		"oci-archive:v1/oci-archive.tar":       "index",
		"docker-archive:v1/docker-archive.tar": "localhost/app:docker",
	} {
		c := releasedCLI(t)
		c.Add(releasedBases+":plain", store+":localhost/new:1").OK()
		c.WithRTK("verify", store+":localhost/new:1").OK()
		c.WithRTK("verify", store+":"+old).OK()
	}
}

func TestReleasedMirrorConfig(t *testing.T) {
	out := releasedCLI(t).WithRTK("mirror", "--config", "v1/mirror.yaml", "--json").OK()
	got := slices.Sorted(strings.Lines(out.Stdout))
	want := released.Lines(t, "v1/mirror.jsonl", "")
	clitest.Same(t, "results", len(got), len(want))
	for i := range min(len(got), len(want)) {
		for member, value := range kit.Decode[kit.Object]([]byte(withChangedDigests(t, want[i]))) {
			clitest.Same(t, member, kit.Decode[kit.Object]([]byte(got[i]))[member], value)
		}
	}
}

func TestReleasedServeStores(t *testing.T) {
	for _, release := range []string{"v1", "v2", "v3"} {
		t.Run(release, func(t *testing.T) { testServeStore(t, release+"/serve") })
	}
}

func testServeStore(t *testing.T, dir string) {
	// Upstream refuses to talk, so that every answer comes from the store.
	c, upstream := releasedCLI(t), kit.Serve(t, &kit.Registry{})
	upstream.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) })
	moveRecords(t, dir+"/v1/repositories", "127.0.0.1:5511/app", upstream.Ref("app"))
	s := c.Serve(upstream.Host, "--store", dir, "--env", "TZ=UTC", "--ttl", "2000000h")

	twin := s.Get("/v2/app/manifests/plain" + clitest.TwinSuffix)
	clitest.Same(t, "twin", twin.Digest(), c.Add("--env", "TZ=UTC", releasedBases+":plain", "oci:out:1").Digest())
	manifest := kit.Decode[v1.Manifest](twin.Data)
	for _, blob := range []v1.Hash{manifest.Config.Digest, manifest.Layers[1].Digest} {
		clitest.Same(t, "blob", s.Get("/v2/app/blobs/"+blob.String()).Digest(), blob.String())
	}
	s.Get("/v2/app/manifests/plain").Digest()
	if tags := s.Get("/v2/app/tags/list").Is(http.StatusOK).Data; !strings.Contains(string(tags), `"plain"`) {
		t.Errorf("the tags are %s", tags)
	}
	clitest.Same(t, "builds", s.Builds(), 0)
}

// moveRecords gives a repository's records in a serve store to another, since
// a test cannot choose upstream's port.
func moveRecords(t *testing.T, dir, from, to string) {
	folder := func(repository string) string { return filepath.Join(dir, kit.Digest([]byte(repository)).Hex) }
	if err := os.Rename(folder(from), folder(to)); err != nil {
		t.Fatal(err)
	}
	for _, file := range kit.Must(filepath.Glob(folder(to) + "/*")) {
		record := strings.ReplaceAll(string(kit.Must(os.ReadFile(file))), from, to)
		if err := os.WriteFile(file, []byte(record), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestReleasedFlags(t *testing.T) {
	c, helps := clitest.New(t), map[string]string{}
	for _, line := range released.Lines(t, "v1/flags.txt", "rtk-inject ") {
		command, rest, _ := strings.Cut(line, ": ")
		if helps[command] == "" {
			helps[command] = c.Run(append(strings.Fields(command), "--help")...).OK().Stdout
		}
		_, help, _ := strings.Cut(helps[command], "\nFlags:")
		words := strings.Fields(rest)
		name, kind := words[0], words[1]
		// The flag's entry in the help: from its shorthand to the next flag.
		entry := regexp.MustCompile(`(?m)^ +(-\w, )?` + name + `[ \[].*(\n {8,}[^ ].*)*`).FindString(help)
		for _, alias := range words[2:] {
			if !strings.Contains(entry, alias) {
				t.Errorf("%s %s has lost %s: %q", command, name, alias, entry)
			}
		}
		// At the end of a line, only a flag that needs a value is wrong usage.
		out := c.Run(append(strings.Fields(command), "--help", name)...)
		if entry == "" || (out.Code != 0) != (kind == "value") {
			t.Errorf("%s %s is no longer a flag of the kind %q: %s", command, name, kind, out.Stderr)
		}
	}
}

func TestReleasedJSONMembers(t *testing.T) {
	c := releasedCLI(t)
	json := func(command string, args ...string) string {
		return c.WithRTK(command, append(args, "--json")...).Stdout
	}
	released.WantMembers(t, "rtk-inject add", json("add", releasedBases+":index", "oci:out:1", "--tag", "2"))
	released.WantMembers(t, "rtk-inject verify", json("verify", "oci:out:1"))
	released.WantMembers(t, "rtk-inject mirror",
		json("mirror", releasedBases, "oci:out", "--include", "index", "--dry-run"),
		json("mirror", releasedBases, "oci:out", "--include", "index", "--unsupported", "fail"))
	released.WantMembers(t, "rtk-inject cache info", c.Run("cache", "info", "--json").Stdout)
	released.WantMembers(t, "rtk-inject rtk list", c.Run("rtk", "list", "--json").Stdout)
}
