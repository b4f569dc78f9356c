package proc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// CallerArgs returns the command line of the agent that started this process, skipping
// any shells between the two. It returns nil if the operating system does not reveal it.
func CallerArgs() []string {
	const mostShells = 4
	pid := os.Getppid()
	for range mostShells {
		args := commandLine(pid)
		if len(args) == 0 || !isShellOrTimeout(args[0]) {
			return args
		}
		pid = parent(pid)
	}
	return nil
}

func isShellOrTimeout(program string) bool {
	name := strings.TrimPrefix(filepath.Base(program), "-") // A login shell's name starts with a dash.
	return slices.Contains([]string{"sh", "ash", "bash", "dash", "fish", "zsh", "timeout"}, name)
}
