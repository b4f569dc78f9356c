//go:build e2e

package serve

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// Each runtime is set up as docs/mirror.md says, and then names images as before.
func TestRuntimesUseServeAsTheirMirror(t *testing.T) {
	sh := rig.NewShell(t)
	upstream := sh.Registry()
	debian, mainframe := upstream+"/library/debian:12", upstream+"/app:mainframe"
	sh.PushDebian(debian)
	kit.WriteLayout(sh.Path("base"), kit.Image{Platform: "linux/s390x"}.Build().Named("1"))
	sh.Run("skopeo", "copy", "--dest-tls-verify=false", "oci:base:1", "docker://"+mainframe)
	pinned := upstream + "/library/debian@" + sh.Run("crane", "digest", debian)
	s := serve(sh, upstream, "--same-tag")
	const script = "rtk --version || echo none"

	t.Run("podman", func(t *testing.T) {
		const asMirror = "[[registry]]\nlocation = %q\ninsecure = true\n[[registry.mirror]]\nlocation = %q\ninsecure = true\n"
		const inPlace = "[[registry]]\nprefix = %q\nlocation = %q\ninsecure = true\n"
		sh := rig.NewShell(t)
		sh.UsePodman()
		sh.Env = append(sh.Env, "CONTAINERS_REGISTRIES_CONF="+sh.Write("registries.conf", fmt.Sprintf(asMirror, upstream, s.host)))
		run := func(image string) string {
			return sh.Run("podman", "run", "--rm", "--quiet", "--pull", "always", "--network", "none", image, "bash", "-lc", script)
		}

		if tagged, byDigest := run(debian), run(pinned); tagged != "rtk 0.50.0" || byDigest != "none" {
			t.Errorf("rtk printed %q by tag, and %q by the base's digest", tagged, byDigest)
		}
		sh.Run("podman", "pull", "--quiet", mainframe) // a mirror's refusal sends it on to upstream

		sh.Write("registries.conf", fmt.Sprintf(inPlace, upstream, s.host))
		if got := run(debian); got != "rtk 0.50.0" {
			t.Errorf("with no way round, rtk printed %q", got)
		}
		if r := sh.Try("podman", "pull", mainframe); r.Code == 0 || !strings.Contains(r.Stderr, "can have no twin") {
			t.Errorf("with no way round, an image that no rtk runs on: %+v", r)
		}
	})

	t.Run("containerd", func(t *testing.T) {
		sh := rig.NewShell(t)
		sh.UseContainerd()
		hosts := "certs.d/" + upstream + "/hosts.toml"
		sh.Write(hosts, fmt.Sprintf("server = %q\n[host.%q]\n", "http://"+upstream, "http://"+s.host))
		pull := func(image string) rig.Result {
			return sh.Try("ctr", "images", "pull", "--hosts-dir", sh.Path("certs.d"), image)
		}
		run := func(image string) string {
			if r := pull(image); r.Code != 0 {
				t.Fatalf("%+v", r)
			}
			return sh.Run("ctr", "run", "--rm", "--fifo-dir", sh.Path("fifo"), "--runc-root", sh.Path("runc"), "--cgroup", "",
				image, "rtk-inject-e2e", "bash", "-lc", script)
		}

		if tagged, byDigest := run(debian), run(pinned); tagged != "rtk 0.50.0" || byDigest != "none" {
			t.Errorf("rtk printed %q by tag, and %q by the base's digest", tagged, byDigest)
		}

		sh.Write(hosts, fmt.Sprintf("server = %q\n[host.%[1]q]\n", "http://"+s.host))
		if got := run(debian); got != "rtk 0.50.0" {
			t.Errorf("with no way round, rtk printed %q", got)
		}
		if r := pull(mainframe); r.Code == 0 || !strings.Contains(r.Stderr, "not found") {
			t.Errorf("with no way round, an image that no rtk runs on: %+v", r)
		}

		// The upstream has a port, and is not the first of several.
		unused := rig.FreeAddress(t)
		several := serve(sh, unused, "--upstream", "work="+upstream, "--same-tag")
		for _, host := range []string{`"http://HOST"]`, `"http://HOST/v2/work"]` + "\noverride_path = true"} {
			sh.Write(hosts, fmt.Sprintf("server = %q\n[host.%s\n", "http://"+unused, strings.Replace(host, "HOST", several.host, 1)))
			if got := run(debian); got != "rtk 0.50.0" {
				t.Errorf("through %s, rtk printed %q", host, got)
			}
		}
	})
}
