package publishguard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
)

const approvalsVersion = 1

// An Approval records that the owner allows the image with this digest to be pushed to
// this tag.
type Approval struct {
	Destination string    `json:"destination"`
	Digest      string    `json:"digest"`
	Time        time.Time `json:"time"`
}

type approvalsFile struct {
	Version   int        `json:"version"`
	Approvals []Approval `json:"approvals"`
}

// Destination expands an image's name to REGISTRY/REPOSITORY:TAG, the form in which
// approvals store it.
func Destination(name string) (string, error) {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:[]"
	r := parseReference(name)
	if isFile(name) || r.tag == "" || strings.Trim(name, allowed) != "" || strings.Contains(r.repository+"/", "//") {
		return "", fmt.Errorf("%q is not REGISTRY/REPOSITORY:TAG", name)
	}
	return r.String(), nil
}

// CheckDigest returns an error unless the digest is "sha256:" followed by 64 lower-case
// hex digits.
func CheckDigest(digest string) error {
	if hex, ok := strings.CutPrefix(digest, "sha256:"); !ok || len(hex) != 64 || strings.Trim(hex, "0123456789abcdef") != "" {
		return fmt.Errorf("%q is not sha256: and 64 hex digits", digest)
	}
	return nil
}

func approvalsPath(getenv func(string) string) (string, error) {
	dir := settings.StateDir(getenv)
	if dir == "" {
		return "", errors.New("cannot find the approvals: set HOME")
	}
	return filepath.Join(dir, "approvals.json"), nil
}

// Approvals lists the approvals of images, the oldest first.
func Approvals(getenv func(string) string) ([]Approval, error) {
	path, err := approvalsPath(getenv)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var file approvalsFile
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("%s: %w; correct or remove the file", path, err)
	}
	if file.Version != approvalsVersion {
		return nil, fmt.Errorf("%s: version %d is not known; update rtk-hook", path, file.Version)
	}
	return file.Approvals, nil
}

// Approve records the digest that may be pushed to a destination, replacing any earlier
// approval. An empty digest revokes the approval. It returns the digest that was
// approved before, or "".
func Approve(ctx context.Context, getenv func(string) string, destination, digest string) (earlier string, err error) {
	path, err := approvalsPath(getenv)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return "", fmt.Errorf("lock %s: %w", path, err)
	}
	all, err := Approvals(getenv)
	if err != nil {
		return "", err
	}
	if i := indexOf(all, destination); i >= 0 {
		earlier = all[i].Digest
		all = slices.Delete(all, i, i+1)
	}
	if digest != "" {
		all = append(all, Approval{destination, digest, time.Now().UTC().Truncate(time.Second)})
	}
	data, err := json.MarshalIndent(approvalsFile{approvalsVersion, all}, "", "  ")
	if err != nil {
		return "", err
	}
	return earlier, renameio.WriteFile(path, append(data, '\n'), 0o600)
}

func indexOf(all []Approval, destination string) int {
	return slices.IndexFunc(all, func(a Approval) bool { return a.Destination == destination })
}
