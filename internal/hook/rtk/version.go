package rtk

import (
	"context"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
)

// Version returns rtk's version, such as "0.50.0". The answer is cached on disk, so rtk
// is asked again only when its path, size or modification time changes.
func (p Program) Version(ctx context.Context) (string, error) {
	info, err := os.Stat(p.Path)
	if err != nil {
		return "", err
	}
	key := fmt.Sprintf("%s\n%d %d\n", p.Path, info.Size(), info.ModTime().UnixNano())
	cache := p.cacheFile()
	if data, err := os.ReadFile(cache); err == nil {
		// An entry that lacks its final newline is still being written by another process.
		if line, ok := strings.CutPrefix(string(data), key); ok && strings.HasSuffix(line, "\n") {
			if version, ok := ParseVersion(line); ok {
				return version, nil
			}
		}
	}
	out, exit, err := p.run(ctx, "", "--version")
	if err != nil {
		return "", fmt.Errorf("%s --version: %w", p.Path, err)
	}
	version, ok := ParseVersion(out)
	if !ok || exit != 0 {
		return "", fmt.Errorf("%s --version: printed %.40q and exited %d; is it another program named rtk?", p.Path, out, exit)
	}
	if cache != "" && os.MkdirAll(filepath.Dir(cache), 0o700) == nil {
		_ = os.WriteFile(cache, []byte(key+"rtk "+version+"\n"), 0o600) // If this fails, the next call asks rtk again.
	}
	return version, nil
}

func (p Program) cacheFile() string {
	dir := settings.CacheDir(p.getenv)
	if dir == "" {
		return ""
	}
	hash := fnv.New64a()
	hash.Write([]byte(p.Path))
	return filepath.Join(dir, fmt.Sprintf("version-v1-%x", hash.Sum64()))
}

// ParseVersion reads the output of `rtk --version`.
func ParseVersion(output string) (string, bool) {
	const allowed = "0123456789.-+_() abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	version, ok := strings.CutPrefix(strings.TrimRight(output, "\n"), "rtk ")
	return version, ok && version != "" && len(version) <= 64 && strings.Trim(version, allowed) == ""
}
