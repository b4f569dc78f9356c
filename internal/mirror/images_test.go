package mirror_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// listed mirrors a list, in which SRC stands for the source's host, under DST/agents.
func listed(r *clitest.MirrorRig, list string, args ...string) clitest.Outcome {
	file := r.Write("images.txt", []byte(strings.ReplaceAll(list, "SRC", r.Src.Host)))
	return r.WithRTK("mirror", append([]string{"--images", file, r.Dst.Ref("agents")}, args...)...)
}

func TestMirrorImagesMapsOldToNew(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "latest", "unlisted")
	other := clitest.ServeBase(t, clitest.MarkedImage("other"))
	other.Put("team/db:2", clitest.MarkedImage("db"))
	r.Src.Put("pinned:1", clitest.MarkedImage("then"))
	r.Src.Put("pinned:1", clitest.MarkedImage("now"))
	then := clitest.MarkedImage("then").Digest
	list := fmt.Sprintf("\ufeff# the fleet\r\n\r\n SRC/app:1  # twice\r\ndocker://SRC/app:1\r\nSRC/app\r\n%s\r\nSRC/pinned:1@%s\r\nSRC/pinned@%[2]s",
		other.Ref("team/db:2"), then)

	results := listed(r, list, "--json").OK().MirrorResults()

	got := map[string]string{}
	for _, result := range results {
		got[result.Source] = strings.TrimSuffix(strings.TrimPrefix(result.Reference, r.Dst.Ref("agents/")), clitest.TwinSuffix)
		clitest.Same(t, "the digest for "+result.Source, result.Digest, r.Add(result.Source, r.Dst.Ref("added:1")).Digest())
	}
	clitest.Same(t, "the map", got, map[string]string{
		r.Src.Ref("app:1"): "app:1", r.Src.Ref("app:latest"): "app:latest", other.Ref("team/db:2"): "team/db:2",
		r.Src.Ref("pinned:1@" + then.String()): "pinned:1", r.Src.Ref("pinned@" + then.String()): "pinned:digest-" + then.Hex,
	})
	r.WantNone(r.Src.Requests(), "tags/list")
	listed(r, list).OK().Counts("0 0 5 0 0")
	listed(r, list+"\nSRC/app:missing\nSRC/nowhere:1").Exits(1, "app:missing").Counts("0 0 5 0 2")
}

func TestMirrorImagesRefusesABadListBeforeAnyWork(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	for list, want := range map[string]string{
		"# nothing\n":                                      "images.txt: line 1: the list names no image",
		"SRC/app:1\n" + r.Dst.Ref("app:1"):                 "line 2: " + r.Dst.Ref("app:1") + " and " + r.Src.Ref("app:1") + ", of line 1, would both go",
		"SRC/app:1\nSRC/App:1":                             "line 2: invalid image name",
		"SRC/app:1\n\nSRC/app:2 SRC/app:3":                 "line 3: ",
		"SRC/app:1 a b":                                    "line 1: the line has 3 words",
		"SRC/app:1 ../up":                                  "is not a repository's name",
		"SRC/app 3.12":                                     "looks like a tag",
		"SRC/app:1 flat\nSRC/other:1 flat":                 "would both go",
		strings.Repeat("x", 2000):                          "line 1: the line is longer than the limit of 1024 bytes",
		"SRC/" + strings.Repeat("X", 900):                  `XXX...": want`,
		"SRC/app:1\noci:layout:1":                          "line 2: a list names images in registries",
		"SRC/app:1\nSRC/app:1@" + kit.Digest(nil).String(): "would both go",
	} {
		listed(r, list).Exits(2, want)
	}
	listed(r, "SRC/app:1", "--prune").Exits(2, "cannot prune")
	listed(r, "SRC/app:1", "extra").Exits(2, "too many")
	r.WithRTK("mirror", "--images", r.Path("images.txt"), r.Dst.Ref("agents:1")).Exits(2, "not a prefix")
	r.WithRTK("mirror", "--images", r.Path("none.txt"), r.Dst.Host).Exits(2, "no such file")
	r.WithRTK("mirror", "--images", "-", r.Dst.Host, "--dst-username", "a", "--dst-password-stdin").Exits(2, "standard input")
	r.WantNone(slices.Concat(r.Src.Requests(), r.Dst.Requests()), ".")
}

func TestMirrorImagesRenamesARepository(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t)
	r.Src.Put("team/app:1", clitest.MarkedImage("1"))
	r.Src.Put("team/app:2", clitest.MarkedImage("2"))

	listed(r, "SRC/team/app:1\tteam-app # flat\nSRC/team/app:2\nSRC/team/app:1 second").OK().Counts("3 0 0 0 0")

	for repository, tag := range map[string]string{"team-app": "1", "team/app": "2", "second": "1"} {
		clitest.Same(t, repository, r.Dst.Tags("agents/"+repository), []string{tag + clitest.TwinSuffix})
	}
}

func TestMirrorImagesGainsTheParentOfALayout(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t)
	for i, repository := range []string{"g/p/img", "g/p", "g", "g/p/img/deeper"} {
		r.Src.Put(repository+":1", clitest.MarkedImage(repository))
		r.Stdin = fmt.Appendln(r.Stdin, r.Src.Ref(repository+":1"))

		r.WithRTK("mirror", "--images", "-", "oci:"+r.Path("out")).OK().Counts(fmt.Sprintf("1 0 %d 0 0", i))
	}
	r.WithRTK("mirror", "--images", "-", "oci:"+r.Path("at-once")).OK().Counts("4 0 0 0 0")
}

func TestMirrorRefusesAnEndlessFile(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t)
	r.Stdin = make([]byte, 16<<20+1)

	r.WithRTK("mirror", "--config", "/dev/zero").Exits(2, "limit of 4 MiB")
	r.WithRTK("mirror", "--images", "/dev/zero", r.Dst.Host).Exits(2, "limit of 16 MiB")
	r.WithRTK("mirror", "--images", "-", r.Dst.Host).Exits(2, "limit of 16 MiB")
}

func TestMirrorImagesFromAPipeIntoLayoutsAndInShards(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t)
	for i := range 6 {
		r.Src.Put(fmt.Sprintf("team/app%d:1", i), clitest.MarkedImage(fmt.Sprint(i)))
		r.Stdin = fmt.Appendf(r.Stdin, "%s/team/app%d:1\n", r.Src.Host, i)
	}

	r.WithRTK("mirror", "--images", "-", "oci:"+r.Path("out")+"/", "--same-tag").OK().Counts("6 0 0 0 0")
	first := r.WithRTK("mirror", "--images", "-", r.Dst.Host, "--json", "--shard", "0/2").OK().MirrorResults()
	second := r.WithRTK("mirror", "--images", "-", r.Dst.Host, "--json", "--shard", "1/2").OK().MirrorResults()

	clitest.Same(t, "a layout", mirroredNames(r.Path("out/team/app3")), []string{"1"})
	if len(first) == 0 || len(second) == 0 || len(first)+len(second) != 6 {
		t.Errorf("the shards did %d and %d", len(first), len(second))
	}
	r.WithRTK("mirror", "--images", "-", r.Dst.Host, "--check").OK().Counts("0 0 6 0 0")
}

func TestMirrorImagesCopiesTheTwinsBesideThem(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "2")
	twin := r.Add(r.Src.Ref("app:1"), "--env", "A=b").Digest()

	listed(r, "SRC/app:1\nSRC/app:2", "--copy-twins").OK().Counts("2 0 0 0 0")

	clitest.Same(t, "the copy", r.Dst.Get("agents/app:1"+clitest.TwinSuffix).Digest.String(), twin)
}

func TestMirrorConfigHasAKeyForEachMode(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	r.Write("images.txt", []byte(r.Src.Ref("app:1")))
	const config = `
repositories:
  - {images: DIR/images.txt, destination: DST, same-tag: true, verify: true, check: false}
  - {source: SRC/app, destination: DST/app, rtk-version: 0.1.0, format: oci}
  - {source: SRC/app, destination: DST/app, rtk-version: v0.2.0}
  - {source: SRC/app, destination: DST/checked, check: true}
`
	configured(r, config, "--check").Exits(3).Counts("4 0 0 0 0")
	r.WantNone(r.Dst.Requests(), kit.Writes)

	configured(r, config).Exits(3, "verified", "1 out of date").Row("missing", "checked")

	r.WantTags("1", "1-rtk0.1.0", "1-rtk0.2.0")
	clitest.Same(t, "what was only checked", len(r.Dst.Tags("checked")), 0)
	configured(r, oneEntry+"    rtk-version: a b").Exits(2, "line 4: rtk-version:")
	configured(r, oneEntry+"    images: DIR/images.txt").Exits(2, "line 4: images: an entry has a source or a list")
	configured(r, "repositories:\n- destination: DST\n  images: '-'").Exits(2, "standard input")
}
