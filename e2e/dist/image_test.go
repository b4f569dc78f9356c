//go:build e2e

package dist

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
)

func testImage(t *testing.T, dist string) {
	sh := rig.NewShell(t)
	sh.UsePodman()
	image := sh.Registry() + "/tools/rtk-inject:" + version
	sh.Run("skopeo", "copy", "--quiet", "--all", "--preserve-digests", "--dest-tls-verify=false",
		"oci-archive:"+dist+"/rtk-inject_"+version+"_image.tar:"+version, "docker://"+image)
	run := []string{"run", "--rm", "--quiet", "--tls-verify=false", "-v", rig.RTK(t) + ":/rtk:ro", "-e", "RTK_INJECT_RTK_FILE=/rtk"}

	got := sh.Run("podman", append(run, "--network", "none", "--user", "nonroot", "-w", "/tmp",
		"-v", rig.Tool(t, "debian-oci")+":/base:ro", "-e", "BASE=oci:/base:12", image, "/usr/bin/env", "sh", "-euc", mainJob+`
		cd /bin; for link in *; do [ "$link" = busybox ] || busybox --list | grep -qFx "$link"; done
		[ "$(grep -c '^-----BEGIN CERTIFICATE' /etc/ssl/certs/ca-certificates.crt)" -gt 100 ]
		grep -q 'GNU GENERAL PUBLIC LICENSE' /usr/share/common-licenses/GPL-2
		grep -q /package/busybox/ /usr/share/doc/busybox-static/SOURCE
		grep -q /package/glibc/ /usr/share/doc/busybox-static/SOURCE`)...)
	if got != versionLines(version) {
		t.Errorf("got %q, want version %s", got, version)
	}

	// A stand-in for GitLab's runner, which expands the job's variables and feeds
	// its script to the image's shell.
	sh.Run("htpasswd", "-Bbc", "htpasswd", "gitlab-ci-token", "job-token")
	registry := sh.Registry("REGISTRY_AUTH_HTPASSWD_REALM=e2e", "REGISTRY_AUTH_HTPASSWD_PATH="+sh.Path("htpasswd"))
	sh.Run("skopeo", "copy", "--quiet", "--dest-tls-verify=false", "--dest-creds", "gitlab-ci-token:job-token", sh.Debian(), "docker://"+registry+"/team/app:main")
	predefined := map[string]string{
		"CI_REGISTRY_IMAGE": registry + "/team/app", "CI_COMMIT_REF_SLUG": "main", "CI_PROJECT_DIR": "/builds",
		"CI_REGISTRY_USER": "gitlab-ci-token", "CI_REGISTRY_PASSWORD": "job-token",
	}
	job := gitlabJob(t)
	for name, value := range job.Variables {
		run = append(run, "-e", name+"="+os.Expand(value, func(name string) string { return predefined[name] }))
	}
	sh.Run("mkdir", "builds")
	sh.Stdin = strings.NewReader("set -eo pipefail\n" + strings.Join(job.Script, "\n"))
	sh.Run("podman", append(run, "-i", "--network", "host", "-v", sh.Path("builds")+":/builds", "-w", "/builds", image, "sh")...)

	twin := registry + "/team/app:main-rtk0.50.0"
	digest := sh.Run("skopeo", "inspect", "--tls-verify=false", "--creds", "gitlab-ci-token:job-token", "--format", "{{.Digest}}", "docker://"+twin)
	if got, want := sh.Run("cat", "builds/"+job.Artifacts.Reports.Dotenv), "RTK_IMAGE="+twin+"@"+digest; got != want {
		t.Errorf("the job reports %q, want %q", got, want)
	}
	if sh.Run("ls", "builds/"+job.Cache.Paths[0]) == "" {
		t.Error("the job caches an empty folder")
	}
}

type job struct {
	Variables map[string]string
	Script    []string
	Cache     struct{ Paths []string }
	Artifacts struct{ Reports struct{ Dotenv string } }
}

func gitlabJob(t *testing.T) job {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(rig.Root(), "deploy/ci/gitlab.yml"))
	if err != nil {
		t.Fatal(err)
	}
	var jobs map[string]job
	if err := yaml.Unmarshal(data, &jobs); err != nil {
		t.Fatal(err)
	}
	return jobs["add-rtk"]
}
