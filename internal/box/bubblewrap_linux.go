package box

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// bubblewrap is an installed bwrap that is known to work.
type bubblewrap struct {
	path  string
	help  string              // the output of --help, which shows the options that this version has
	guest *syscall.Credential // the host's user that bwrap runs as, or nil for our own
}

// findBubblewrap looks for bwrap on PATH, and checks that it can create a sandbox here.
func findBubblewrap(ctx context.Context, guest *syscall.Credential) (*bubblewrap, error) {
	path, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, fmt.Errorf("%w: bubblewrap (bwrap) is not on PATH; install it, as with `apt install bubblewrap`", ErrUnavailable)
	}
	b := &bubblewrap{path: path, guest: guest}
	help, _ := b.command(ctx, "--help").Output() // if it cannot run, the next call says why
	b.help = string(help)

	// Try a command that does not exist, in an empty sandbox. If bwrap gets as far as
	// failing to execute it, everything before that has worked.
	out, err := b.command(ctx, append(b.isolation(Limits{}), "--", "/none")...).CombinedOutput()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if !strings.Contains(string(out), "execvp /none") {
		reason := strings.TrimSpace(string(out))
		if reason == "" {
			reason = fmt.Sprintf("%s did not set up a sandbox (%v)", path, err)
		}
		return nil, fmt.Errorf("%w: %s; bubblewrap 0.5 or later must be allowed to make user namespaces without privileges, which containers and AppArmor often forbid (see docs/reference/rtk-inject.md)", ErrUnavailable, reason)
	}
	return b, nil
}

func (b *bubblewrap) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, b.path, args...)
	// Give bubblewrap an empty environment, because a command in the box could read it. Also
	// give it a process group of its own, so that Ctrl-C reaches only us and we can shut the
	// box down cleanly.
	cmd.Env, cmd.Dir = []string{}, "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: b.guest, Setpgid: true}
	return cmd
}

// isolation returns the options of bwrap that isolate a box. They must follow the
// option that mounts its root. No option is needed for no_new_privs, which is always set.
func (b *bubblewrap) isolation(limits Limits) []string {
	args := []string{
		"--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--new-session", "--die-with-parent",
		"--hostname", "box", "--proc", "/proc", "--dev", "/dev",
	}
	if strings.Contains(b.help, "--disable-userns") { // in a nested user namespace, a command would regain capabilities
		args = append(args, "--disable-userns")
	}
	for _, dir := range []string{"/tmp", "/run", "/dev/shm"} {
		if limits.Memory > 0 && strings.Contains(b.help, "--size") {
			args = append(args, "--size", strconv.FormatInt(limits.Memory, 10))
		}
		args = append(args, "--perms", "1777", "--tmpfs", dir)
	}
	return append(args, "--remount-ro", "/dev") // /dev is a tmpfs too, and writes there would escape the memory limit
}
