//go:build e2e

package rig

import (
	"fmt"
	"path/filepath"
	"syscall"
)

// Not every machine can run these two daemons, so a test skips where they do
// not start, and nothing required depends on them.

// UseContainerd starts a containerd of its own, and puts its ctr on the
// shell's PATH. It returns the socket.
func (s *Shell) UseContainerd() string {
	s.T.Helper()
	socket := s.Path("containerd.sock")
	config := s.Write("containerd.toml", fmt.Sprintf(`version = 2
root = %q
state = %q
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
[grpc]
address = %q
`, s.Path("containerd"), s.Path("containerd-state"), socket))
	if _, err := s.Daemon(s.Command("containerd", "--config", config), "unix", socket); err != nil {
		s.T.Skip(err)
	}
	s.Write("bin/ctr", fmt.Sprintf("#!/bin/sh\nexec /usr/bin/ctr --address %s \"$@\"\n", socket))
	return socket
}

// UseDocker starts a Docker engine of its own, without networking, and puts
// its docker on the shell's PATH.
func (s *Shell) UseDocker() {
	s.T.Helper()
	containerd, socket, docker := s.UseContainerd(), s.Path("docker.sock"), filepath.Join(toolsDir(), "docker/usr")
	config := s.Write("daemon.json", fmt.Sprintf(`{"deprecated-key-path": %q}`, s.Path("key.json")))
	s.T.Cleanup(func() {
		for _, mount := range []string{"docker-run/netns/default", "docker"} {
			_ = syscall.Unmount(s.Path(mount), syscall.MNT_DETACH)
		}
	})
	cmd := s.Command(docker+"/sbin/dockerd", "--config-file", config, "--host", "unix://"+socket, "--containerd", containerd,
		"--data-root", s.Path("docker"), "--exec-root", s.Path("docker-run"), "--pidfile", s.Path("docker.pid"),
		"--iptables=false", "--bridge=none", "--ip-forward=false", "--ip-masq=false", "--userland-proxy=false", "--default-ulimit", "nofile=1024:1024")
	if _, err := s.Daemon(cmd, "unix", socket); err != nil {
		s.T.Skip(err)
	}
	s.Write("bin/docker", fmt.Sprintf("#!/bin/sh\nexec %s/bin/docker --host unix://%s \"$@\"\n", docker, socket))
	if r := s.Try("docker", "info"); r.Code != 0 {
		s.T.Skip("dockerd did not start: " + r.Stderr)
	}
}
