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

// books is the folder of what one call of the hook must know of earlier ones.
type books string

func openBooks(getenv func(string) string) books {
	return books(settings.StateFolder(getenv, "RTK_CODEX_BUDGET_DIR", "budgets"))
}

// record names a file by a hash, so that no id reaches a path.
func (b books) record(prefix, session, id string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", session, id))
	return filepath.Join(string(b), fmt.Sprintf("%s%x.json", prefix, sum[:12]))
}

// prepare makes room for a record. A new one is the occasion to drop the old.
func (b books) prepare(record string) error {
	if b == "" {
		return errors.New("there is no folder for the budgets' records: set HOME")
	}
	if _, err := os.Stat(record); err == nil {
		return nil
	}
	entries, _ := os.ReadDir(string(b)) // it may not exist yet
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), turnPrefix) || strings.HasPrefix(entry.Name(), streamPrefix) {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > recordAge {
				_ = os.Remove(filepath.Join(string(b), entry.Name())) // another call may have
			}
		}
	}
	return os.MkdirAll(string(b), 0o700)
}

// markRaw notes that a stream's later output is to stand, too.
func (b books) markRaw(session, stream string) error {
	if stream == "" {
		return nil
	}
	record := b.record(streamPrefix, session, stream)
	if err := b.prepare(record); err != nil {
		return err
	}
	return os.WriteFile(record, []byte("{}\n"), 0o600)
}

func (b books) isRaw(session, stream string) bool {
	_, err := os.Stat(b.record(streamPrefix, session, stream))
	return b != "" && stream != "" && err == nil
}

// A turnCount is the locked count of one turn. The zero one is kept nowhere.
type turnCount struct {
	lock  *flock.Flock
	Bytes int `json:"visible_bytes"`
}

// lockTurn makes parallel calls take turns, so that each sees the others' bytes.
// If it cannot, the count is zero, and the limits of the single call still hold.
func (b books) lockTurn(ctx context.Context, session, turn string) turnCount {
	record := b.record(turnPrefix, session, turn)
	if b.prepare(record) != nil {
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

// settle adds the bytes that the model will see, and unlocks the count.
func (c turnCount) settle(shown int) {
	if c.lock == nil {
		return
	}
	defer c.lock.Close()
	c.Bytes += shown
	data, _ := json.Marshal(c)                   // a number always encodes
	_ = os.WriteFile(c.lock.Path(), data, 0o600) // a lost count costs only savings
}
