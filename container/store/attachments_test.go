package store_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/attachments"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func referring(subject kit.Content, body string) kit.Content {
	return kit.Image{
		Layers: [][]kit.File{{kit.Text("body", body)}}, LayerType: "application/vnd.example.note",
		Manifest: kit.Object{"subject": subject.Descriptor, "artifactType": "application/vnd.example", "annotations": kit.Object{"body": body}},
	}.Build()
}

// signatures is what cosign keeps under a tag: a layer for each signer.
func signatures(signers ...string) kit.Content {
	var layers [][]kit.File
	for _, signer := range signers {
		layers = append(layers, []kit.File{kit.Text("by", signer)})
	}
	return kit.Image{Layers: layers, LayerType: "application/vnd.dev.cosign.simplesigning.v1+json"}.Build()
}

func cosignTag(subject kit.Content, suffix string) string {
	return "sha256-" + subject.Digest.Hex + suffix
}

func attachment(subject, c kit.Content, suffix string) attachments.Attachment {
	a := attachments.Attachment{Image: imageOf(c), Subject: subject.Digest}
	if suffix != "" {
		a.Tag = cosignTag(subject, suffix)
	}
	return a
}

func summary(list []attachments.Attachment) (lines []string) {
	for _, a := range list {
		lines = append(lines, fmt.Sprint(a.Subject, a.Descriptor.Digest, a.Tag))
	}
	slices.Sort(lines)
	return lines
}

func (p place) attach(list ...attachments.Attachment) (written []attachments.Attachment) {
	p.Helper()
	w := p.open()
	written, err := attachments.Copy(p.Context(), w, list)
	p.ok(errors.Join(err, w.Commit(p.Context())))
	return written
}

func (p place) attachedTo(c kit.Content) []attachments.Attachment {
	p.Helper()
	found, err := attachments.Find(p.Context(), p.open(), imageOf(c), nil)
	p.ok(err)
	return found
}

func (p place) same(what string, got, want []attachments.Attachment) {
	p.Helper()
	if !slices.Equal(summary(got), summary(want)) {
		p.Fatalf("%s: got %q, want %q", what, summary(got), summary(want))
	}
}

// signedIndex has attachments of every kind, on an index, an entry, and one another.
func signedIndex(marker string) (kit.Content, []attachments.Attachment) {
	child := marked(marker)
	index := kit.Index(nil, child)
	sbom := referring(index, "sbom")
	return index, []attachments.Attachment{
		attachment(index, sbom, ""), attachment(index, referring(index, "signature"), ""),
		attachment(sbom, referring(sbom, "its signature"), ""), attachment(child, referring(child, "provenance"), ""),
		attachment(index, signatures(marker), ".sig"), attachment(child, signatures(marker, "child"), ".att"),
	}
}

func TestAttachmentsTravelBetweenAnyTwoStores(t *testing.T) {
	index, all := signedIndex("a")
	everywhere(t, func(from place) {
		from.publish(from.open(), index, "1")
		from.same("written", from.attach(all...), all)
		for _, at := range places {
			to := at(from.T)
			to.publish(to.open(), index, "1")
			found := from.attachedTo(index)
			to.same("missing", kit.Must(attachments.Missing(to.Context(), to.open(), found)), all)
			to.attach(found...)
			to.same("arrived", to.attachedTo(index), all)
			to.same("written again", to.attach(found...), nil)

			listed := kit.Must(to.open().Referrers(to.Context(), index.Children()[0].Digest, ""))
			if len(listed) != 1 || listed[0].ArtifactType != "application/vnd.example" || listed[0].Annotations["body"] != "provenance" {
				to.Errorf("%s lists %v", to.ref, listed)
			}
			if to.ref.Kind != store.Registry {
				selected := kit.Must(kit.Must(store.NewClient(store.Options{})).Select(to.Context(), to.ref))
				if selected.Close(); len(selected.Images) != 1 {
					to.Errorf("%s has %d images, want 1", to.ref, len(selected.Images))
				}
			}
		}
	})
}

func TestAttachKeepsTheDestinationsOwnSignatures(t *testing.T) {
	everywhere(t, func(p place) {
		image := marked("a")
		signers := func() int {
			tagged := kit.Must(p.open().Resolve(p.Context(), cosignTag(image, ".sig")))
			m := kit.Decode[v1.Manifest](kit.Must(tagged.Source.Manifest(p.Context(), tagged.Descriptor)))
			for _, blob := range append(m.Layers, m.Config) {
				r := kit.Must(tagged.Source.Blob(p.Context(), blob))
				kit.Must(io.ReadAll(r))
				r.Close()
			}
			return len(m.Layers)
		}
		p.publish(p.open(), image, "1")
		for _, step := range []struct {
			source           []string
			written, signers int
		}{{[]string{"a"}, 1, 1}, {[]string{"a", "b"}, 1, 2}, {[]string{"a"}, 0, 2}, {[]string{"c"}, 1, 3}, {[]string{"c"}, 0, 3}} {
			written := p.attach(attachment(image, signatures(step.source...), ".sig"))
			if len(written) != step.written || signers() != step.signers {
				p.Fatalf("%v: %d written, and %d signers", step, len(written), signers())
			}
		}

		for _, content := range []string{"first", "second"} {
			sbom := attachment(image, signatures(content), ".sbom")
			p.attach(sbom)
			if got := kit.Must(p.open().Resolve(p.Context(), sbom.Tag)); got.ID() != sbom.ID() {
				p.Errorf("the %s SBOM was not copied as it is", content)
			}
		}
	})
}

func TestDeleteTakesOnlyTheSubjectsOwn(t *testing.T) {
	everywhere(t, func(p place) {
		gone, ofGone := signedIndex("gone")
		stays, ofStays := signedIndex("stays")
		ofStays = append(ofStays, attachment(stays, signatures("same"), ".sbom"))
		p.publish(p.open(), gone, "gone")
		p.publish(p.open(), stays, "stays")
		twice := attachment(gone, signatures("same"), ".sbom")
		p.attach(slices.Concat(ofGone, ofStays, []attachments.Attachment{twice})...)

		w := p.open()
		removed, err := attachments.Delete(p.Context(), w, gone.Digest, gone.Children()[0].Digest)
		p.ok(errors.Join(err, w.Commit(p.Context())))

		var left []attachments.Attachment
		if p.ref.Kind == store.Registry {
			left = append(left, twice)
		} else {
			ofGone = append(ofGone, twice)
		}
		p.same("removed", removed, ofGone)
		p.same("left", p.attachedTo(gone), left)
		p.same("the other image's", p.attachedTo(stays), ofStays)
	})
}

func TestAFallbackTagIsNotBelieved(t *testing.T) {
	everywhere(t, func(p place) {
		image, stranger := marked("a"), marked("stranger")
		p.publish(p.open(), image, "1")
		p.publish(p.open(), kit.Index(nil, stranger), cosignTag(image, ""))

		p.same("copied", places["layout"](p.T).attach(p.attachedTo(image)...), nil)
		p.same("removed", kit.Must(attachments.Delete(p.Context(), p.open(), image.Digest)), nil)
	})
}

func TestASharedLayerIsSentOnce(t *testing.T) {
	t.Parallel()
	server, client := kit.Serve(t, &kit.Registry{}), kit.Must(store.NewClient(store.Options{}))
	var g errgroup.Group
	for i := range 10 {
		name := fmt.Sprint("app", i)
		w := inRegistry(t, server, name).openWith(client)
		g.Go(func() error { return w.Write(t.Context(), imageOf(marked(name)), "1") })
	}
	if err := g.Wait(); err != nil {
		t.Fatal(err)
	}
	shared := marked("").Manifest().Layers[0].Digest.Hex
	if uploads := kit.Matching(server.Requests(), "^PUT .*"+shared); len(uploads) != 1 {
		t.Errorf("uploads: %q", uploads)
	}

	// The repository that it went to may be gone by the time of the next.
	for i := range 10 {
		server.Empty(fmt.Sprint("app", i))
	}
	for _, name := range []string{"late", "app0"} {
		p := inRegistry(t, server, name)
		w := p.openWith(client)
		p.publish(w, marked("app0"), "1")
		p.holds(w, holding{"1": marked("app0")})
	}
}
