package cli_test

import (
	"os"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
	"github.com/rtk-inject/rtk-inject/internal/testkit/released"
)

func TestAWrongSharedScanIsNamedAndMended(t *testing.T) {
	t.Parallel()
	base := tallImage("1")
	// forge returns a registry whose cache has one false statement about the base.
	forge := func(truth, lie string) (reg *kit.Server, add func(...string) clitest.Outcome, want string) {
		reg = clitest.ServeBase(t, base)
		add = func(flags ...string) clitest.Outcome {
			return clitest.New(t).Add(append([]string{"--cache-ref", reg.Ref("scans"), reg.Ref("app:1")}, flags...)...)
		}
		want = add(reg.Ref("right:1")).Digest()
		notes := notesOf(reg.Get("scans:" + cacheTag))
		clitest.Same(t, "the truth is in the cache", strings.Contains(notes, truth), true)
		reg.Put("scans:"+cacheTag, scansArtifact(scansType, kit.Gzip([]byte(strings.ReplaceAll(notes, truth, lie)))))
		return reg, add, want
	}
	const named = "scans:" + cacheTag + " had a wrong scan of layer"

	reg, add, want := forge(`"GID":50`, `"GID":51`)
	clitest.Same(t, "with --verify", add("--verify").OK(named, "mended").Digest(), want)
	clitest.Same(t, "the next machine", add(reg.Ref("next:1")).Digest(), want)

	reg, add, want = forge(`"GID":50`, `"GID":51`)
	clitest.Same(t, "fooled", add().Digest() != want, true)
	add("--verify").Exits(clitest.Refused, named, "--force")
	clitest.Same(t, "with --force", add("--force").OK(named, "mended").Digest(), want)
	clitest.Same(t, "the next machine", add(reg.Ref("next:1")).Digest(), want)

	// A scan that makes /usr/local a file would refuse a good base.
	_, add, want = forge(`"Type":53,"Mode":1533`, `"Type":48,"Mode":1533`)
	clitest.Same(t, "in place of a refusal", add().OK(named, "mended").Digest(), want)
}

func TestSharedScansHoldNothingPrivate(t *testing.T) {
	t.Parallel()
	const passwd = "root:$6$HASH:0:0:Office 555-0100:/home/private:/bin/sh\n# a private note\napp:x:7:7::/:/bin/sh\n"
	c := clitest.New(t)
	reg := clitest.ServeBase(t, buried(kit.Object{"User": "app"},
		kit.Text("etc/passwd", passwd), kit.Text("etc/group", "staff:$6$HASH:50:app\n"), kit.Text("srv/private-name", "x"),
		kit.Text(codexHooks, `{"note": "private"}`), kit.Symlink("etc/private-link", "/private")))
	c.Add("--cache-ref", reg.Ref("scans"), "--hook=codex", "--hook-file", c.Write("rtk-hook", standInHook), reg.Ref("app:1")).OK()

	notes := notesOf(reg.Get("scans:" + cacheTag))
	for _, secret := range []string{"HASH", "555-0100", "private", kit.Digest([]byte(passwd)).Hex} {
		clitest.Same(t, "the cache has "+secret, strings.Contains(notes, secret), false)
	}
	clitest.Same(t, "the cache has the account", strings.Contains(notes, "app::7:7"), true)
}

// storedContent returns the one manifest of a layout in testdata, with its blobs.
func storedContent(dir string) kit.Content {
	index := kit.Decode[v1.IndexManifest](kit.Must(os.ReadFile(released.Path(dir + "/index.json"))))
	sample := kit.Content{Descriptor: index.Manifests[0], Blobs: map[v1.Hash][]byte{}}
	for _, file := range kit.Must(os.ReadDir(released.Path(dir + "/blobs/sha256"))) {
		blob := kit.Must(os.ReadFile(released.Path(dir + "/blobs/sha256/" + file.Name())))
		sample.Blobs[kit.Digest(blob)] = blob
	}
	return sample
}

// The base's layers are corrupt here, so a run succeeds only if the stored scans answer everything.
func TestReleasedScansSpareTheLayers(t *testing.T) {
	for _, dir := range []string{"scans-3e7dd50", "scans-format-3"} {
		t.Run(dir, func(t *testing.T) {
			c, reg := releasedCLI(t), kit.Serve(t, &kit.Registry{})
			const base = "oci:inputs/accounts:1"
			want := c.Add("--dry-run", base, "oci:out:1").Digest()
			sample := storedContent(dir + "/shared")
			reg.Put("scans:"+cacheTag, sample)
			c.Cache = t.TempDir()
			shared := "--cache-ref=" + reg.Ref("scans")
			clitest.Same(t, "a check against the layers", strings.Contains(c.Add(shared, "--force", "--dry-run", base, "oci:out:1").OK().Stderr, "warning"), false)

			for _, layer := range storedContent("inputs/accounts").Manifest().Layers {
				c.Write("inputs/accounts/blobs/sha256/"+layer.Digest.Hex, make([]byte, layer.Size))
			}
			c.Cache = t.TempDir()
			clitest.Same(t, "from the registry", c.Add(shared, "--dry-run", base, "oci:out:1").Digest(), want)
			c.Cache = dir + "/local"
			clitest.Same(t, "from the local cache", c.Add("--dry-run", base, "oci:out:1").Digest(), want)

			c.Add(shared, releasedBases+":plain", "oci:out:2").OK()
			clitest.Same(t, "a hash is left after a write", strings.Contains(notesOf(reg.Get("scans:"+cacheTag)), "HASH"), false)
		})
	}
}

func TestReleasedTwinThatCannotRunIsNotCalledUnchanged(t *testing.T) {
	c := releasedCLI(t)
	c.Cache = "scans-3e7dd50/local"
	c.Add("oci:scans-3e7dd50/closed:1", "oci:scans-3e7dd50/closed:twin").Exits(clitest.Refused, "user 7 may not use /usr/local")
}
