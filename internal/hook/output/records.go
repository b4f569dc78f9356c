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

// records is the path of the folder in which the hook keeps state between calls. Its files
// record how many bytes of output each turn has shown, and which running commands must not
// have their output cut.
type records string

func openRecords(getenv func(string) string) records {
	return records(settings.StateFolder(getenv, "RTK_CODEX_BUDGET_DIR", "budgets"))
}

// path returns the path of a record's file. The name is a hash, so that the IDs that an
// agent sends never become part of a path.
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
	entries, _ := os.ReadDir(string(r)) // The folder may not exist yet.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), turnPrefix) || strings.HasPrefix(entry.Name(), streamPrefix) {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) >= age {
				_ = os.Remove(filepath.Join(string(r), entry.Name())) // Another hook process may have removed it already.
			}
		}
	}
}

// markBypassed records that the output of a running command must not be cut. The agent's
// later polls for more output do not repeat the command line, so they rely on this record.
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

// A turnCount counts the bytes of output that the model has seen in one turn, and holds
// the lock on the file that stores that count. The zero value holds no lock, and is never
// saved.
type turnCount struct {
	lock  *flock.Flock
	Bytes int `json:"visible_bytes"`
}

// lockTurn locks and reads the count of bytes shown in a turn, so that parallel hook calls
// do not lose each other's updates. If that fails, the count is zero, and only the limits
// on a single output apply.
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
		count.Bytes = 0 // The record is new or damaged, so start counting again.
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
	data, _ := json.Marshal(c)                   // A number always encodes.
	_ = os.WriteFile(c.lock.Path(), data, 0o600) // If this fails, the count stays too low, so less output is cut.
}
