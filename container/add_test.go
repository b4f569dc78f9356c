package container_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/verify"
)

func writeFile(t testing.TB, path string, data []byte) string {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// standIn names a stand-in for rtk.
func standIn(t testing.TB) verify.Options {
	data := kit.ELF{}.Bytes()
	file := writeFile(t, filepath.Join(t.TempDir(), "standin"), data)
	return verify.Options{Version: kit.StandInVersion, Files: []string{file}, SHA256: []string{kit.Digest(data).Hex}}
}

func newInjector(t testing.TB, opts container.Options) *container.Injector {
	pool := container.NewPool(container.PoolOptions{Client: kit.Must(store.NewClient(store.Options{}))})
	return kit.Must(pool.Injector(t.Context(), standIn(t), opts, ""))
}

func layoutOf(t testing.TB, images ...kit.Content) string {
	dir := t.TempDir()
	kit.WriteLayout(dir, images...)
	return dir
}

func TestAddThenCheck(t *testing.T) {
	t.Parallel()
	base := kit.Image{}.Build()
	reg := kit.Serve(t, &kit.Registry{})
	reg.Put("app:1", base)
	layout, archive := "oci:"+layoutOf(t, base.Named("1")), filepath.Join(t.TempDir(), "out.tar")
	const tag = ":1-rtk" + kit.StandInVersion

	for _, c := range []struct{ src, dst, want string }{
		{reg.Ref("app:1"), "", reg.Ref("app") + tag},
		{layout + ":1", "", layout + tag},
		{layout + ":1", "oci-archive:" + archive, "oci-archive:" + archive + tag},
	} {
		for _, status := range []container.Status{container.Created, container.Unchanged} {
			results, err := container.Add(t.Context(), c.src, c.dst, container.AddOptions{RTK: standIn(t), NoCache: true})
			if err != nil || len(results) != 1 || results[0].Reference != c.want || results[0].Status != status {
				t.Fatalf("Add(%q, %q) = %+v, %v; want %s %s", c.src, c.dst, results, err, status, c.want)
			}
		}
		rtk := standIn(t)
		rtk.Version = "" // the tag has it
		if reports, err := container.Check(t.Context(), c.want, container.CheckOptions{RTK: rtk, Base: c.src, NoCache: true}); err != nil || !reports[0].OK {
			t.Errorf("Check(%q) = %+v, %v", c.want, reports, err)
		}
		reports, err := container.Check(t.Context(), c.src, container.CheckOptions{RTK: standIn(t), NoCache: true})
		if verdict, ok := errors.AsType[*container.CheckError](err); !ok || !verdict.Failed || reports[0].OK {
			t.Errorf("Check of the base %q = %+v, %v", c.src, reports, err)
		}
	}
}

func TestAddHonoursTheDigestInSource(t *testing.T) {
	t.Parallel()
	pinned, moved := kit.Image{}.Build(), kit.Image{Layers: [][]kit.File{{kit.Text("new", "x")}}}.Build()
	reg := kit.Serve(t, &kit.Registry{})
	reg.Put("app:1", pinned)
	reg.Put("app:1", moved)
	opts := container.AddOptions{RTK: standIn(t), NoCache: true}

	results, err := container.Add(t.Context(), reg.Ref("app:1@"+pinned.Digest.String()), "", opts)
	if err != nil || results[0].Base.ID() != pinned.Digest {
		t.Errorf("from a registry: %+v, %v", results, err)
	}
	_, err = container.Add(t.Context(), "oci:"+layoutOf(t, moved.Named("1"))+":1@"+pinned.Digest.String(), "", opts)
	if err == nil || !strings.Contains(err.Error(), "not "+pinned.Digest.String()) {
		t.Errorf("from a layout whose tag has moved: %v", err)
	}
}

func TestAddHasTheCommandsDefaults(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("SOURCE_DATE_EPOCH", "86400")
	cacheDir := filepath.Join(kit.Must(os.UserCacheDir()), "rtk-inject")
	src := "oci:" + layoutOf(t, kit.Image{}.Build().Named("1")) + ":1"

	dated := kit.Must(container.Add(t.Context(), src, "", container.AddOptions{RTK: standIn(t), NoCache: true}))
	if _, err := os.Stat(cacheDir); err == nil {
		t.Error("NoCache made a cache")
	}
	t.Setenv("SOURCE_DATE_EPOCH", "")
	plain := kit.Must(container.Add(t.Context(), src, "", container.AddOptions{RTK: standIn(t)}))
	if _, err := os.Stat(cacheDir); err != nil {
		t.Error(err)
	}
	if dated[0].Image.ID() == plain[0].Image.ID() {
		t.Error("SOURCE_DATE_EPOCH changed nothing")
	}
}

func TestAddErrorsAreTypedAndNameNoFlag(t *testing.T) {
	t.Parallel()
	one, other := kit.Image{}.Build(), kit.Image{Platform: "linux/s390x"}.Build()
	layout := "oci:" + layoutOf(t, one.Named("1"), other.Named("2"))
	for _, c := range []struct {
		src, dst string
		opts     container.AddOptions
		want     error
	}{
		{"", "", container.AddOptions{}, container.ErrInvalid},
		{layout + ":1", layout + "@" + one.Digest.String(), container.AddOptions{}, container.ErrInvalid},
		{layout + ":1", "", container.AddOptions{Tags: []string{"a:b"}}, container.ErrInvalid},
		{layout, "", container.AddOptions{Tags: []string{"a"}}, store.ErrAmbiguous},
		{layout + ":1", layout + ":2", container.AddOptions{NoClobber: true}, container.ErrExists},
		{layout + ":1", "", container.AddOptions{ExpectDigest: one.Digest}, container.ErrUnexpectedDigest},
		{layout + ":2", "", container.AddOptions{}, container.ErrUnsupported},
		{layout + ":1", "", container.AddOptions{Options: container.Options{RecordBaseName: true}}, container.ErrNoBaseName},
	} {
		c.opts.RTK, c.opts.NoCache = standIn(t), true
		if _, err := container.Add(t.Context(), c.src, c.dst, c.opts); !errors.Is(err, c.want) || strings.Contains(err.Error(), " --") {
			t.Errorf("Add(%q, %q) = %v, want %v and no flag", c.src, c.dst, err, c.want)
		}
	}
}

func TestInjectorSharesAWriter(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), layoutOf(t, kit.Image{}.Build().Named("1"))
	injector := newInjector(t, container.Options{})
	client := kit.Must(store.NewClient(store.Options{}))
	images := kit.Must(client.Source(ctx, store.Ref{Kind: store.Layout, Location: dir}))
	defer images.Close()
	base := func(ctx context.Context) (store.Image, error) { return images.Resolve(ctx, "1") }

	job := container.Job{To: store.NewWriter(images)}
	if err := job.LookUp(ctx, base, "twin"); err != nil {
		t.Fatal(err)
	}
	result := kit.Must(injector.Prepare(ctx, job))
	defer result.Close()
	if err := errors.Join(job.Publish(ctx, result), job.Commit(ctx)); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(result.Status, result.Platforms); got != "created[linux/amd64]" {
		t.Errorf("got %s", got)
	}
	if _, err := container.Check(ctx, "oci:"+dir+":twin", container.CheckOptions{RTK: standIn(t), NoCache: true}); err != nil {
		t.Error(err)
	}
}

// The manual's program builds in a module of another owner, which can import
// nothing internal, and patches an image.
func TestAnotherModule(t *testing.T) {
	t.Parallel()
	_, program, _ := strings.Cut(string(kit.Must(os.ReadFile("../docs/library.md"))), "```go\n")
	program, _, _ = strings.Cut(program, "```")
	if _, body, _ := strings.Cut(program, "func main"); strings.Count(body, "\n") >= 10 {
		t.Errorf("main has grown to ten lines:\n%s", body)
	}
	// The one change: a stand-in in place of the download.
	rtk := standIn(t)
	options := fmt.Sprintf("verify.Options{Version: %q, Files: %#v, SHA256: %#v}", rtk.Version, rtk.Files, rtk.SHA256)
	program = strings.Replace(program, "verify.Options{}", options, 1)

	dir, root := t.TempDir(), kit.Must(filepath.Abs(".."))
	const module = "github.com/rtk-inject/rtk-inject"
	requirements := strings.Replace(string(kit.Must(os.ReadFile("../go.mod"))), module, "example.com/other", 1)
	writeFile(t, filepath.Join(dir, "go.mod"), fmt.Appendf(nil, "%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", requirements, module, root))
	writeFile(t, filepath.Join(dir, "go.sum"), kit.Must(os.ReadFile("../go.sum")))
	writeFile(t, filepath.Join(dir, "main.go"), []byte(program))
	build := exec.CommandContext(t.Context(), "go", "build", "-C", dir, "-o", "other")
	build.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	reg := kit.Serve(t, &kit.Registry{})
	reg.Put("app:1", kit.Image{}.Build())
	run := exec.CommandContext(t.Context(), filepath.Join(dir, "other"), reg.Ref("app:1"))
	run.Env = []string{"HOME=" + t.TempDir()}
	out, err := run.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	const twin = "app:1-rtk" + kit.StandInVersion
	if want := fmt.Sprintln(reg.Ref(twin), reg.Get(twin).Digest); string(out) != want {
		t.Errorf("it printed %q, want %q", out, want)
	}
}

// offlineRTK lets the examples run without a network, on a stand-in for rtk.
func offlineRTK() (rtk verify.Options, cleanUp func()) {
	data, file := kit.ELF{}.Bytes(), kit.Must(os.CreateTemp("", "standin"))
	defer file.Close()
	kit.Must(file.Write(data))
	rtk = verify.Options{Version: kit.StandInVersion, Files: []string{file.Name()}, SHA256: []string{kit.Digest(data).Hex}}
	return rtk, func() { os.Remove(file.Name()) }
}
