package mirror_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/attachments"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// signStandIn attaches stand-ins for both of cosign's forms to subject: a .sig
// tag, and a referrer. It returns their digests.
func signStandIn(t testing.TB, repository string, subject kit.Content) []string {
	const payload = "application/vnd.dev.cosign.simplesigning.v1+json"
	layers := [][]kit.File{{kit.Text("of", subject.Digest.Hex)}}
	tagged := kit.Image{Layers: layers, LayerType: payload}.Build()
	referrer := kit.Image{Layers: layers, LayerType: payload, Manifest: kit.Object{
		"subject": subject.Descriptor, "artifactType": "application/vnd.dev.sigstore.bundle.v0.3+json",
	}}.Build()
	var attached []attachments.Attachment
	for tag, content := range map[string]kit.Content{"sha256-" + subject.Digest.Hex + ".sig": tagged, "": referrer} {
		source := &store.Overlay{}
		for digest, data := range content.Blobs {
			source.AddBytes(digest, data)
		}
		image := store.Image{Descriptor: content.Descriptor, Source: source}
		attached = append(attached, attachments.Attachment{Image: image, Subject: subject.Digest, Tag: tag})
	}
	w := openStore(t, repository)
	kit.Must(attachments.Copy(t.Context(), w, attached))
	kit.Must(0, w.Commit(t.Context()))
	return slices.Sorted(slices.Values([]string{tagged.Digest.Hex, referrer.Digest.Hex}))
}

func openStore(t testing.TB, repository string) *store.Writer {
	client := kit.Must(store.NewClient(store.Options{}))
	return store.NewWriter(kit.Must(client.Destination(t.Context(), kit.Must(store.ParseRef(repository)), store.Layout)))
}

// signaturesOf returns the digests of what is attached to an image, not to an index.
func signaturesOf(t testing.TB, repository string, subject kit.Content) (digests []string) {
	image := store.Image{Descriptor: subject.Descriptor}
	for _, a := range kit.Must(attachments.Find(t.Context(), openStore(t, repository), image, nil)) {
		digests = append(digests, a.Descriptor.Digest.Hex)
	}
	slices.Sort(digests)
	return digests
}

func TestMirrorCarriesSignaturesAcrossAnAirGap(t *testing.T) {
	t.Parallel()
	for _, hasAPI := range []bool{true, false} {
		r := clitest.NewMirrorRig(t, "1")
		r.Src.Referrers, r.Dst.Referrers = hasAPI, !hasAPI
		r.Add(r.Src.Ref("app:1")).OK()
		base, twin := clitest.MarkedImage("1"), r.Src.Get("app:1"+clitest.TwinSuffix)
		ofBase, ofTwin := signStandIn(t, r.Src.Ref("app"), base), signStandIn(t, r.Src.Ref("app"), twin)
		layout := "oci:" + r.Path("layout")
		carry := func(from, to string, more ...string) clitest.Outcome {
			return r.WithRTK("mirror", append(more, from, to, "--copy-twins")...)
		}

		carry(r.Src.Ref("app"), layout, "--copy-signatures", "--copy-base").OK().Counts("6 0 0 0 0")
		carry(layout, r.Dst.Ref("app")).OK()
		clitest.Same(t, "unasked", len(signaturesOf(t, r.Dst.Ref("app"), twin)), 0)
		carry(layout, r.Dst.Ref("app"), "--copy-signatures", "--check").Exits(3).Counts("2 0 1 0 0")
		carry(layout, r.Dst.Ref("app"), "--copy-signatures").OK().Counts("2 0 1 0 0")

		clitest.Same(t, "the twin's", signaturesOf(t, r.Dst.Ref("app"), twin), ofTwin)
		clitest.Same(t, "the base's, which was not copied", len(signaturesOf(t, r.Dst.Ref("app"), base)), 0)
		r.Anew()
		carry(layout, r.Dst.Ref("app"), "--copy-signatures").OK().Counts("0 0 3 0 0")
		r.WantNone(r.Dst.Requests(), kit.Writes)

		listed(r, "SRC/app:1", "--copy-base", "--copy-signatures").OK().Counts("4 0 0 0 0")
		clitest.Same(t, "the base's, by a list", signaturesOf(t, r.Dst.Ref("agents/app"), base), ofBase)
		clitest.Same(t, "of a twin that was made anew", len(signaturesOf(t, r.Dst.Ref("agents/app"), twin)), 0)
	}
	clitest.NewMirrorRig(t).Mirror("--copy-signatures").Exits(2, "--copy-twins or --copy-base")
}

func TestMirrorSaysWhenASignatureIsNotCopied(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	signStandIn(t, r.Src.Ref("app"), clitest.MarkedImage("1"))
	clitest.RefuseMatching(r.Dst, `PUT .*\.sig`, http.StatusForbidden)

	r.Mirror("--copy-base", "--copy-signatures").Exits(1, ".sig").Counts("3 0 0 0 1")
}

func TestMirrorPrunesATwinsOwnAttachments(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"referrers", "fallback tag", "layout"} {
		t.Run(kind, func(t *testing.T) {
			r := clitest.NewMirrorRig(t, "live", "gone")
			r.Src.Put("app:index", kit.Index(nil, clitest.MarkedImage("entry"), kit.Image{Platform: "linux/s390x"}.Build()))
			r.Dst.Referrers = kind == "referrers"
			flags := []string{"--unsupported", "keep", "--copy-base"}
			r.Mirror(flags...).OK()
			dst := r.Dst.Ref("app")
			if kind == "layout" {
				dst = "oci:" + r.Path("layout")
			}
			mirror := func(more ...string) clitest.Outcome {
				return r.WithRTK("mirror", slices.Concat(flags, more, []string{r.Src.Ref("app"), dst})...)
			}
			mirror("--prune").OK()
			entries := r.Dst.Get("app:index" + clitest.TwinSuffix).Children()
			goes := []kit.Content{r.Dst.Get("app:gone" + clitest.TwinSuffix), entries[0]}
			// The base's copy has the kept entry too.
			stays := []kit.Content{r.Dst.Get("app:live" + clitest.TwinSuffix), clitest.MarkedImage("gone"), entries[1]}
			for _, subject := range slices.Concat(goes, stays) {
				signStandIn(t, dst, subject)
			}
			r.Src.Untag("app:gone")
			r.Src.Untag("app:index")

			mirror("--prune", "--dry-run").OK().Counts("0 0 2 0 0 6")
			mirror("--prune").OK().Counts("0 0 2 0 0 6")

			for _, subject := range goes {
				clitest.Same(t, "signatures of what went", len(signaturesOf(t, dst, subject)), 0)
			}
			for _, subject := range stays {
				clitest.Same(t, "signatures of what stays", len(signaturesOf(t, dst, subject)), 2)
			}
		})
	}
}

func TestMirrorKeepsTheSignaturesOfATwinThatStays(t *testing.T) {
	t.Parallel()
	r := newPruneRig(t, "live")
	twin := r.Dst.Get("app:gone" + clitest.TwinSuffix)
	signatures := signStandIn(t, r.Dst.Ref("app"), twin)
	clitest.RefuseMatching(r.Dst, "DELETE .*"+twin.Digest.Hex, http.StatusForbidden)

	r.Mirror("--prune").Exits(1)

	clitest.Same(t, "signatures", signaturesOf(t, r.Dst.Ref("app"), twin), signatures)
}

func TestAddNotesASignedBase(t *testing.T) {
	t.Parallel()
	const notice = "its signature does not cover the twin"
	r := clitest.NewMirrorRig(t, "signed", "plain")
	layout := "oci:" + r.Path("layout")
	kit.WriteLayout(r.Path("layout"), clitest.MarkedImage("signed").Named("signed"), clitest.MarkedImage("plain").Named("plain"))
	signStandIn(t, layout, clitest.MarkedImage("signed"))
	signStandIn(t, r.Src.Ref("app"), clitest.MarkedImage("signed"))

	r.Add(layout + ":signed").OK(notice)
	if out := r.Add(layout + ":plain").OK(); strings.Contains(out.Stderr, notice) {
		t.Errorf("a base with no signature draws the notice:\n%s", out.Stderr)
	}
	r.Anew()
	r.Add(r.Src.Ref("app:signed")).OK()
	r.WantNone(r.Src.Requests(), "referrers|sha256-")
}
