package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// listed mirrors a list, in which SRC stands for the source's host, under DST/agents.
func (r *mirrorRig) listed(list string, args ...string) outcome {
	file := r.write("images.txt", []byte(strings.ReplaceAll(list, "SRC", r.src.Host)))
	return r.withRTK("mirror", append([]string{"--images", file, r.dst.Ref("agents")}, args...)...)
}

func TestMirrorImagesMapsOldToNew(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1", "latest", "unlisted")
	other := serveBase(t, markedImage("other"))
	other.Put("team/db:2", markedImage("db"))
	r.src.Put("pinned:1", markedImage("then"))
	r.src.Put("pinned:1", markedImage("now"))
	then := markedImage("then").Digest
	list := fmt.Sprintf("\ufeff# the fleet\r\n\r\n SRC/app:1  # twice\r\ndocker://SRC/app:1\r\nSRC/app\r\n%s\r\nSRC/pinned:1@%s\r\nSRC/pinned@%[2]s",
		other.Ref("team/db:2"), then)

	results := r.listed(list, "--json").ok().mirrorResults()

	got := map[string]string{}
	for _, result := range results {
		got[result.Source] = strings.TrimSuffix(strings.TrimPrefix(result.Reference, r.dst.Ref("agents/")), twinSuffix)
		same(t, "the digest for "+result.Source, result.Digest, r.add(result.Source, r.dst.Ref("added:1")).digest())
	}
	same(t, "the map", got, map[string]string{
		r.src.Ref("app:1"): "app:1", r.src.Ref("app:latest"): "app:latest", other.Ref("team/db:2"): "team/db:2",
		r.src.Ref("pinned:1@" + then.String()): "pinned:1", r.src.Ref("pinned@" + then.String()): "pinned:digest-" + then.Hex,
	})
	r.wantNone(r.src.Requests(), "tags/list")
	r.listed(list).ok().counts("0 0 5 0 0")
	r.listed(list+"\nSRC/app:missing\nSRC/nowhere:1").exits(1, "app:missing").counts("0 0 5 0 2")
}

func TestMirrorImagesRefusesABadListBeforeAnyWork(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1")
	for list, want := range map[string]string{
		"# nothing\n":                                      "images.txt: line 1: the list names no image",
		"SRC/app:1\n" + r.dst.Ref("app:1"):                 "line 2: " + r.dst.Ref("app:1") + " and " + r.src.Ref("app:1") + ", of line 1, would both go",
		"SRC/app:1\nSRC/App:1":                             "line 2: invalid image name",
		"SRC/app:1\n\nSRC/app:2 SRC/app:3":                 "line 3: ",
		"SRC/app:1\noci:layout:1":                          "line 2: a list names images in registries",
		"SRC/app:1\nSRC/app:1@" + kit.Digest(nil).String(): "would both go",
	} {
		r.listed(list).exits(2, want)
	}
	r.listed("SRC/app:1", "--prune").exits(2, "cannot prune")
	r.listed("SRC/app:1", "extra").exits(2, "too many")
	r.withRTK("mirror", "--images", r.path("images.txt"), r.dst.Ref("agents:1")).exits(2, "no prefix")
	r.withRTK("mirror", "--images", r.path("none.txt"), r.dst.Host).exits(2, "no such file")
	r.withRTK("mirror", "--images", "-", r.dst.Host, "--dst-username", "a", "--dst-password-stdin").exits(2, "standard input")
	r.wantNone(slices.Concat(r.src.Requests(), r.dst.Requests()), ".")
}

func TestMirrorImagesFromAPipeIntoLayoutsAndInShards(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t)
	for i := range 6 {
		r.src.Put(fmt.Sprintf("team/app%d:1", i), markedImage(fmt.Sprint(i)))
		r.stdin = fmt.Appendf(r.stdin, "%s/team/app%d:1\n", r.src.Host, i)
	}

	r.withRTK("mirror", "--images", "-", "oci:"+r.path("out")+"/", "--same-tag").ok().counts("6 0 0 0 0")
	first := r.withRTK("mirror", "--images", "-", r.dst.Host, "--json", "--shard", "0/2").ok().mirrorResults()
	second := r.withRTK("mirror", "--images", "-", r.dst.Host, "--json", "--shard", "1/2").ok().mirrorResults()

	same(t, "a layout", mirroredNames(r.path("out/team/app3")), []string{"1"})
	if len(first) == 0 || len(second) == 0 || len(first)+len(second) != 6 {
		t.Errorf("the shards did %d and %d", len(first), len(second))
	}
	r.withRTK("mirror", "--images", "-", r.dst.Host, "--check").ok().counts("0 0 6 0 0")
}

func TestMirrorImagesCopiesTheTwinsBesideThem(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1", "2")
	twin := r.add(r.src.Ref("app:1"), "--env", "A=b").digest()

	r.listed("SRC/app:1\nSRC/app:2", "--copy-twins").ok().counts("2 0 0 0 0")

	same(t, "the copy", r.dst.Get("agents/app:1"+twinSuffix).Digest.String(), twin)
}

func TestMirrorConfigHasAKeyForEachMode(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1")
	r.write("images.txt", []byte(r.src.Ref("app:1")))
	const config = `
repositories:
  - {images: DIR/images.txt, destination: DST, same-tag: true, verify: true, check: false}
  - {source: SRC/app, destination: DST/app, rtk-version: 0.1.0, format: oci}
  - {source: SRC/app, destination: DST/app, rtk-version: v0.2.0}
  - {source: SRC/app, destination: DST/checked, check: true}
`
	r.configured(config, "--check").exits(3).counts("4 0 0 0 0")
	r.wantNone(r.dst.Requests(), kit.Writes)

	r.configured(config).exits(3, "verified", "1 out of date").row("missing", "checked")

	r.wantTags("1", "1-rtk0.1.0", "1-rtk0.2.0")
	same(t, "what was only checked", len(r.dst.Tags("checked")), 0)
	r.configured(oneEntry+"    rtk-version: a b").exits(2, "line 4: rtk-version:")
	r.configured(oneEntry+"    images: DIR/images.txt").exits(2, "line 4: images: an entry has a source or a list")
	r.configured("repositories:\n- destination: DST\n  images: '-'").exits(2, "standard input")
}
