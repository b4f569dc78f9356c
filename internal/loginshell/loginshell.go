// Package loginshell says what to do when a login shell does not find rtk, in
// the same words for `rtk-hook install`, `rtk-hook doctor` and `rtk-inject host`.
package loginshell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strings"
	"time"
)

// A Miss describes a login shell that does not find the wanted rtk.
type Miss struct {
	Shell       string
	RTK         string // the path of the wanted rtk
	Found       string // the path of another rtk that comes first on PATH, or ""
	BashProfile string // the profile in HOME that bash reads, if not .profile
}

// Problem says what is wrong.
func (m Miss) Problem() string {
	if m.Found != "" {
		return fmt.Sprintf("a login shell (%s) finds %s before %s", m.Shell, m.Found, m.RTK)
	}
	return fmt.Sprintf("a login shell (%s) does not find %s", m.Shell, m.RTK)
}

// Remedy returns an instruction that names a profile, and the line to add to that profile.
func (m Miss) Remedy() (step, line string) {
	dir := path.Dir(m.RTK)
	quoted := "'" + strings.ReplaceAll(dir, "'", `'\''`) + "'"
	file, line := ".profile", "export PATH="+quoted+`:"$PATH"`
	switch path.Base(m.Shell) {
	case "fish":
		file, line = ".config/fish/config.fish", "set -gx PATH '"+strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(dir)+"' $PATH"
	case "csh", "tcsh":
		file, line = ".login", "setenv PATH "+strings.ReplaceAll(quoted, "!", `\!`)+`:"$PATH"`
	case "bash":
		file = cmp.Or(m.BashProfile, file)
	case "zsh":
		file = ".zprofile"
	}
	if step = "add this line at the end of ~/" + file + ":"; m.Found != "" {
		step = "remove the other rtk, or " + step
	}
	return step, line
}

// Check starts a login shell on this machine, and asks it where rtk is. It returns nil if
// the shell finds the rtk at the given path, and otherwise says what it found.
func Check(ctx context.Context, shell, rtk string) (*Miss, error) {
	const mark = "rtk-is-at:"
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	// The command goes to standard input, because csh accepts -l only as its sole
	// option. It starts /bin/sh, so that it means the same in every shell.
	cmd := exec.CommandContext(ctx, shell, "-l")
	cmd.Stdin, cmd.WaitDelay = strings.NewReader(`/bin/sh -c 'echo "`+mark+`$(command -v rtk)"'`+"\n"), time.Second
	out, err := cmd.Output()
	_, answer, answered := strings.Cut(string(out), mark)
	if !answered {
		err = cmp.Or(err, errors.New("its profile ends before it runs a command"))
		return nil, fmt.Errorf("cannot tell whether a login shell (%s) finds rtk: %w", shell, err)
	}
	miss := &Miss{Shell: shell, RTK: rtk}
	miss.Found, _, _ = strings.Cut(answer, "\n")
	found, _ := os.Stat(miss.Found) // If this fails, found is nil, and SameFile below reports false.
	if wanted, err := os.Stat(rtk); err != nil || os.SameFile(found, wanted) {
		return nil, err
	}
	for _, name := range []string{".bash_login", ".bash_profile"} {
		if _, err := os.Stat(path.Join(os.Getenv("HOME"), name)); err == nil {
			miss.BashProfile = name
		}
	}
	return miss, nil
}
