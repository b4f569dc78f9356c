package cache

import (
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
)

// The ledger spares Trim a listing of every entry. It is a row of 32-bit sizes
// in KiB: the cache's at its last listing, then that of each entry put since.
// Processes that race may lose a row, so a long ledger is no longer believed.
const (
	ledgerRow     = 4
	maxLedgerRows = 8192
	// minLedgerEntries is the size from which a listing costs enough to keep one.
	minLedgerEntries = 128
)

func (d Dir) ledgerPath() string { return filepath.Join(string(d), formatDir, "ledger") }

// noteSize appends a row. Without os.O_CREATE among the flags, a missing ledger stays missing.
func (d Dir) noteSize(size int64, flags int) {
	f, err := os.OpenFile(d.ledgerPath(), os.O_WRONLY|os.O_APPEND|flags, 0o600)
	if err != nil {
		return
	}
	defer f.Close()
	_, _ = f.Write(binary.BigEndian.AppendUint32(nil, uint32(min(size>>10+1, math.MaxUint32))))
}

// knownToFit reports whether the ledger shows a cache of at most maxBytes.
func (d Dir) knownToFit(maxBytes int64) bool {
	rows, err := os.ReadFile(d.ledgerPath())
	if err != nil || len(rows) == 0 || len(rows)%ledgerRow != 0 {
		return false
	}
	var kib int64
	for i := 0; i < len(rows); i += ledgerRow {
		kib += int64(binary.BigEndian.Uint32(rows[i:]))
	}
	return len(rows) <= maxLedgerRows*ledgerRow && kib<<10 <= maxBytes
}
