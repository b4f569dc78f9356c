package output

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
)

const (
	timeLayout = "20060102T150405Z"
	maxName    = 96
	idLength   = 12 // hex digits of the SHA-256

	finished   = ".txt"
	unfinished = ".part"
)

// A Store is a folder of artifacts. An artifact is the whole output of a command that was cut.
type Store struct {
	Dir     string        // "" if the environment names no folder, as when HOME is unset
	MaxAge  time.Duration // of one artifact
	MaxSize int64         // of all artifacts together, in bytes
}

// Open returns the user's store, without reading or creating its folder.
func Open(getenv func(string) string, s settings.Settings) Store {
	return Store{
		Dir:     settings.StateFolder(getenv, "RTK_CODEX_ARTIFACT_DIR", "artifacts"),
		MaxAge:  time.Duration(s.ArtifactDays) * 24 * time.Hour,
		MaxSize: int64(s.ArtifactMiB) << 20,
	}
}

// A Saved gives the path and the digest of a finished artifact.
type Saved struct {
	Path   string
	SHA256 string
}

// ID returns the short name of the artifact, which [Store.Find] accepts.
func (s Saved) ID() string { return s.SHA256[:min(idLength, len(s.SHA256))] }

// A Draft is an artifact that is being written.
type Draft struct {
	store Store
	root  *os.Root
	file  *os.File
	stem  string
	name  string
	hash  hash.Hash
}

// Create opens a new file for the output of one tool call, inside the given nested
// folders. The call's ID and the folder names come from the agent, so they are made safe
// for use in a path.
func (s Store) Create(call string, folders ...string) (_ *Draft, err error) {
	if s.Dir == "" {
		return nil, errors.New("there is no folder for artifacts: set HOME")
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, err
	}
	d := &Draft{store: s, hash: sha256.New()}
	if d.root, err = os.OpenRoot(s.Dir); err != nil {
		return nil, err
	}
	dir := ""
	for _, folder := range folders {
		dir = filepath.Join(dir, safeName(folder))
	}
	d.stem = filepath.Join(dir, time.Now().UTC().Format(timeLayout)+"-"+safeName(call)+"-")
	d.name = fmt.Sprintf("%s%0*x%s", d.stem, idLength, rand.Uint64N(1<<(4*idLength)), unfinished)
	// Try a few times, because another process that is pruning the store may remove the new
	// folder while it is still empty.
	for range 3 {
		if err = d.root.MkdirAll(dir, 0o700); err == nil {
			if d.file, err = d.root.OpenFile(d.name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
				return d, nil
			}
		}
	}
	d.root.Close()
	return nil, fmt.Errorf("%s: %w", s.Dir, err)
}

// safeName turns an id into a file name that is short and cannot leave its folder.
func safeName(id string) string {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
	name := []byte(cmp.Or(id[:min(len(id), maxName)], "unknown"))
	for i, c := range name {
		if strings.IndexByte(allowed, c) < 0 || i == 0 && c == '.' {
			name[i] = '_'
		}
	}
	return string(name)
}

func (d *Draft) Write(p []byte) (int, error) {
	n, err := d.file.Write(p)
	d.hash.Write(p[:n])
	return n, err
}

// ReadAt reads back what was written.
func (d *Draft) ReadAt(p []byte, offset int64) (int, error) { return d.file.ReadAt(p, offset) }

// Saved returns the path and the digest that the artifact gets if it is committed now.
func (d *Draft) Saved() Saved {
	sum := hex.EncodeToString(d.hash.Sum(nil))
	return Saved{filepath.Join(d.store.Dir, d.finalName(sum)), sum}
}

func (d *Draft) finalName(sum string) string { return d.stem + sum[:idLength] + finished }

// Commit renames the finished file to its final name, and then removes any older saved
// outputs that are over the store's limits.
func (d *Draft) Commit() error {
	saved := d.Saved()
	if err := d.root.Rename(d.name, d.finalName(saved.SHA256)); err != nil {
		return err
	}
	_, _ = d.store.Prune(saved.Path) // If pruning fails, the next commit tries again.
	return nil
}

// Close removes the artifact unless it was committed.
func (d *Draft) Close() {
	d.file.Close()
	_ = d.root.Remove(d.name) // After a commit the temporary name is gone, so this removes nothing.
	d.root.Close()
}
