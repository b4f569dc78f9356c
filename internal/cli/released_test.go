package cli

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
	"github.com/rtk-inject/rtk-inject/internal/testkit/released"
)

const releasedBases = "oci-archive:inputs/bases.tar.gz"

// releasedCLI works in a copy of testdata, with the stand-ins for rtk that are there.
func releasedCLI(t *testing.T) *cli {
	c := newCLI(t)
	c.rtk = []string{"--rtk-version", kit.StandInVersion, "--rtk-checksums", "inputs/SHA256SUMS"}
	c.rtk = append(c.rtk, "--rtk-file", "inputs/rtk-amd64", "--rtk-file", "inputs/rtk-arm64")
	t.Chdir(released.Copy(t, ".", c.dir))
	return c
}

func TestReleasedInputsKeepTheirDigests(t *testing.T) {
	c := releasedCLI(t)
	for _, line := range released.Lines(t, "digests.txt", "") {
		words := strings.Fields(line)
		digest, epoch, args := words[0], words[1], words[2:]
		t.Setenv("SOURCE_DATE_EPOCH", strings.TrimPrefix(epoch, "-"))
		// The second run takes its scans from the cache.
		same(t, line, c.add(append(args, "oci:out:1", "--dry-run")...).digest(), digest)
		same(t, line, c.add(append(args, "oci:out:1")...).digest(), digest)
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
			c.withRTK("verify", append(made.flags, twin, "--base", base)...).ok()
			c.add(append(made.flags, base, twin)...).ok("unchanged")

			// Its labels undo it: patched anew, it is what its base would give.
			c.rtk = slices.Clone(c.rtk)
			c.rtk[slices.Index(c.rtk, "inputs/rtk-amd64")] = "inputs/rtk-amd64-next"
			same(t, "upgraded", c.add(twin, "oci:out:1").digest(), c.add(base, "oci:out:2").digest())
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
		c.add(releasedBases+":plain", store+":localhost/new:1").ok()
		c.withRTK("verify", store+":localhost/new:1").ok()
		c.withRTK("verify", store+":"+old).ok()
	}
}

func TestReleasedMirrorConfig(t *testing.T) {
	out := releasedCLI(t).withRTK("mirror", "--config", "v1/mirror.yaml", "--json").ok()
	got := slices.Sorted(strings.Lines(out.stdout))
	want := released.Lines(t, "v1/mirror.jsonl", "")
	same(t, "results", len(got), len(want))
	for i := range min(len(got), len(want)) {
		for member, value := range kit.Decode[kit.Object]([]byte(want[i])) {
			same(t, member, kit.Decode[kit.Object]([]byte(got[i]))[member], value)
		}
	}
}

func TestReleasedServeStore(t *testing.T) {
	// Upstream refuses to talk, so that every answer comes from the store.
	c, upstream := releasedCLI(t), kit.Serve(t, &kit.Registry{})
	upstream.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) })
	moveRecords(t, "v1/serve/v1/repositories", "127.0.0.1:5511/app", upstream.Ref("app"))
	s := c.serve(upstream.Host, "--store", "v1/serve", "--env", "TZ=UTC", "--ttl", "2000000h")

	twin := s.get("/v2/app/manifests/plain" + twinSuffix)
	same(t, "twin", twin.digest(), c.add("--env", "TZ=UTC", releasedBases+":plain", "oci:out:1").digest())
	manifest := kit.Decode[v1.Manifest](twin.body)
	for _, blob := range []v1.Hash{manifest.Config.Digest, manifest.Layers[1].Digest} {
		same(t, "blob", s.get("/v2/app/blobs/"+blob.String()).digest(), blob.String())
	}
	s.get("/v2/app/manifests/plain").digest()
	if tags := s.get("/v2/app/tags/list").is(http.StatusOK).body; !strings.Contains(string(tags), `"plain"`) {
		t.Errorf("the tags are %s", tags)
	}
	same(t, "builds", s.builds(), 0)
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
	c, helps := newCLI(t), map[string]string{}
	for _, line := range released.Lines(t, "v1/flags.txt", "rtk-inject ") {
		command, rest, _ := strings.Cut(line, ": ")
		if helps[command] == "" {
			helps[command] = c.run(append(strings.Fields(command), "--help")...).ok().stdout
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
		out := c.run(append(strings.Fields(command), "--help", name)...)
		if entry == "" || (out.code != 0) != (kind == "value") {
			t.Errorf("%s %s is no longer a flag of the kind %q: %s", command, name, kind, out.stderr)
		}
	}
}

func TestReleasedJSONMembers(t *testing.T) {
	c := releasedCLI(t)
	json := func(command string, args ...string) string {
		return c.withRTK(command, append(args, "--json")...).stdout
	}
	released.WantMembers(t, "rtk-inject add", json("add", releasedBases+":index", "oci:out:1", "--tag", "2"))
	released.WantMembers(t, "rtk-inject verify", json("verify", "oci:out:1"))
	released.WantMembers(t, "rtk-inject mirror",
		json("mirror", releasedBases, "oci:out", "--include", "index", "--dry-run"),
		json("mirror", releasedBases, "oci:out", "--include", "index", "--unsupported", "fail"))
	released.WantMembers(t, "rtk-inject cache info", c.run("cache", "info", "--json").stdout)
	released.WantMembers(t, "rtk-inject rtk list", c.run("rtk", "list", "--json").stdout)
}
