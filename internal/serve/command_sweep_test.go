package serve_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// ageStore moves the time of every file in the store back, and counts those that it keeps.
func ageStore(c *clitest.CLI, by time.Duration) (stored int) {
	_ = filepath.WalkDir(c.Path("store"), func(path string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() && len(entry.Name()) >= 64 {
			stored++
		}
		return os.Chtimes(path, time.Time{}, kit.Must(entry.Info()).ModTime().Add(-by))
	})
	return stored
}

// sweepStore lets two hours pass, and then has a replica of its own sweep.
func sweepStore(c *clitest.CLI, upstream string) {
	c.T.Helper()
	ageStore(c, 2*time.Hour)
	s := c.Serve(upstream, "--store", c.Path("store"), "--store-max-age", "24h")
	s.Until("it has swept", func() bool { return strings.Contains(s.Log.String(), "swept the store") })
	s.Stop()
}

func TestServeSweepsWhatNobodyUses(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	s := c.Serve(reg.Host, "--store", c.Path("store"), "--ttl", "0")
	twins := map[string]string{}
	for _, use := range []string{"unused", "by digest", "by tag"} {
		reg.Put("app:1", kit.Index(nil, servedRevision(use)))
		twins[use] = s.Pull("app", "1"+clitest.TwinSuffix).Digest.String()
	}
	other := c.Write("store/v1/blobs/sha256/notes.txt", nil)
	before := ageStore(c, 48*time.Hour)

	// Only the top is asked for, as by a node that has the layers.
	s.Get(clitest.ServedTwin).Digest()
	s.Get("/v2/app/manifests/" + twins["by digest"]).Digest()
	for range 5 {
		sweepStore(c, reg.Host)
	}

	clitest.Same(t, "removed: an index, a manifest, a config and their records", before-ageStore(c, 0), 6)
	s.Get("/v2/app/manifests/" + twins["unused"]).Is(404)
	s.Pull("app", twins["by digest"])
	s.Pull("app", "1"+clitest.TwinSuffix)
	clitest.Same(t, "builds", s.Builds(), 3)

	ageStore(c, 48*time.Hour)
	for range 5 {
		sweepStore(c, reg.Host)
	}
	clitest.Same(t, "files once nothing is used", ageStore(c, 0), 0)
	clitest.Same(t, "built again", s.Pull("app", "1"+clitest.TwinSuffix).Digest.String(), twins["by tag"])
	kit.Must(os.Stat(other))
}

func TestServeSweepLeavesAPullItsParts(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	s := c.Serve(reg.Host, "--store", c.Path("store"))
	twin := s.Pull("app", "1"+clitest.TwinSuffix)
	ageStore(c, 48*time.Hour)

	sweepStore(c, reg.Host) // takes the tag
	sweepStore(c, reg.Host) // takes the manifest, as if just after a client had read it

	s.Get("/v2/app/manifests/" + twin.Digest.String()).Is(404)
	for _, blob := range append(twin.Manifest().Layers, twin.Manifest().Config) {
		s.Get("/v2/app/blobs/" + blob.Digest.String()).Digest()
	}
}
