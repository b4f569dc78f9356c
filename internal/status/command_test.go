package status_test

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
	"github.com/rtk-inject/rtk-inject/internal/testkit/released"
)

const suffix = clitest.TwinSuffix

type result struct {
	Reference, Digest, RTKVersion, Variant, Base, BaseDigest, State string
	Platforms, PlatformsWithoutRtk, Extras                          []string
}

func results(out clitest.Outcome) (all []result) {
	for line := range strings.Lines(out.Stdout) {
		all = append(all, kit.Decode[result]([]byte(line)))
	}
	return all
}

// wantStates runs status, and compares each twin's "TAG=STATE", with "+" for the
// twin's suffix. It also checks the exit code.
func wantStates(c *clitest.CLI, want string, args ...string) []result {
	c.T.Helper()
	code := 0
	if strings.Contains(want, "=stale") || strings.Contains(want, "=edited") {
		code = clitest.Refused
	}
	found := results(c.Run(append([]string{"status", "--json"}, args...)...).Exits(code))
	var got []string
	for _, r := range found {
		got = append(got, strings.ReplaceAll(r.Reference[strings.LastIndex(r.Reference, ":")+1:], suffix, "+")+"="+r.State)
	}
	clitest.Same(c.T, fmt.Sprint("status ", args), strings.Join(got, " "), want)
	return found
}

// mend runs the commands that the table ends with.
func mend(c *clitest.CLI, args ...string) {
	c.T.Helper()
	_, commands, _ := strings.Cut(c.Run(append([]string{"status"}, args...)...).Exits(clitest.Refused).Stdout, "\nTo mend")
	for _, line := range strings.Split(strings.TrimSpace(commands), "\n")[1:] {
		if words := strings.Fields(line); words[0] != "#" {
			c.WithRTK(words[1], words[2:]...).OK()
		}
	}
}

// edit returns an image with a text in its config replaced, as by `crane mutate`.
func edit(image kit.Content, old, with string) kit.Content {
	config := bytes.Replace(image.RawConfig(), []byte(old), []byte(with), 1)
	manifest := image.Manifest()
	manifest.Config.Digest, manifest.Config.Size = kit.Digest(config), int64(len(config))
	raw := kit.JSON(manifest)
	image.Digest, image.Size, image.Blobs = kit.Digest(raw), int64(len(raw)), maps.Clone(image.Blobs)
	image.Blobs[image.Digest], image.Blobs[manifest.Config.Digest] = raw, config
	return image
}

// builtOn returns an image with a twin's labels, and layers of its own.
func builtOn(twin kit.Content) kit.Content {
	return kit.Image{Settings: kit.Object{"Labels": twin.Config().Config.Labels}}.Build()
}

func TestEachStateAndTheCommandThatMendsIt(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "2", "3", "4")
	app := r.Src.Ref("app")
	r.WithRTK("mirror", app, app, "--prune").OK()
	r.Src.Put("app:2", clitest.MarkedImage("moved"))
	r.Src.Untag("app:3")
	r.Src.Put("app:4"+suffix, builtOn(r.Src.Get("app:4"+suffix)))
	r.Src.Put("app:child", builtOn(r.Src.Get("app:1"+suffix)))
	r.Src.Put("app:by-hand"+suffix, clitest.MarkedImage("by hand"))
	r.Src.Put("app:chart", kit.Artifact("application/vnd.cncf.helm.config.v1+json", "application/x-tar", "chart"))
	r.Src.Put("app:sha256-"+r.Src.Get("app:1").Digest.Hex+".sig", r.Src.Get("app:1"+suffix))
	r.Anew()

	wantStates(r.CLI, "4+=edited 2+=stale 3+=orphaned 1+=current", app)
	requests := r.Src.Requests()
	r.WantNone(requests, kit.Writes+`|rtk-inject-|\.sig`)
	for _, layer := range r.Src.Get("app:1" + suffix).Manifest().Layers {
		r.WantNone(requests, layer.Digest.Hex)
	}
	wantStates(r.CLI, "1+=current", app+":1"+suffix, app+":1")
	r.Run("status", app).Exits(clitest.Refused, "app:child").Row(kit.StandInVersion, " 4 ", " 1 ").Row("orphaned", "has no tag 3")

	mend(r.CLI, app)
	wantStates(r.CLI, "3+=orphaned 1+=current 2+=current 4+=current", app)
}

func TestAnEditedConfigShowsWhateverBecameOfTheBase(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "2", "3")
	r.Mirror().OK()
	for _, tag := range []string{"1", "2", "3"} {
		r.Dst.Put("app:"+tag+suffix, edit(r.Dst.Get("app:"+tag+suffix), `"Env":[`, `"Entrypoint":["/other"],"Env":[`))
	}
	r.Src.Put("app:2", clitest.MarkedImage("moved"))
	r.Src.Untag("app:3")
	args := []string{r.Dst.Ref("app"), "--source", r.Src.Ref("app")}
	wantStates(r.CLI, "1+=edited 2+=edited 3+=edited", args...)
	r.Dst.Untag("app:3" + suffix)
	mend(r.CLI, args...)
	wantStates(r.CLI, "1+=current 2+=current", args...)
}

func TestTwinsUnderAnyName(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "2", "latest")
	app := r.Src.Ref("app")
	r.Add(app+":1", "--tag", "pinned").OK()
	r.WithRTK("mirror", app, app, "--include", "1", "--variant", "gpu").OK()
	r.Add(app+":2", app+":2-agent"+suffix).OK()
	r.Add(app+":latest", app+":latest-rtk").OK()
	found := wantStates(r.CLI, "1-gpu+=current 1+=current 2-agent+=current latest-rtk=current pinned=current", app)
	clitest.Same(t, "the variant", found[0].Variant, "gpu")
	clitest.Same(t, "the pinned twin's base", found[4].Base, app+":1")

	// The old image keeps another tag, which must not hide that its own tag has moved.
	r.Src.Put("app:old", r.Src.Get("app:1"))
	r.Src.Put("app:1", clitest.MarkedImage("new 1"))
	wantStates(r.CLI, "1+=stale", app+":1"+suffix)
	wantStates(r.CLI, "1+=stale", app+":1"+suffix+"@"+found[1].Digest)
	r.Src.Untag("app:old")
	r.Src.Put("app:latest", clitest.MarkedImage("new latest"))
	wantStates(r.CLI, "1-gpu+=stale 1+=stale latest-rtk=stale pinned=stale 2-agent+=current", app)
	mend(r.CLI, app)
	wantStates(r.CLI, "1-gpu+=current 1+=current 2-agent+=current latest-rtk=current pinned=current", app)
}

func TestSameTagTwinsNeedTheirSource(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "2", "3")
	r.Mirror("--same-tag").OK()
	r.Src.Put("app:2", clitest.MarkedImage("moved"))
	r.Src.Untag("app:3")
	args := []string{r.Dst.Ref("app"), "--source", r.Src.Ref("app")}
	wantStates(r.CLI, "2=stale 3=orphaned 1=current", args...)
	r.Run("status", r.Dst.Ref("app")).OK("--source")
	mend(r.CLI, args...)
	wantStates(r.CLI, "3=orphaned 1=current 2=current", args...)
}

func TestJSONDescribesAnIndex(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	base := kit.Index(nil, kit.Image{}.Build(), kit.Image{Platform: "linux/s390x"}.Build())
	reg := clitest.ServeBase(t, base)
	digest := c.Add(reg.Ref("app:1"), "--unsupported", "keep", "--copy", c.Write("note", nil)+":/etc/note").Digest()
	clitest.Same(t, "the twin", wantStates(c, "1+=current", reg.Ref("app")), []result{{
		Reference: reg.Ref("app:1" + suffix), Digest: digest, RTKVersion: kit.StandInVersion, State: "current",
		Base: reg.Ref("app:1"), BaseDigest: base.Digest.String(),
		Platforms: []string{"linux/amd64"}, PlatformsWithoutRtk: []string{"linux/s390x"}, Extras: []string{"/etc/note"},
	}})
	wantStates(c, strings.TrimPrefix(digest, "sha256:")+"=current", reg.Ref("app@"+digest))

	archive := "docker-archive:" + c.Path("one-platform.tar")
	c.Add(reg.Ref("app:1"), archive).OK()
	wantStates(c, "1+=current", archive, "--source", reg.Ref("app"))
}

func TestAConfigNeedsNeitherRtkNorItsFiles(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "2", "3")
	list := r.Write("images", []byte(r.Src.Ref("app:3")+" renamed\n"))
	entries := fmt.Sprintf("repositories:\n- {source: %q, destination: %q, include: ['1', '2'], latest: 1}\n- {images: %q, destination: %q}\n",
		r.Src.Ref("app"), "oci:"+r.Path("layout"), list, r.Dst.Ref("all"))
	config := r.Write("mirror.yaml", []byte("\ufeff"+strings.ReplaceAll(entries, "\n", "\r\n")))
	wantStates(r.CLI, "", "--config", config)

	r.WithRTK("mirror", "--config", config).OK()
	r.Add(r.Src.Ref("app:1"), "oci:"+r.Path("layout")).OK() // the config does not select this one
	for _, tag := range []string{"1", "2", "3"} {
		r.Src.Put("app:"+tag, clitest.MarkedImage("moved "+tag))
	}
	wantStates(r.CLI, "1+=stale 2+=stale 3+=stale", "--config", config)
	mend(r.CLI, "--config", config)

	elsewhere := r.Write("other.yaml", []byte("defaults: {rtk-version: 9.9.9, tools: missing.yaml}\n"+entries))
	wantStates(r.CLI, "1+=current 2+=current 3+=current", "--config", elsewhere)
}

func TestTwinsThatAReleaseWrote(t *testing.T) {
	c := clitest.New(t)
	t.Chdir(released.Copy(t, ".", c.Dir))
	const source = "--source=oci-archive:inputs/bases.tar.gz"
	// That release stored the value of a variable that the twin overrides, so this one must be made anew.
	wantStates(c, "options=stale index=current", "oci:v1/layout", source)
	wantStates(c, "index=current", "oci-archive:v1/oci-archive.tar", source)
	wantStates(c, "docker=current", "docker-archive:v1/docker-archive.tar:docker", source)
}

func TestWhatCannotBeReadFailsTheRun(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "2")
	r.Mirror().OK()
	twins := r.Dst.Ref("app")
	r.Run("status", r.Dst.Ref("typo")).Exits(clitest.Failed, "typo")
	r.Run("status", twins+":typo").Exits(clitest.Failed, "typo", "not found")
	r.Run("status", twins, "--source", r.Src.Ref("typo")).Exits(clitest.Failed, "typo")
	r.Run("status", "oci:"+r.Path("typo")).Exits(clitest.Failed, "typo")
	for _, args := range [][]string{{}, {twins, "--config", "x"}, {"--config", r.Path("x")}, {twins, "--source", twins + ":1"}, {"UPPER"}} {
		r.Run(append([]string{"status"}, args...)...).Exits(clitest.WrongUsage)
	}

	// A base that cannot be looked up does not make an orphan, and the other twins are still listed.
	clitest.RefuseMatching(r.Src, "/manifests/2$", http.StatusForbidden)
	out := r.Run("status", twins, "--source", r.Src.Ref("app"), "--json").Exits(clitest.Failed, "app:2", "incomplete")
	clitest.Same(t, "twins listed", len(results(out)), 1)
}

func TestAWarmRunMakesNoMoreRequestsThanMirror(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "2", "3")
	for _, args := range [][]string{{r.Src.Ref("app"), r.Dst.Ref("app")}, {r.Src.Ref("app"), r.Src.Ref("app")}} {
		count := func() int { return len(r.Src.Requests()) + len(r.Dst.Requests()) }
		r.WithRTK("mirror", args...).OK()
		r.WithRTK("mirror", args...).OK()
		count()
		r.WithRTK("mirror", args...).OK()
		idle := count()
		wantStates(r.CLI, "1+=current 2+=current 3+=current", args[1], "--source", args[0])
		if got := count(); got > idle {
			t.Errorf("status made %d requests, and an idle mirror %d", got, idle)
		}
	}
}

func TestVendors(t *testing.T) {
	t.Parallel()
	for _, vendor := range kit.Vendors {
		vendor.Gateway = false // its header can come only from Docker's config
		t.Run(vendor.Name, func(t *testing.T) {
			t.Parallel()
			c, reg := clitest.New(t), vendor.Serve(t)
			c.Stdin = []byte(kit.VendorPassword + "\n" + kit.VendorPassword)
			login := []string{"--src-username", kit.VendorUser, "--src-password-stdin", "--dst-username", kit.VendorUser, "--dst-password-stdin"}
			for _, tag := range []string{"1", "2", "3"} {
				reg.Put("key/app:"+tag, clitest.MarkedImage(tag))
				twin, _ := c.TwinOf(clitest.MarkedImage(tag))
				reg.Put("key/twins:"+tag+suffix, twin)
			}
			reg.Put("key/app:2", clitest.MarkedImage("moved"))
			reg.Untag("key/app:3")
			c.Cache = t.TempDir()
			args := slices.Concat([]string{reg.Ref("key/twins"), "--source", reg.Ref("key/app")}, login)
			if vendor.Withholds != nil {
				c.Run(append([]string{"status"}, args...)...).Exits(clitest.Failed, "withheld")
			} else {
				wantStates(c, "2+=stale 3+=orphaned 1+=current", args...)
			}
			clitest.NoWrites(t, reg)
			clitest.Same(t, "scopes with push", len(kit.Matching(reg.Scopes(), "push")), 0)
		})
	}
}

func TestARecordedBaseNameTellsStaleFromOrphaned(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	app := r.Src.Ref("app")
	r.Add(app+":1", app+":recorded", "--base-name").OK()
	r.Add(app+":1", app+":unrecorded").OK()
	r.Src.Put("app:1", clitest.MarkedImage("moved"))
	wantStates(r.CLI, "recorded=stale unrecorded=orphaned", app)
}

func TestDamagedLabelsAreAnEdit(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	r.Mirror().OK()
	r.Dst.Put("app:1"+suffix, edit(r.Dst.Get("app:1"+suffix), `base.digest":"sha256:`, `base.digest":"`))
	wantStates(r.CLI, "1+=edited", r.Dst.Ref("app"))
}

func TestAConfigThatMovedToAnotherRtkRetiresItsStaleTwins(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	r.Mirror().OK()
	r.Src.Put("app:1", clitest.MarkedImage("moved"))
	config := r.Write("mirror.yaml", fmt.Appendf(nil, "repositories:\n- {source: %q, destination: %q, rtk-version: 0.0.1-next}\n", r.Src.Ref("app"), r.Dst.Ref("app")))
	r.RTK[1] = "0.0.1-next"
	mend(r.CLI, "--config", config)
	wantStates(r.CLI, "1-rtk0.0.1-next=current", "--config", config)
}

func TestALongRunShowsProgress(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	r.Src.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.Method == http.MethodHead {
			time.Sleep(3 * time.Second)
		}
		next.ServeHTTP(w, req)
	})
	r.Run("status", r.Src.Ref("app")).OK("1 listed so far", "no twin was found")
}

func TestATwinThatTookItsBasesTagIsCurrent(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, kit.Image{}.Build())
	c.Add(reg.Ref("app:1"), reg.Ref("elsewhere:1")).OK()
	c.Add(reg.Ref("app:1"), reg.Ref("app:1")).OK()
	wantStates(c, "1=current", reg.Ref("app"))
	wantStates(c, "1=orphaned", reg.Ref("elsewhere"))

	// This tag may be where the base has moved to, unless the twin records its base's tag.
	reg.Put("app:2", kit.Image{Docker: true}.Build())
	wantStates(c, "1=orphaned", reg.Ref("app"))
	c.Add(reg.Ref("app:1"), reg.Ref("app:1"), "--base-name").OK()
	wantStates(c, "1=current", reg.Ref("app"))
}

func TestNoMendingCommandStripsATwinOfItsOptions(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, kit.Image{}.Build())
	c.Add(reg.Ref("app:1")).OK()
	c.Add("--variant=data", "--env=TEAM=hunter2", "--label=owner=hunter2", "--sbom", reg.Ref("app:1")).OK()
	reg.Put("app:1", kit.Image{Docker: true}.Build())

	out := c.Run("status", reg.Ref("app")).Exits(clitest.Refused).Row("# Complete", "--env TEAM=", "--label owner=", "spdx.json").Row("# rtk-inject", "--variant data")
	clitest.Same(t, "a value is shown", strings.Contains(out.Stdout, "hunter2"), false)
	mend(c, reg.Ref("app"))
	wantStates(c, "1-data+=stale 1+=current", reg.Ref("app"))
}
