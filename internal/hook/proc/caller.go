package proc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// CallerArgs returns the command line of the program that started this one,
// passing over shells. It returns nil if the system does not show it.
func CallerArgs() []string {
	const mostShells = 4
	pid := os.Getppid()
	for range mostShells {
		args := commandLine(pid)
		if len(args) == 0 || !isGoBetween(args[0]) {
			return args
		}
		pid = parent(pid)
	}
	return nil
}

func isGoBetween(program string) bool {
	name := strings.TrimPrefix(filepath.Base(program), "-") // as a login shell is named
	return slices.Contains([]string{"sh", "ash", "bash", "dash", "fish", "zsh", "timeout"}, name)
}
