package registry

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/transport"
)

// attachment is an empty index that refers to subject.
func attachment(subject v1.Descriptor, artifactType string, serial int) (v1.Descriptor, []byte) {
	annotations := map[string]string{"serial": fmt.Sprint(serial)}
	raw := kit.JSON(kit.Object{
		"schemaVersion": 2, "mediaType": types.OCIImageIndex, "artifactType": artifactType,
		"manifests": []any{}, "subject": subject, "annotations": annotations,
	})
	return v1.Descriptor{
		MediaType: types.OCIImageIndex, Digest: kit.Digest(raw), Size: int64(len(raw)),
		ArtifactType: artifactType, Annotations: annotations,
	}, raw
}

func TestReferrers(t *testing.T) {
	const signature, sbom = "application/vnd.example.signature+json", "application/spdx+json"
	for name, reg := range map[string]*kit.Registry{
		"the API":            {Referrers: true},
		"the API, in pages":  {Referrers: true, PageSize: 2},
		"the filter ignored": {Referrers: true, PageSize: 2, Habits: kit.Habits{IgnoresFilter: true}},
		"the fallback tag":   {},
	} {
		t.Run(name, func(t *testing.T) {
			image := kit.Image{}.Build()
			reg.Put("app:1", image)
			repo := new(network).open(t, reg, true, transport.Options{})
			count := func(artifactType string) int {
				return len(kit.Must(repo.Referrers(t.Context(), image.Digest, artifactType)))
			}
			if n := count(""); n != 0 {
				t.Fatalf("%d referrers of a new image", n)
			}

			var writers sync.WaitGroup
			for i, kind := range slices.Repeat([]string{signature, sbom, signature, signature, sbom}, 2) {
				writers.Go(func() {
					entry, raw := attachment(image.Descriptor, kind, i%5)
					if err := repo.PutReferrers(t.Context(), image.Digest, Referrer{Entry: entry, Manifest: raw}); err != nil {
						t.Error(err)
					}
				})
			}
			writers.Wait()
			if got := []int{count(""), count(signature), count(sbom), count("other")}; !slices.Equal(got, []int{5, 3, 2, 0}) {
				t.Errorf("all, signatures, SBOMs and others: %v", got)
			}
			if tagged := slices.Contains(reg.Tags("app"), "sha256-"+image.Digest.Hex); tagged == reg.Referrers {
				t.Errorf("a fallback tag: %v", tagged)
			}
		})
	}
}

// olareg reads a subject's list, adds to it and stores it again without a lock, so
// it loses one of two referrers that arrive together.
func TestReferrersOfASubjectAreUploadedOneAtATime(t *testing.T) {
	image, reg := kit.Image{}.Build(), &kit.Registry{Referrers: true}
	var uploading atomic.Int32
	repo := new(network).open(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodPut {
			if uploading.Add(1) > 1 {
				t.Error("two referrers arrived together")
			}
			time.Sleep(5 * time.Millisecond) // lets another upload arrive, if one is on its way
			uploading.Add(-1)
		}
		reg.ServeHTTP(w, req)
	}), true, transport.Options{})

	var writers sync.WaitGroup
	for writer := range 2 {
		batch := make([]Referrer, 3)
		for i := range batch {
			batch[i].Entry, batch[i].Manifest = attachment(image.Descriptor, "a/b", writer*len(batch)+i)
		}
		writers.Go(func() {
			if err := repo.PutReferrers(t.Context(), image.Digest, batch...); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if found := kit.Must(repo.Referrers(t.Context(), image.Digest, "")); len(found) != 6 {
		t.Errorf("%d referrers are listed, want 6", len(found))
	}
}

func TestReferrersAreNeverLostInSilence(t *testing.T) {
	image, reg := kit.Image{}.Build(), &kit.Registry{Referrers: true, PageSize: 1}
	repo := new(network).open(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Query().Has("last") {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		reg.ServeHTTP(w, req)
	}), true, transport.Options{})
	put := func(serial int) error {
		entry, raw := attachment(image.Descriptor, "a/b", serial)
		return repo.PutReferrers(t.Context(), image.Digest, Referrer{Entry: entry, Manifest: raw})
	}
	if put(1) != nil || put(2) != nil {
		t.Fatal("cannot attach")
	}
	if found, err := repo.Referrers(t.Context(), image.Digest, ""); err == nil {
		t.Errorf("with a page missing: %v", found)
	}

	reg.Change(func() { reg.Referrers = false })
	tag := "app:" + ReferrersTag(image.Digest)
	stranger := kit.Image{Docker: true}.Build()
	reg.Put(tag, stranger)
	if found, err := repo.Referrers(t.Context(), image.Digest, ""); err != nil || len(found) > 0 {
		t.Errorf("an image under the fallback tag lists %v: %v", found, err)
	}
	if err := put(3); err == nil || !strings.Contains(err.Error(), "no index") || reg.Get(tag).Digest != stranger.Digest {
		t.Errorf("an image under the fallback tag: %v", err)
	}
}
