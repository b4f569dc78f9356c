// Package rtk finds the rtk on this machine, and asks it for rewrites and for its version.
package rtk

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// MaxCommand is the greatest length of a command, before and after its rewrite. Linux
// limits one argument to 128 KiB, and agents add their own text and quoting.
const MaxCommand = 32 << 10

// A Program is the rtk on this machine.
type Program struct {
	Path string

	getenv func(string) string
}

// Find returns the rtk that RTK_BIN names, or else the one on PATH.
func Find(getenv func(string) string) (Program, error) {
	onPath, found := proc.LookPath("rtk", getenv("PATH"))
	chosen := strings.TrimSpace(getenv("RTK_BIN"))
	if chosen == "" {
		if !found {
			return Program{}, errors.New("rtk is not on PATH; install it with `rtk-inject host install local`, or set RTK_BIN")
		}
		return Program{onPath, getenv}, nil
	}
	file := chosen
	if !strings.Contains(chosen, "/") {
		file, _ = proc.LookPath(chosen, getenv("PATH"))
	}
	if !filepath.IsAbs(file) || !proc.IsProgram(file) {
		return Program{}, fmt.Errorf("RTK_BIN=%s is not a program; set it to the absolute path of rtk, or unset it", chosen)
	}
	return Program{file, getenv}, nil
}

// Rewrite runs `rtk rewrite` in dir, and returns rtk's replacement for the command. It
// returns nil if rtk has none.
func (p Program) Rewrite(ctx context.Context, dir, command string) (*shell.Script, error) {
	out, exit, err := p.run(ctx, dir, "rewrite", "--", command)
	if err != nil {
		return nil, fmt.Errorf("%s rewrite: %w", p.Path, err)
	}
	out = strings.TrimSpace(out)
	switch {
	case exit > 3:
		return nil, fmt.Errorf("%s rewrite: unexpected exit code %d", p.Path, exit)
	case exit == 1, exit == 2, out == "", out == strings.TrimSpace(command):
		return nil, nil
	}
	rewrite, err := validate(out)
	if err != nil {
		return nil, fmt.Errorf("%s rewrite: its answer %w", p.Path, err)
	}
	return rewrite, nil
}

// validate parses rtk's answer, and refuses one that is not a command that calls rtk,
// such as the usage text of another program with that name.
func validate(rewrite string) (*shell.Script, error) {
	if len(rewrite) > MaxCommand {
		return nil, errors.New("is too long")
	}
	if !utf8.ValidString(rewrite) || strings.ContainsRune(rewrite, 0) {
		return nil, errors.New("is not text")
	}
	script, err := shell.Parse(rewrite)
	if err != nil {
		return nil, fmt.Errorf("does not parse: %w", err)
	}
	if !script.Any(func(c shell.Command) bool {
		return slices.ContainsFunc(c.Forms()[0], func(word string) bool { return path.Base(word) == "rtk" })
	}) {
		return nil, errors.New("does not call rtk")
	}
	return script, nil
}

// run starts rtk with the variables that it needs to find its rules, and none of the
// agent's secrets. It returns rtk's standard output and exit code.
func (p Program) run(ctx context.Context, dir string, args ...string) (string, int, error) {
	env := proc.Environ(p.getenv,
		"HOME", "PATH", "USER", "LOGNAME", "LANG", "LC_ALL", "TMPDIR",
		"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME",
		"CLAUDE_CONFIG_DIR", "RTK_TELEMETRY_DISABLED", "RTK_DB_PATH", "RTK_HOOK_AUDIT")
	return proc.Run(ctx, dir, env, append([]string{p.Path}, args...)...)
}
