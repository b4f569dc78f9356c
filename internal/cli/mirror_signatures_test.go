package cli

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/container/store"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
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
	var attachments []store.Attachment
	for tag, content := range map[string]kit.Content{"sha256-" + subject.Digest.Hex + ".sig": tagged, "": referrer} {
		source := &store.Overlay{}
		for digest, data := range content.Blobs {
			source.AddBytes(digest, data)
		}
		image := store.Image{Descriptor: content.Descriptor, Source: source}
		attachments = append(attachments, store.Attachment{Image: image, Subject: subject.Digest, Tag: tag})
	}
	w := openStore(t, repository)
	kit.Must(w.Attach(t.Context(), attachments))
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
	for _, a := range kit.Must(store.Attachments(t.Context(), openStore(t, repository), image, nil)) {
		digests = append(digests, a.Descriptor.Digest.Hex)
	}
	slices.Sort(digests)
	return digests
}

func TestMirrorCarriesSignaturesAcrossAnAirGap(t *testing.T) {
	t.Parallel()
	for _, hasAPI := range []bool{true, false} {
		r := newMirrorRig(t, "1")
		r.src.Referrers, r.dst.Referrers = hasAPI, !hasAPI
		r.add(r.src.Ref("app:1")).ok()
		base, twin := markedImage("1"), r.src.Get("app:1"+twinSuffix)
		ofBase, ofTwin := signStandIn(t, r.src.Ref("app"), base), signStandIn(t, r.src.Ref("app"), twin)
		layout := "oci:" + r.path("layout")
		carry := func(from, to string, more ...string) outcome {
			return r.withRTK("mirror", append(more, from, to, "--copy-twins")...)
		}

		carry(r.src.Ref("app"), layout, "--copy-signatures", "--copy-base").ok().counts("6 0 0 0 0")
		carry(layout, r.dst.Ref("app")).ok()
		same(t, "unasked", len(signaturesOf(t, r.dst.Ref("app"), twin)), 0)
		carry(layout, r.dst.Ref("app"), "--copy-signatures", "--check").exits(3).counts("2 0 1 0 0")
		carry(layout, r.dst.Ref("app"), "--copy-signatures").ok().counts("2 0 1 0 0")

		same(t, "the twin's", signaturesOf(t, r.dst.Ref("app"), twin), ofTwin)
		same(t, "the base's, which was not copied", len(signaturesOf(t, r.dst.Ref("app"), base)), 0)
		r.anew()
		carry(layout, r.dst.Ref("app"), "--copy-signatures").ok().counts("0 0 3 0 0")
		r.wantNone(r.dst.Requests(), kit.Writes)

		r.listed("SRC/app:1", "--copy-base", "--copy-signatures").ok().counts("4 0 0 0 0")
		same(t, "the base's, by a list", signaturesOf(t, r.dst.Ref("agents/app"), base), ofBase)
		same(t, "of a twin that was made anew", len(signaturesOf(t, r.dst.Ref("agents/app"), twin)), 0)
	}
	newMirrorRig(t).mirror("--copy-signatures").exits(2, "--copy-twins or --copy-base")
}

func TestMirrorSaysWhenASignatureIsNotCopied(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1")
	signStandIn(t, r.src.Ref("app"), markedImage("1"))
	refuseMatching(r.dst, `PUT .*\.sig`, http.StatusForbidden)

	r.mirror("--copy-base", "--copy-signatures").exits(1, ".sig").counts("3 0 0 0 1")
}

func TestMirrorPrunesATwinsOwnAttachments(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"referrers", "fallback tag", "layout"} {
		t.Run(kind, func(t *testing.T) {
			r := newMirrorRig(t, "live", "gone")
			r.src.Put("app:index", kit.Index(nil, markedImage("entry"), kit.Image{Platform: "linux/s390x"}.Build()))
			r.dst.Referrers = kind == "referrers"
			flags := []string{"--unsupported", "keep", "--copy-base"}
			r.mirror(flags...).ok()
			dst := r.dst.Ref("app")
			if kind == "layout" {
				dst = "oci:" + r.path("layout")
			}
			mirror := func(more ...string) outcome {
				return r.withRTK("mirror", slices.Concat(flags, more, []string{r.src.Ref("app"), dst})...)
			}
			mirror().ok()
			entries := r.dst.Get("app:index" + twinSuffix).Children()
			goes := []kit.Content{r.dst.Get("app:gone" + twinSuffix), entries[0]}
			// The base's copy has the kept entry too.
			stays := []kit.Content{r.dst.Get("app:live" + twinSuffix), markedImage("gone"), entries[1]}
			for _, subject := range slices.Concat(goes, stays) {
				signStandIn(t, dst, subject)
			}
			r.src.Untag("app:gone")
			r.src.Untag("app:index")

			mirror("--prune", "--dry-run").ok().counts("0 0 2 0 0 6")
			mirror("--prune").ok().counts("0 0 2 0 0 6")

			for _, subject := range goes {
				same(t, "signatures of what went", len(signaturesOf(t, dst, subject)), 0)
			}
			for _, subject := range stays {
				same(t, "signatures of what stays", len(signaturesOf(t, dst, subject)), 2)
			}
		})
	}
}

func TestMirrorKeepsTheSignaturesOfATwinThatStays(t *testing.T) {
	t.Parallel()
	r := newPruneRig(t, "live")
	twin := r.dst.Get("app:gone" + twinSuffix)
	signatures := signStandIn(t, r.dst.Ref("app"), twin)
	refuseMatching(r.dst, "DELETE .*"+twin.Digest.Hex, http.StatusForbidden)

	r.mirror("--prune").exits(1)

	same(t, "signatures", signaturesOf(t, r.dst.Ref("app"), twin), signatures)
}

func TestAddNotesASignedBase(t *testing.T) {
	t.Parallel()
	const notice = "its signature does not cover the twin"
	r := newMirrorRig(t, "signed", "plain")
	layout := "oci:" + r.path("layout")
	kit.WriteLayout(r.path("layout"), markedImage("signed").Named("signed"), markedImage("plain").Named("plain"))
	signStandIn(t, layout, markedImage("signed"))
	signStandIn(t, r.src.Ref("app"), markedImage("signed"))

	r.add(layout + ":signed").ok(notice)
	if out := r.add(layout + ":plain").ok(); strings.Contains(out.stderr, notice) {
		t.Errorf("a base with no signature draws the notice:\n%s", out.stderr)
	}
	r.anew()
	r.add(r.src.Ref("app:signed")).ok()
	r.wantNone(r.src.Requests(), "referrers|sha256-")
}
