//go:build e2e

package rig

import (
	"fmt"
	"syscall"
)

// UsePodman puts a podman and a buildah on the shell's PATH that keep their
// images in its folder, under the overlay driver.
func (s *Shell) UsePodman() {
	s.T.Helper()
	// runc and these limits work on hybrid cgroups and in CI containers too.
	conf := s.Write("containers.conf", fmt.Sprintf(`[containers]
netns = "none"
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
tmp_dir = %q
`, s.Path("libpod")))
	s.Env = append(s.Env, "CONTAINERS_CONF="+conf, "BUILDAH_RUNTIME=runc")
	for _, tool := range []string{"podman", "buildah"} {
		s.Write("bin/"+tool, fmt.Sprintf("#!/bin/sh\nCONTAINERS_CONF=%s exec /usr/bin/%s --root %s --runroot %s --storage-driver overlay \"$@\"\n",
			conf, tool, s.Path("storage"), s.Path("run")))
	}
	s.T.Cleanup(func() {
		s.Try("podman", "rm", "--all", "--force", "--time", "0")
		_ = syscall.Unmount(s.Path("storage/overlay"), syscall.MNT_DETACH)
	})
}

// Debian returns a real Debian 12 base, as oci:DIR:TAG. Tests only read it.
func (s *Shell) Debian() string { return "oci:" + Tool(s.T, "debian-oci") + ":12" }

// PushDebian copies the Debian base to a registry without TLS.
func (s *Shell) PushDebian(ref string) {
	s.T.Helper()
	s.Run("skopeo", "copy", "--quiet", "--dest-tls-verify=false", s.Debian(), "docker://"+ref)
}

// LoadDebian gives podman the Debian base under a name.
func (s *Shell) LoadDebian(name string) {
	s.T.Helper()
	s.Run("skopeo", "copy", "--quiet", s.Debian(), fmt.Sprintf("containers-storage:[overlay@%s+%s]%s", s.Path("storage"), s.Path("run"), name))
}

// InContainer runs a script in a login shell of an image, pulled without TLS.
func (s *Shell) InContainer(image, script string) string {
	s.T.Helper()
	return s.Run("podman", "run", "--rm", "--quiet", "--network", "none", "--tls-verify=false", image, "bash", "-lc", script)
}
