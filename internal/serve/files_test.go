package serve

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
)

func TestUnsavedFilesAreBoundedAndSavedLater(t *testing.T) {
	dir := t.TempDir()
	obstacle := filepath.Join(dir, "blobs")
	if err := os.WriteFile(obstacle, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	f := newFiles(filepath.Join(dir, "tmp"), slog.New(slog.DiscardHandler))
	path := func(i int) string { return filepath.Join(obstacle, fmt.Sprint(i)) }
	large := bytesContent([]byte("data"))
	large.memory = maxUnsavedBytes / 2
	for _, i := range []int{0, 1, 1, 2} {
		f.write(path(i), large)
	}
	f.saveUnsaved()
	if f.use(path(0)) || !f.hasSize(path(1), 4) || !f.hasSize(path(2), 4) {
		t.Fatalf("memory holds %q, want the last two", f.unsaved.Keys())
	}

	os.Remove(obstacle)
	f.saveUnsaved()
	if data, err := os.ReadFile(path(2)); string(data) != "data" || f.unsavedBytes != 0 {
		t.Errorf("the disk has %q (%v), and %d bytes are still held", data, err, f.unsavedBytes)
	}
}
