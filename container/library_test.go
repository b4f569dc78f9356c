package container_test

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/hook"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/verify"
)

// The names in docs/library.md must keep working. The tests in this file use each of them.

func TestEveryNameInTheManualIsUsedHere(t *testing.T) {
	source := string(kit.Must(os.ReadFile("library_test.go")))
	const owners = `container|store|verify|hook|AddOptions|CheckError|Result|Pool|Client|Selection|Selected|Job|Injector|Hook|Call|Decision`
	names := regexp.MustCompile(`\b(`+owners+`)\.([A-Z]\w*)(?:\.([A-Z]\w*))?`).FindAllStringSubmatch(string(kit.Must(os.ReadFile("../docs/library.md"))), -1)
	if len(names) < 50 {
		t.Fatalf("found only %d names", len(names))
	}
	for _, name := range names {
		member := func(name string) string { return `(\.` + name + `\b|\b` + name + `:)` }
		uses := []string{member(name[2])}
		if isPackage := name[1] == strings.ToLower(name[1]); isPackage {
			uses = []string{name[1] + `\.` + name[2] + `\b`}
		}
		if name[3] != "" {
			uses = append(uses, member(name[3]))
		}
		for _, use := range uses {
			if !regexp.MustCompile(use).MatchString(source) {
				t.Errorf("no test in this file uses %s", name[0])
			}
		}
	}
}

func TestEveryWayInTheManualGivesOneDigest(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), layoutOf(t, kit.Index(nil, kit.Image{}.Build()).Named("1"))
	own := standIn(t)
	rtk := verify.Options{Version: own.Version, Files: own.Files, SHA256: own.SHA256}
	opts := container.AddOptions{RTK: rtk, NoCache: true, Store: store.Options{Keychain: authn.NewMultiKeychain()}}
	opts.Check = func(_ context.Context, twin *container.Result) error { return errors.Join(twin.Notices...) }

	added := kit.Must(container.Add(ctx, "oci:"+dir+":1", "", opts))[0]
	if reports := kit.Must(container.Check(ctx, added.Reference, container.CheckOptions{RTK: rtk, NoCache: true})); !reports[0].OK {
		t.Error(reports)
	}

	client := kit.Must(store.NewClient(store.Options{}))
	var pool *container.Pool = container.NewPool(container.PoolOptions{Client: client})           //nolint:staticcheck // the type is in the manual
	var injector *container.Injector = kit.Must(pool.Injector(ctx, rtk, container.Options{}, "")) //nolint:staticcheck // as above
	images := kit.Must(client.Select(ctx, kit.Must(store.ParseRef("oci:"+dir+":1"))))
	defer images.Close()
	out := kit.Must(client.Destination(ctx, kit.Must(store.ParseRef("oci:"+t.TempDir())), store.Layout))
	defer out.Close()
	job := container.Job{To: store.NewWriter(out)}
	if err := job.LookUp(ctx, images.Images[0].Resolve, "twin"); err != nil {
		t.Fatal(err)
	}
	prepared := kit.Must(injector.Prepare(ctx, job))
	defer prepared.Close()
	if err := errors.Join(job.Publish(ctx, prepared), job.Commit(ctx)); err != nil {
		t.Fatal(err)
	}
	digestOf := func(image store.Image) v1.Hash { return image.Descriptor.Digest }

	base := kit.Must(kit.Must(layout.ImageIndexFromPath(dir)).ImageIndex(digestOf(job.Base)))
	for way, got := range map[string]v1.Hash{
		"a job":      digestOf(kit.Must(out.Resolve(ctx, "twin"))),
		"Inject":     digestOf(kit.Must(injector.Inject(ctx, job.Base)).Image),
		"AddToIndex": kit.Must(kit.Must(container.AddToIndex(ctx, base, opts)).Digest()),
	} {
		if got != added.Image.Descriptor.Digest {
			t.Errorf("%s gives %s, and Add gives %s", way, got, added.Image.Descriptor.Digest)
		}
	}
	if _, err := container.AddToImage(ctx, nil, opts); err == nil {
		t.Error("a nil image was patched")
	}
}

func TestTheManualsErrorsCanBeToldApart(t *testing.T) {
	all := []error{
		container.ErrInvalid, store.ErrAmbiguous, verify.ErrOptions, container.ErrExists, container.ErrNotTwin,
		container.ErrUnexpectedDigest, verify.ErrChecksum, &container.CheckError{Failed: true},
		container.ErrUnsupported, store.ErrNotFound, store.ErrDenied, store.ErrCorrupt,
	}
	for i, a := range all {
		for j, b := range all {
			if errors.Is(a, b) != (i == j) {
				t.Errorf("errors.Is(%q, %q) is wrong", a, b)
			}
		}
	}
}

func TestTheManualsHookLeavesAnUnknownCommandAlone(t *testing.T) {
	home := t.TempDir()
	h := hook.Hook{Agent: hook.Claude, Getenv: func(name string) string { return map[string]string{"HOME": home}[name] }}
	decisions := []hook.Decision{kit.Must(h.Decide(t.Context(), hook.Call{Command: "true", Dir: home}))}
	verdicts := map[hook.Verdict]string{hook.Run: "run", hook.Ask: "ask", hook.Block: "block"}
	if d := decisions[0]; verdicts[d.Verdict] != "run" || d.Reason != "" || d.Command != "" || len(d.Steps) == 0 {
		t.Errorf("got %+v", d)
	}
	payload := `{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"true"},"cwd":"` + home + `"}`
	if reply, err := h.Reply(t.Context(), strings.NewReader(payload)); reply != nil || err != nil {
		t.Errorf("got %s, %v", reply, err)
	}
}
