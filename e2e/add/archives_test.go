//go:build e2e

package add

import (
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

const (
	localImage = "localhost/my-image:1.0"
	localTwin  = localImage + "-rtk0.50.0"
)

// withArchives has podman and skopeo save a small image in each format.
func withArchives(t *testing.T) (*rig.Shell, []string) {
	sh := rig.NewShell(t)
	sh.UsePodman()
	sh.Write("rootfs.tar", string(kit.Tar(busybox(t)...)))
	sh.Script(`
		podman import --quiet --change ENV=PATH=/bin rootfs.tar ` + localImage + `
		podman save --quiet -o podman.tar ` + localImage + `
		podman save --quiet --format oci-archive -o podman-oci.tar ` + localImage + `
		skopeo copy --quiet oci-archive:podman-oci.tar docker-archive:skopeo.tar:` + localImage + `
		gzip <podman.tar >podman.tar.gz
		zstd --quiet podman.tar`)
	for _, input := range []string{"podman.tar", "podman-oci.tar", "skopeo.tar", "podman.tar.gz", "podman.tar.zst"} {
		sh.Run("rtk-inject", "add", "./"+input)
	}
	return sh, []string{"podman-rtk0.50.0.tar", "podman-oci-rtk0.50.0.tar", "skopeo-rtk0.50.0.tar", "podman-rtk0.50.0.tar.gz", "podman-rtk0.50.0.tar.zst"}
}

func wantVersion(t *testing.T, what, got string) {
	t.Helper()
	if got != "rtk 0.50.0" {
		t.Errorf("%s: rtk --version printed %q", what, got)
	}
}

func TestThePodmanPipeAsTyped(t *testing.T) {
	sh := rig.NewShell(t)
	sh.UsePodman()
	sh.LoadDebian(localImage)

	sh.Script("podman save localhost/my-image:1.0 | rtk-inject add - - | podman load")

	wantVersion(t, "podman", sh.Run("podman", "run", "--rm", "--pull=never", "--network", "none", localTwin, "bash", "-lc", "rtk --version"))
}

func TestArchivesLoadInPodmanAndSkopeo(t *testing.T) {
	sh, outputs := withArchives(t)
	for _, output := range outputs {
		sh.Run("podman", "load", "--quiet", "--input", output)
		wantVersion(t, output, sh.Run("podman", "run", "--rm", "--pull=never", "--network", "none", localTwin, "rtk", "--version"))
		sh.Run("podman", "rmi", localTwin)
	}
	for _, output := range outputs[:3] { // skopeo 1.9 reads no compressed archive, not even podman's
		sh.Run("skopeo", "copy", "--quiet", "docker-archive:"+output+":"+localTwin, "dir:unpacked")
	}
	sh.Run("skopeo", "copy", "--quiet", "oci-archive:podman-oci-rtk0.50.0.tar:"+localTwin, "dir:unpacked")

	t.Run("from docker-archive to the OCI forms and a registry", func(t *testing.T) {
		twin := sh.Registry() + "/app:1.0-rtk0.50.0"
		for _, dst := range []string{"oci:layout:" + localTwin, "oci-archive:converted.tar:" + localTwin, "docker://" + twin} {
			sh.Run("rtk-inject", "add", "./podman.tar", dst)
			sh.Run("skopeo", "copy", "--quiet", "--src-tls-verify=false", dst, "dir:unpacked")
		}
		wantVersion(t, "registry", sh.Run("podman", "run", "--rm", "--quiet", "--tls-verify=false", "--network", "none", twin, "rtk", "--version"))
		sh.Run("rtk-inject", "add", twin, "oci-archive:pulled.tar")
		sh.Run("rtk-inject", "add", twin, "docker-archive:pulled-docker.tar")
		for _, archive := range []string{"pulled.tar", "pulled-docker.tar"} {
			sh.Run("podman", "rmi", twin)
			sh.Run("podman", "load", "--quiet", "--input", archive)
			sh.Run("podman", "image", "exists", twin)
		}
	})

	t.Run("several images", func(t *testing.T) {
		names := sh.Script(`
			podman import --quiet --change ENV=OTHER=1 rootfs.tar localhost/other:1.0 >/dev/null
			podman save -m ` + localImage + ` localhost/other:1.0 | rtk-inject add - - | podman load --quiet`)
		if !strings.Contains(names, localTwin) || !strings.Contains(names, "localhost/other:1.0-rtk0.50.0") {
			t.Errorf("podman loaded %s", names)
		}
	})
}

func TestAllThatPodmanLoadsIsRead(t *testing.T) {
	sh, _ := withArchives(t)
	sh.Script(`xz --keep podman.tar && bzip2 --keep podman.tar
		podman save --quiet --format docker-dir -o docker-dir ` + localImage + `
		podman save --quiet --format docker-dir --compress -o compressed-dir ` + localImage + `
		podman save --quiet --format oci-dir -o oci-dir ` + localImage + `
		skopeo copy --quiet --format v2s2 docker-archive:podman.tar dir:skopeo-dir`)
	registry := sh.Registry()
	for _, input := range []string{"podman.tar.xz", "podman.tar.bz2", "docker-dir", "compressed-dir", "oci-dir", "skopeo-dir"} {
		twin := registry + "/" + input + ":1"
		sh.Run("rtk-inject", "add", "./"+input, twin)
		wantVersion(t, input, sh.Run("podman", "run", "--rm", "--quiet", "--tls-verify=false", "--network", "none", twin, "rtk", "--version"))
		sh.Run("podman", "rmi", "--all") // so that the next has to unpack its own layers
	}
}

func TestArchivesLoadInContainerd(t *testing.T) {
	sh, outputs := withArchives(t)
	sh.UseContainerd()
	for _, output := range outputs[:3] { // ctr reads no compressed archive
		sh.Run("ctr", "images", "import", output)
		wantVersion(t, output, sh.Run("ctr", "run", "--rm", localTwin, "e2e", "rtk", "--version"))
		sh.Run("ctr", "images", "remove", localTwin)
	}
	sh.Script(`ctr images import podman-oci.tar && ctr images export exported.tar ` + localImage + `
		rtk-inject add ./exported.tar - | ctr images import -`)
	wantVersion(t, "ctr export", sh.Run("ctr", "run", "--rm", localTwin, "e2e", "rtk", "--version"))
}

func TestArchivesLoadInDocker(t *testing.T) {
	sh, outputs := withArchives(t)
	sh.UseDocker()
	for _, output := range outputs[:4] { // Docker 20.10 reads no zstd
		sh.Run("docker", "load", "--input", output)
		wantVersion(t, output, sh.Run("docker", "run", "--rm", "--pull=never", "--network", "none", localTwin, "rtk", "--version"))
		sh.Run("docker", "rmi", localTwin)
	}
	sh.Script("docker load <podman.tar && docker save " + localImage + " | rtk-inject add - - | docker load")
	wantVersion(t, "docker save", sh.Run("docker", "run", "--rm", "--pull=never", "--network", "none", localTwin, "rtk", "--version"))

	export := sh.Try("bash", "-c", `docker export "$(docker create --pull=never --network none `+localImage+` sh)" | rtk-inject add - ./out.tar`)
	if export.Code != 1 || !strings.Contains(export.Stderr, "docker export") {
		t.Errorf("a bare filesystem: %+v", export)
	}
}
