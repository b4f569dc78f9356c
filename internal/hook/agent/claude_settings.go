package agent

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

func claudeHome(site Site) string { return homeDir(site.Getenv, "CLAUDE_CONFIG_DIR", ".claude") }

// claudeProject returns the folder in which Claude Code was started.
func claudeProject(site Site) string { return cmp.Or(site.Getenv("CLAUDE_PROJECT_DIR"), site.Dir) }

// claudeDirs lists the existing .claude folders that apply to a session. In a git
// worktree, Claude Code also reads the one in the main checkout.
func claudeDirs(site Site) []string {
	dirs := projectDirs(site.Dir, ".claude")
	project := claudeProject(site)
	for _, root := range []string{project, mainCheckout(project)} {
		if root != "" {
			dirs = append(dirs, filepath.Join(root, ".claude"))
		}
	}
	return existing(append(dirs, claudeHome(site)))
}

// mainCheckout returns the main checkout of the git worktree that contains dir, or
// "" if dir is not in a linked worktree.
func mainCheckout(dir string) string {
	dir, _ = filepath.Abs(dir) // If this fails, no worktree is found.
	root := shell.ProjectRoot(dir, ".git")
	link, _ := readOptional(filepath.Join(root, ".git")) // In a main checkout .git is a folder, so this reads nothing.
	gitDir, isLink := strings.CutPrefix(strings.TrimSpace(string(link)), "gitdir: ")
	if !isLink {
		return ""
	}
	gitDir = shell.In(root, gitDir)
	common, _ := readOptional(filepath.Join(gitDir, "commondir")) // A submodule also has a .git file, but no commondir.
	if len(common) == 0 {
		return ""
	}
	return strings.TrimSuffix(shell.In(gitDir, strings.TrimSpace(string(common))), "/.git")
}

func claudeManagedDirs() []string {
	return existing([]string{"/etc/claude-code", "/Library/Application Support/ClaudeCode"})
}

// claudeSettings lists the files that may hold settings, with the managed ones last.
func claudeSettings(site Site) []string {
	files := within(claudeDirs(site), "settings.json", "settings.local.json")
	if home := claudeHome(site); slices.Contains(files, filepath.Join(home, "settings.json")) {
		files = append(files, filepath.Join(home, "remote-settings.json")) // This is a cached copy of an organisation's settings.
	}
	for _, dir := range claudeManagedDirs() {
		files = append(files, filepath.Join(dir, "managed-settings.json"))
		files = append(files, filesIn(".json", filepath.Join(dir, "managed-settings.d"))...)
	}
	return files
}

func isManaged(file string) bool { return strings.Contains(file, "/managed-settings.") }

// claudeSources reads every settings file, and every use of a flag that gives
// settings as JSON or names a file of them.
func claudeSources(site Site) ([]settingsSource, error) {
	sources, err := readSources(claudeSettings(site))
	if err != nil {
		return nil, err
	}
	for _, value := range singleFlagValues(site.args(), "--settings", "--managed-settings") {
		var settings gjson.Result
		if file := shell.In(claudeProject(site), value); strings.HasPrefix(strings.TrimSpace(value), "{") {
			settings, err = parseJSON(commandLine, []byte(value))
		} else if info, statErr := os.Stat(file); statErr != nil || !info.Mode().IsRegular() {
			err = fmt.Errorf("%s names the settings file %s, which can no longer be read", commandLine, file)
		} else {
			settings, err = readSettings(file)
		}
		if err != nil {
			return nil, err
		}
		sources = append(sources, settingsSource{commandLine, settings})
	}
	return sources, nil
}
