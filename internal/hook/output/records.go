package output

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
)

const (
	turnPrefix   = "turn-v1-"
	streamPrefix = "raw-stream-v1-"

	recordAge = 48 * time.Hour
	lockLimit = 5 * time.Second
)

// records is the folder in which one call of the hook leaves notes for later ones:
// how many bytes a turn has shown, and which running commands are bypassed.
type records string

func openRecords(getenv func(string) string) records {
	return records(settings.StateFolder(getenv, "RTK_CODEX_BUDGET_DIR", "budgets"))
}

// path names a record by a hash, so that an agent's ids never become part of a path.
func (r records) path(prefix, session, id string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", session, id))
	return filepath.Join(string(r), fmt.Sprintf("%s%x.json", prefix, sum[:12]))
}

// prepare creates the folder for a record. If the record is new, it also removes the expired ones.
func (r records) prepare(record string) error {
	if r == "" {
		return errors.New("there is no folder for the budgets' records: set HOME")
	}
	if _, err := os.Stat(record); err == nil {
		return nil
	}
	r.removeOlderThan(recordAge)
	return os.MkdirAll(string(r), 0o700)
}

func (r records) removeOlderThan(age time.Duration) {
	entries, _ := os.ReadDir(string(r)) // it may not exist yet
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), turnPrefix) || strings.HasPrefix(entry.Name(), streamPrefix) {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) >= age {
				_ = os.Remove(filepath.Join(string(r), entry.Name())) // another call may have removed it
			}
		}
	}
}

// markBypassed records that a running command is bypassed, so that later polls of it are not cut.
func (r records) markBypassed(session, stream string) error {
	if stream == "" {
		return nil
	}
	record := r.path(streamPrefix, session, stream)
	if err := r.prepare(record); err != nil {
		return err
	}
	return os.WriteFile(record, []byte("{}\n"), 0o600)
}

func (r records) isBypassed(session, stream string) bool {
	_, err := os.Stat(r.path(streamPrefix, session, stream))
	return r != "" && stream != "" && err == nil
}

// A turnCount holds the bytes that one turn has shown, under a file lock. The zero
// value holds no lock, and is never saved.
type turnCount struct {
	lock  *flock.Flock
	Bytes int `json:"visible_bytes"`
}

// lockTurn locks and reads a turn's count, so that parallel calls see each other's
// bytes. If it cannot, the count is zero, and only the limits on one output apply.
func (r records) lockTurn(ctx context.Context, session, turn string) turnCount {
	record := r.path(turnPrefix, session, turn)
	if r.prepare(record) != nil {
		return turnCount{}
	}
	ctx, cancel := context.WithTimeout(ctx, lockLimit)
	defer cancel()
	count := turnCount{lock: flock.New(record, flock.SetPermissions(0o600))}
	if _, err := count.lock.TryLockContext(ctx, time.Millisecond); err != nil {
		return turnCount{}
	}
	if data, err := os.ReadFile(record); err != nil || json.Unmarshal(data, &count) != nil {
		count.Bytes = 0 // a new or damaged record
	}
	return count
}

// addAndUnlock adds the bytes that the model will see to the count, and saves it.
func (c turnCount) addAndUnlock(shown int) {
	if c.lock == nil {
		return
	}
	defer c.lock.Close()
	c.Bytes += shown
	data, _ := json.Marshal(c)                   // a number always encodes
	_ = os.WriteFile(c.lock.Path(), data, 0o600) // if this fails, later outputs are only cut less
}
