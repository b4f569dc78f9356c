package cache

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func size(t *testing.T, d Dir) int64 {
	t.Helper()
	files, err := d.list(kinds...)
	if err != nil {
		t.Fatal(err)
	}
	return totalSize(files)
}

func put(t *testing.T, d Dir, key string, size int) {
	t.Helper()
	if err := d.Put(Scans, key, make([]byte, size)); err != nil {
		t.Fatal(err)
	}
}

func TestTrimHoldsTheLimitAndSeldomLists(t *testing.T) {
	const limit, puts = 1 << 20, 600
	d, listings := Dir(t.TempDir()), 0
	for i := range puts {
		put(t, d, fmt.Sprint(i), 4000)
		if i >= minLedgerEntries && !d.knownToFit(limit) {
			listings++
		}
		d.Trim(limit, time.Time{})
		if i%20 == 0 && size(t, d) > limit {
			t.Fatalf("after %d entries the cache has %d bytes", i+1, size(t, d))
		}
	}
	if listings > puts/10 || size(t, d) < limit*8/10 {
		t.Errorf("%d listings for %d entries, which left %d bytes", listings, puts, size(t, d))
	}
}

func TestTrimTrustsAWholeLedgerOnly(t *testing.T) {
	for name, test := range map[string]struct {
		ledger []byte
		lists  bool
	}{
		"whole":    {[]byte{0, 0, 0, 1}, false},
		"empty":    {nil, true},
		"torn":     {[]byte{0, 0, 0, 1, 0}, true},
		"too long": {make([]byte, (maxLedgerRows+1)*ledgerRow), true},
	} {
		d := Dir(t.TempDir())
		put(t, d, "large", 8<<10)
		if err := os.WriteFile(d.ledgerPath(), test.ledger, 0o600); err != nil {
			t.Fatal(err)
		}
		d.Trim(4<<10, time.Time{})
		if pruned := size(t, d) == 0; pruned != test.lists {
			t.Errorf("with a ledger that is %s, pruned is %v", name, pruned)
		}
	}
}

func TestPruneLeavesOtherFiles(t *testing.T) {
	d := Dir(t.TempDir())
	put(t, d, "entry", 1)
	other := filepath.Join(d.folder(Scans), "passport.pdf")
	if err := os.WriteFile(other, nil, 0o600); err != nil {
		t.Fatal(err)
	}

	entries, _, err := d.Prune(0, time.Now().Add(time.Hour))

	if _, statErr := os.Stat(other); entries != 1 || err != nil || statErr != nil {
		t.Errorf("removed %d entries: %v, %v", entries, err, statErr)
	}
}
