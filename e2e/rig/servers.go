//go:build e2e

package rig

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// FreeAddress returns 127.0.0.1:PORT for a server to listen on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}

// Daemon starts cmd and waits until it accepts connections at address. It is
// stopped when the test ends, or earlier by stop. The error holds its output.
func (s *Shell) Daemon(cmd *exec.Cmd, network, address string) (stop func(), err error) {
	log, err := os.CreateTemp(s.Dir, "log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	go func() { _ = cmd.Wait(); close(exited) }()
	stop = func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		defer time.AfterFunc(15*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		<-exited
	}
	s.T.Cleanup(stop)
	for range 1500 {
		if conn, err := net.Dial(network, address); err == nil {
			return stop, conn.Close()
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-exited:
		}
		break
	}
	output, _ := os.ReadFile(log.Name())
	return nil, fmt.Errorf("%q did not start:\n%s", cmd.Args, output)
}

// Registry starts Debian's docker-registry, and returns its HOST:PORT. Settings
// are its own REGISTRY_* variables.
func (s *Shell) Registry(settings ...string) string {
	s.T.Helper()
	address := FreeAddress(s.T)
	s.RegistryAt(address, settings...)
	return address
}

// RegistryAt is Registry at a given address, whose storage outlives stop.
func (s *Shell) RegistryAt(address string, settings ...string) (stop func()) {
	s.T.Helper()
	config := s.Write("registry-"+address+".yml", fmt.Sprintf(`version: 0.1
log: {level: error, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: %q}, delete: {enabled: true}}
http: {addr: %q}
`, s.Path("registry-"+address), address))
	cmd := s.Command("docker-registry", "serve", config)
	cmd.Env = append([]string{"PATH=/usr/bin:/bin"}, settings...)
	stop, err := s.Daemon(cmd, "tcp", address)
	if err != nil {
		s.T.Fatal(err)
	}
	return stop
}
