//go:build e2e && bench

package bench

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/klauspost/compress/gzip"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// world is two real registries behind metered proxies, and what goes into them.
type world struct {
	*rig.Shell
	meter        meter
	direct       string // the first registry, for setting up
	first, other string // the proxies
	serial       int
	large        map[int]string
	members      func() (debian, copied []byte)
}

func newWorld(b *testing.B) *world {
	w := &world{Shell: rig.NewShell(b), large: map[int]string{}}
	w.UsePodman()
	w.direct = w.Registry()
	w.first, w.other = w.meter.proxy(b, w.direct), w.meter.proxy(b, w.Registry())
	w.members = sync.OnceValues(func() ([]byte, []byte) { return w.gzipDebian(""), w.gzipDebian("copy/") })
	w.PushDebian(w.direct + "/debian:12")
	w.Script(fmt.Sprintf(`mkdir -p root/usr/local/bin && cp %s root/usr/local/bin/rtk
		tar -C root -cf layer.tar usr && gzip --keep layer.tar
		regctl registry set --tls disabled --skip-check %s`, rig.RTK(b), w.first))
	return w
}

// fresh returns a name that no run has used.
func (w *world) fresh(kind string) string {
	w.serial++
	return fmt.Sprint(kind, w.serial)
}

func (w *world) must(err error) {
	if err != nil {
		w.T.Fatal(err)
	}
}

// repository returns a new one that has Debian, and has never seen rtk. With
// more tags, each is another image on the same layer.
func (w *world) repository(tags ...string) string {
	repo := w.fresh("repo")
	base := kit.Must(remote.Image(kit.Must(name.ParseReference(w.direct + "/debian:12"))))
	images := map[name.Reference]remote.Taggable{}
	for _, tag := range tags {
		config := kit.Must(base.ConfigFile()).Config
		config.Labels = map[string]string{"tag": tag}
		images[kit.Must(name.ParseReference(w.direct+"/"+repo+":"+tag))] = kit.Must(mutate.Config(base, config))
	}
	w.must(remote.MultiWrite(images))
	return w.first + "/" + repo
}

// gzipDebian compresses Debian's files under a prefix, as part of a longer tar.
func (w *world) gzipDebian(prefix string) []byte {
	var out bytes.Buffer
	f := kit.Must(os.Open(rig.Tool(w.T, "debian.tar")))
	defer f.Close()
	zw := gzip.NewWriter(&out)
	tr, tw := tar.NewReader(f), tar.NewWriter(zw)
	for h, err := tr.Next(); !errors.Is(err, io.EOF); h, err = tr.Next() {
		h.Name, h.Format = prefix+h.Name, tar.FormatUnknown
		w.must(tw.WriteHeader(h))
		kit.Must(io.Copy(tw, tr))
	}
	w.must(errors.Join(tw.Flush(), zw.Close()))
	return out.Bytes()
}

// largeBase returns an image whose one layer holds Debian over and over, to about
// so many gigabytes before compression.
func (w *world) largeBase(gigabytes int) string {
	if w.large[gigabytes] == "" {
		debian, copied := w.members()
		parts := [][]byte{debian}
		for range 6*gigabytes - 1 {
			parts = append(parts, copied)
		}
		parts = append(parts, kit.Gzip(kit.Tar()))
		layer := kit.Must(tarball.LayerFromOpener(func() (io.ReadCloser, error) {
			var readers []io.Reader
			for _, part := range parts {
				readers = append(readers, bytes.NewReader(part))
			}
			return io.NopCloser(io.MultiReader(readers...)), nil
		}))
		image := kit.Must(mutate.AppendLayers(kit.Must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64", RootFS: v1.RootFS{Type: "layers"}})), layer))
		w.large[gigabytes] = w.fresh("large") + ":1"
		w.must(remote.Write(kit.Must(name.ParseReference(w.direct+"/"+w.large[gigabytes])), image))
	}
	return w.first + "/" + w.large[gigabytes]
}
