package store_test

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/container/store"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func ExampleParseRef() {
	for _, s := range []string{"debian:12", "localhost/app", "oci:images:1.0", "docker-archive:app.tar:localhost/app:1.0"} {
		ref, err := store.ParseRef(s)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s %q %q\n", ref.Kind, ref.Location, ref.Name)
	}
	// Output:
	// docker "docker.io/library/debian" "12"
	// docker "localhost/app" ""
	// oci "images" "1.0"
	// docker-archive "app.tar" "localhost/app:1.0"
}

func FuzzParseRef(f *testing.F) {
	digest := "@" + kit.Digest(nil).String()
	for _, s := range []string{"a", "docker://[::1]:5000/a/b:c" + digest, "oci:a@b:c" + digest, "docker-archive:-:a/b:c", "./a:b", "-"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		ref, err := store.ParseRef(s)
		if err != nil {
			return
		}
		text := ref.String()
		if ref.Kind == store.Registry {
			text = "docker://" + text
			if strings.Contains(ref.Location, "/../") || strings.ContainsAny(ref.Location, "?#@ ") {
				t.Errorf("%q gives a repository that would change a URL: %q", s, ref.Location)
			}
		}
		if again, err := store.ParseRef(text); err != nil || again != ref {
			t.Errorf("%q is %#v, which reads back as %#v, %v", s, ref, again, err)
		}
	})
}

// Whatever can be read from an archive can be written, and read again the same.
func FuzzArchive(f *testing.F) {
	image := kit.Image{Layers: [][]kit.File{}}.Build()
	modern := kit.Tar(kit.LayoutFiles(kit.Index(nil, image).Named("a/b:c"))...)
	legacy := kit.Tar(
		kit.Text("manifest.json", `[{"Config":"c","RepoTags":["a:1"],"Layers":["l"]},{"Config":"c","Layers":["e"]}]`),
		kit.Text("c", `{"rootfs":{"diff_ids":["`+kit.Digest(nil).String()+`"]}}`), kit.Text("e", ""), kit.Symlink("l", "e"))
	f.Add(modern)
	f.Add(legacy)
	f.Fuzz(func(t *testing.T, data []byte) {
		ctx, stdio := t.Context(), store.Ref{Location: store.Stdio}
		open := func(in []byte, out io.Writer) (*store.Client, store.Store, error) {
			client := kit.Must(store.NewClient(store.Options{Stdin: bytes.NewReader(in), Stdout: out}))
			s, err := client.Source(ctx, stdio)
			return client, s, err
		}
		refused := func(err error) bool {
			if err != nil && (bytes.Equal(data, modern) || bytes.Equal(data, legacy)) {
				t.Fatalf("a good archive is refused: %v", err)
			}
			return err != nil
		}
		var written bytes.Buffer
		client, src, err := open(data, &written)
		if refused(err) {
			return
		}
		defer src.Close()
		for _, name := range kit.Must(src.Names(ctx)) {
			written.Reset()
			dst := store.NewWriter(kit.Must(client.Destination(ctx, stdio, store.OCIArchive)))
			image, err := src.Resolve(ctx, name)
			if refused(err) || refused(dst.Write(ctx, image, "copy")) || refused(dst.Commit(ctx)) {
				continue
			}
			_, again, err := open(written.Bytes(), io.Discard)
			if err != nil {
				t.Fatal(err)
			}
			if copied, err := again.Resolve(ctx, "copy"); err != nil || copied.Descriptor.Digest != image.Descriptor.Digest {
				t.Errorf("%s came back as %v, %v", name, copied.Descriptor, err)
			}
			again.Close()
		}
	})
}
