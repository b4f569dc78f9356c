package extras

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/version"
	"github.com/rtk-inject/rtk-inject/verify"
)

const (
	hookName   = "rtk-hook"
	maxHookMiB = 256
)

// hookTool returns a tool for rtk-hook, with one build for each of the given executables. If
// none are given, it uses the builds that were installed with this program.
func hookTool(files []string) (tool, error) {
	t := tool{Tool: verify.Tool{Name: hookName}, License: "Apache-2.0"}
	given := len(files) > 0
	if !given {
		files, t.Version = installedHooks(), version.String()
	}
	for _, file := range files {
		b, err := hookBuild(file)
		i := slices.IndexFunc(t.Builds, func(other verify.ToolBuild) bool { return other.Arch == b.Arch })
		switch {
		case err == nil && i < 0:
			t.Builds = append(t.Builds, b)
		case !given: // Nothing is installed at this path, or it is a build for macOS.
		case err != nil:
			return t, fmt.Errorf("read %s from %s: %w", hookName, file, err)
		case t.Builds[i].SHA256 != b.SHA256:
			return t, fmt.Errorf("%s and %s are different builds for %s; pass one", t.Builds[i].From, file, b.Arch)
		}
	}
	if len(t.Builds) == 0 {
		return t, ErrNoHook
	}
	return t, nil
}

func hookBuild(file string) (verify.ToolBuild, error) {
	data, err := text.ReadFile(file, maxHookMiB)
	if err != nil {
		return verify.ToolBuild{}, err
	}
	facts, err := verify.ReadELF(data)
	return verify.ToolBuild{Arch: facts.Arch, From: file, SHA256: digest.FromBytes(data).Encoded()}, err
}

// installedHooks returns the paths at which packaging/install.sh puts the Linux builds,
// followed by the path at which `go install` puts rtk-hook.
func installedHooks() []string {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return nil
	}
	prefix := filepath.Join(self, "../../libexec/rtk-inject", hookName)
	return []string{prefix + "-linux-amd64", prefix + "-linux-arm64", filepath.Join(self, "..", hookName)}
}

var hookPath = path.Join(path.Dir(rootfs.RTKPath), hookName)
