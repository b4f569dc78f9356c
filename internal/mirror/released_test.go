package mirror_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
	"github.com/rtk-inject/rtk-inject/internal/testkit/released"
)

// linesOf returns the JSON lines of a record or a scan cache.
func linesOf(artifact kit.Content) string {
	blob := artifact.Blobs[artifact.Manifest().Layers[0].Digest]
	return string(kit.Must(io.ReadAll(kit.Must(gzip.NewReader(bytes.NewReader(blob))))))
}

func TestReleasedRecordLetsPruneDelete(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t)
	layout := "oci:" + released.Copy(t, "v3/recorded", r.Path("layout"))
	w := openStore(t, layout)
	kit.Must(0, w.Remove(t.Context(), kit.Must(w.Resolve(t.Context(), "plain")).Descriptor.Digest, "plain"))
	kit.Must(0, w.Commit(t.Context()))

	r.WithRTK("mirror", layout, layout, "--prune").OK().Row("pruned", "plain"+clitest.TwinSuffix)
}

// A stored sample cannot name a registry whose port changes, so this test pins how a source is named.
func TestTheRecordHasItsDocumentedForm(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")

	r.Mirror("--prune").OK()

	source, tag := sha256.Sum256([]byte(r.Src.Ref("app"))), "1"+clitest.TwinSuffix
	want := fmt.Sprintf(`{"source":"%x","tag":%q,"digest":%q}`+"\n", source[:16], tag, r.Dst.Get("app:"+tag).Digest)
	clitest.Same(t, "the record", linesOf(r.Dst.Get("app:"+recordTag)), want)
}

func TestReleasedScanCachesTakeMoreScans(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{"v2/scans", "v3/scans"} {
		index := kit.Decode[v1.IndexManifest](kit.Must(os.ReadFile(released.Path(dir + "/index.json"))))
		sample := kit.Content{Descriptor: index.Manifests[0], Blobs: map[v1.Hash][]byte{}}
		for _, file := range kit.Must(os.ReadDir(released.Path(dir + "/blobs/sha256"))) {
			blob := kit.Must(os.ReadFile(released.Path(dir + "/blobs/sha256/" + file.Name())))
			sample.Blobs[kit.Digest(blob)] = blob
		}
		r := clitest.NewMirrorRig(t, "1")
		r.Dst.Put("scans:rtk-inject-cache", sample)

		r.Mirror("--cache-ref", r.Dst.Ref("scans")).OK()

		before, after := linesOf(sample), linesOf(r.Dst.Get("scans:rtk-inject-cache"))
		if !strings.Contains(after, before) || len(after) == len(before) {
			t.Errorf("%s had\n%sand now has\n%s", dir, before, after)
		}
	}
}
