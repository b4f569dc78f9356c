package cli

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// ageStore moves the time of every file in the store back, and counts those that it keeps.
func ageStore(c *cli, by time.Duration) (stored int) {
	_ = filepath.WalkDir(c.path("store"), func(path string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() && len(entry.Name()) >= 64 {
			stored++
		}
		return os.Chtimes(path, time.Time{}, kit.Must(entry.Info()).ModTime().Add(-by))
	})
	return stored
}

// sweepStore lets two hours pass, and then has a replica of its own sweep.
func sweepStore(c *cli, upstream string) {
	c.t.Helper()
	ageStore(c, 2*time.Hour)
	s := c.serve(upstream, "--store", c.path("store"), "--store-max-age", "24h")
	s.until("it has swept", func() bool { return strings.Contains(s.log.String(), "swept the store") })
	s.stop()
}

func TestServeSweepsWhatNobodyUses(t *testing.T) {
	t.Parallel()
	c, reg, _ := servedApp(t)
	s := c.serve(reg.Host, "--store", c.path("store"), "--ttl", "0")
	twins := map[string]string{}
	for _, use := range []string{"unused", "by digest", "by tag"} {
		reg.Put("app:1", kit.Index(nil, servedRevision(use)))
		twins[use] = s.pull("app", "1"+twinSuffix).Digest.String()
	}
	other := c.write("store/v1/blobs/sha256/notes.txt", nil)
	before := ageStore(c, 48*time.Hour)

	// Only the top is asked for, as by a node that has the layers.
	s.get(servedTwin).digest()
	s.get("/v2/app/manifests/" + twins["by digest"]).digest()
	for range 5 {
		sweepStore(c, reg.Host)
	}

	same(t, "removed: an index, a manifest, a config and their records", before-ageStore(c, 0), 6)
	s.get("/v2/app/manifests/" + twins["unused"]).is(404)
	s.pull("app", twins["by digest"])
	s.pull("app", "1"+twinSuffix)
	same(t, "builds", s.builds(), 3)

	ageStore(c, 48*time.Hour)
	for range 5 {
		sweepStore(c, reg.Host)
	}
	same(t, "files once nothing is used", ageStore(c, 0), 0)
	same(t, "built again", s.pull("app", "1"+twinSuffix).Digest.String(), twins["by tag"])
	kit.Must(os.Stat(other))
}

func TestServeSweepLeavesAPullItsParts(t *testing.T) {
	t.Parallel()
	c, reg, _ := servedApp(t)
	s := c.serve(reg.Host, "--store", c.path("store"))
	twin := s.pull("app", "1"+twinSuffix)
	ageStore(c, 48*time.Hour)

	sweepStore(c, reg.Host) // takes the tag
	sweepStore(c, reg.Host) // takes the manifest, as if just after a client had read it

	s.get("/v2/app/manifests/" + twin.Digest.String()).is(404)
	for _, blob := range append(twin.Manifest().Layers, twin.Manifest().Config) {
		s.get("/v2/app/blobs/" + blob.Digest.String()).digest()
	}
}
