//go:build e2e

package mirror

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

const suffix = "-rtk0.50.0"

// push uploads a small image of its own as REPOSITORY:TAG.
func push(sh *rig.Shell, ref string) {
	dir := sh.T.TempDir()
	kit.WriteLayout(dir, kit.Image{Layers: [][]kit.File{kit.UsualLayer(ref)}}.Build().Named("image"))
	sh.Run("skopeo", "copy", "--quiet", "--dest-tls-verify=false", "oci:"+dir+":image", "docker://"+ref)
}

// digests asks skopeo what each tag of a repository names.
func digests(sh *rig.Shell, repository string) map[string]string {
	all := map[string]string{}
	listing := kit.Decode[struct{ Tags []string }]([]byte(sh.Run("skopeo", "list-tags", "--tls-verify=false", "docker://"+repository)))
	for _, tag := range listing.Tags {
		raw := sh.Try("skopeo", "inspect", "--raw", "--tls-verify=false", "docker://"+repository+":"+tag)
		if raw.Code != 0 {
			sh.T.Fatalf("%s is listed, but unreadable: %s", tag, raw.Stderr)
		}
		all[tag] = kit.Digest([]byte(raw.Stdout)).String()
	}
	return all
}

// mirror runs the command with an empty cache, and wants so many of each status.
func mirror(sh *rig.Shell, want map[string]int, args ...string) {
	sh.T.Helper()
	got := map[string]int{}
	out := sh.Run("rtk-inject", append([]string{"mirror", "--json", "--cache-dir", sh.T.TempDir()}, args...)...)
	for line := range strings.Lines(out) {
		var result struct{ Status string }
		if err := json.Unmarshal([]byte(line), &result); err != nil {
			sh.T.Fatal(err)
		}
		got[result.Status]++
	}
	if !maps.Equal(got, want) {
		sh.T.Fatalf("mirror %q gave %v, want %v:\n%s", args, got, want, out)
	}
}

func TestBetweenTwoRealRegistries(t *testing.T) {
	t.Parallel()
	sh := rig.NewShell(t)
	sh.UsePodman()
	src, dst := sh.Registry()+"/debian", sh.Registry()+"/agents/debian"
	sh.PushDebian(src + ":12")
	sh.PushDebian(src + ":bookworm")
	for _, tag := range []string{"moves", "goes", "sha256-" + strings.Repeat("0", 64) + ".sig"} {
		push(sh, src+":"+tag)
	}

	mirror(sh, map[string]int{"created": 8, "skipped": 1}, src, dst, "--copy-base", "--prune")

	bases, mirrored := digests(sh, src), digests(sh, dst)
	for _, tag := range []string{"12", "bookworm", "moves", "goes"} {
		_, byAdd, _ := strings.Cut(sh.Run("rtk-inject", "add", "--dry-run", src+":"+tag), "@")
		if mirrored[tag] != bases[tag] || mirrored[tag+suffix] != byAdd {
			t.Errorf("%s is %s with the twin %s, want %s and %s", tag, mirrored[tag], mirrored[tag+suffix], bases[tag], byAdd)
		}
	}
	if got := sh.InContainer(dst+":bookworm"+suffix, "rtk --version"); got != "rtk 0.50.0" {
		t.Errorf("the container printed %q", got)
	}
	mirror(sh, map[string]int{"unchanged": 8, "skipped": 1}, src, dst, "--copy-base")

	push(sh, src+":other")
	sh.Run("skopeo", "copy", "--quiet", "--src-tls-verify=false", "--dest-tls-verify=false", "docker://"+src+":other", "docker://"+src+":moves")
	// This takes both of Debian's tags, and then one comes back.
	sh.Run("skopeo", "delete", "--tls-verify=false", "docker://"+src+":bookworm")
	sh.Run("skopeo", "delete", "--tls-verify=false", "docker://"+src+":goes")
	sh.PushDebian(src + ":12")

	mirror(sh, map[string]int{"updated": 1, "unchanged": 1, "pruned": 1, "skipped": 1}, src, dst, "--prune", "--exclude", "other", "--exclude", "*.sig")

	want := []string{"12", "12" + suffix, "bookworm", "bookworm" + suffix, "goes", "moves", "moves" + suffix, "rtk-inject-mirror"}
	if got := slices.Sorted(maps.Keys(digests(sh, dst))); !slices.Equal(got, want) {
		t.Errorf("after pruning the tags are %q, want %q", got, want)
	}
}

func TestAcrossAnAirGap(t *testing.T) {
	t.Parallel()
	sh := rig.NewShell(t)
	near, far := sh.Registry()+"/app", sh.Registry()+"/app"
	push(sh, near+":1")
	push(sh, near+":2")

	mirror(sh, map[string]int{"created": 2}, near, "oci:carried")
	sh.Run("skopeo", "copy", "--quiet", "oci:carried:1"+suffix, "dir:checked")
	sh.Run("tar", "-C", "carried", "-cf", "carried.tar", ".")
	mirror(sh, map[string]int{"created": 2}, "oci-archive:carried.tar", far, "--copy-twins")

	mirror(sh, map[string]int{"unchanged": 2}, near, far)
}

func TestAListUnderTheSameTags(t *testing.T) {
	t.Parallel()
	sh := rig.NewShell(t)
	sh.UsePodman()
	src, dst := sh.Registry(), sh.Registry()
	sh.PushDebian(src + "/library/debian:12")
	push(sh, src+"/team/app:1")
	list := filepath.Join(t.TempDir(), "images.txt")
	if err := os.WriteFile(list, []byte(src+"/library/debian:12\n"+src+"/team/app:1\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	args := []string{"--images", list, dst, "--same-tag"}
	if check := sh.Try("rtk-inject", append([]string{"mirror", "--check"}, args...)...); check.Code != 3 {
		t.Errorf("before the first run, --check exits %d: %s", check.Code, check.Stderr)
	}

	mirror(sh, map[string]int{"created": 2}, args...)

	if got := sh.InContainer(dst+"/library/debian:12", "rtk --version"); got != "rtk 0.50.0" {
		t.Errorf("the container printed %q", got)
	}
	mirror(sh, map[string]int{"unchanged": 2}, append(args, "--check")...)
}
