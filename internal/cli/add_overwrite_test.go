package cli_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestOnlyForceOverwritesWhatIsNoImage(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	src := c.Write("in.tar", legacyArchive(plainImage("")))
	other := legacyFiles([][]string{{"other:1"}}, plainImage("other"))
	for name, data := range map[string][]byte{
		"notes.txt":       []byte("notes"),
		"text.tar":        []byte(strings.Repeat("text\n", 500)),
		"files.tar.gz":    kit.Gzip(kit.Tar(kit.Text("notes", "mine"))),
		"empty-list.tar":  kit.Tar(kit.Text("manifest.json", "[]"), kit.Text("notes", "mine")),
		"truncated.tar":   kit.Tar(other...)[:700],
		"with-readme.tar": kit.Tar(append(other, kit.Text("README", "mine"))...),
	} {
		dst := c.Write(name, data)
		for _, form := range []string{dst, "docker-archive:" + dst, "oci-archive:" + dst} {
			c.Add(src, form).Exits(clitest.Failed, "the file was kept", "--force")
		}
		c.Add(src, dst, "--dry-run").Exits(clitest.Failed, "the file was kept")
		c.Add(src, dst, "--no-clobber").Exits(clitest.Refused)
		clitest.Same(t, name, kit.Must(os.ReadFile(dst)), data)

		c.Add(src, dst, "--force").OK("warning: overwrote")
		c.Add(src, dst).OK("unchanged")
	}
	_, names := unpackArchive(kit.Must(os.ReadFile(c.Path("with-readme.tar"))))
	clitest.Same(t, "the images after --force", names, []string{"other:1", localName + clitest.TwinSuffix})
	c.Add(src, c.Path("out.tar.xz")).Exits(clitest.Failed, ".tar.zst")
	c.Add(src, c.Write("no-images.tar", kit.Tar(kit.Text("manifest.json", "[]")))).OK("created")
}

func TestForceKeepsAnArchiveThatCouldNotBeOpened(t *testing.T) {
	t.Parallel()
	c, data := clitest.New(t), kit.Gzip(legacyArchive(plainImage("other")))
	src, dst := c.Write("in.tar", legacyArchive(plainImage(""))), c.Write("out.tar.gz", data)
	c.AddWithEnv([]string{"TMPDIR=" + c.Path("missing")}, "--force", src, dst).Exits(clitest.Failed, "TMPDIR")
	clitest.Same(t, "the archive", kit.Must(os.ReadFile(dst)), data)
}

func TestTheTwinOfAPrivateImageIsPrivate(t *testing.T) {
	t.Parallel()
	c, base := clitest.New(t), plainImage("")
	chmod := func(path string, mode fs.FileMode) { kit.Must(0, os.Chmod(path, mode)) }
	chmod(c.Write("private.tar", legacyArchive(base)), 0o600)
	chmod(c.Write("group.tar.gz", kit.Gzip(modernArchive(base))), 0o640)
	chmod(c.Write("public.tar", modernArchive(base)), 0o644)
	for _, layout := range []string{"closed", "closed-index"} {
		kit.WriteLayout(c.Path(layout), base.Named("1"))
	}
	chmod(c.Path("closed"), 0o700)
	chmod(c.Path("closed-index/index.json"), 0o600)

	for src, want := range map[string]fs.FileMode{
		"private.tar": 0o600, "group.tar.gz": 0o640, "public.tar": 0o644, "closed": 0o600, "closed-index": 0o600,
	} {
		chmod(c.Write(src+"-existing.tar", nil), 0o644)
		for _, dst := range []string{src + "-new.tar", src + "-existing.tar", src + "-layout"} {
			c.Wait(c.Under("umask 022", c.Process("add", "./"+src, "./"+dst))).OK()
			kit.Must(0, filepath.Walk(c.Path(dst), func(path string, info fs.FileInfo, err error) error {
				if err == nil {
					clitest.Same(t, path, info.Mode().Perm()&^0o111, want)
				}
				return err
			}))
		}
	}
}

func TestAMissingLayoutOrArchiveIsNotFound(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	kit.WriteLayout(c.Path("layout"), plainImage("").Named("1"))
	missing := c.Path("missing")
	for _, src := range []string{
		missing, "oci:" + missing, "oci-archive:" + missing, "docker-archive:" + missing + "/a.tar:a:1",
		"oci:" + t.TempDir(), "oci:" + c.Path("layout") + ":2", c.Write("empty.tar", kit.Tar(kit.Text("manifest.json", "[]"))),
	} {
		if _, err := container.Add(t.Context(), src, c.Path("out"), container.AddOptions{NoCache: true}); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("%s: %v", src, err)
		}
	}
}

func TestALoginInANameIsNeverPrinted(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	good := c.Write("in.tar", legacyArchive(plainImage("")))
	for _, name := range []string{
		"https://ci:secret-a@localhost:1/app", "ci:secret-a@localhost:1/app:1", "docker://ci:a/b@secret-c@localhost:1/app",
		"https://secret-token@localhost:1/app",
	} {
		for _, args := range [][]string{
			{"add", name}, {"add", good, name}, {"add", good, "./out", name}, {"add", good, "--cache-ref", name},
			{"add", good, "--plain-http", name}, {"add", good, "--tag", name}, {"verify", name}, {"verify", good, "--base", name},
			{"mirror", name, "oci:" + c.Path("out")}, {"serve", "--upstream", name}, {"serve", "--upstream", "a=" + name},
			{"mirror", "--images", c.Write("list", []byte(name+"\n")), "oci:" + c.Path("out")},
			{"mirror", "--config", c.Write("config.yaml", []byte("repositories:\n- source: "+name+"\n  destination: oci:out\n"))},
		} {
			out := c.WithRTK(args[0], args[1:]...)
			if leaksNothing(c, out); out.Code == 0 {
				t.Errorf("%q succeeded", args)
			}
		}
	}
}
