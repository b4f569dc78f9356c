package layer

import (
	"archive/tar"
	"bytes"
	"strings"
	"testing"
)

// The tar ends after the header, so reading the file would be another error.
func TestAFileOverTheLimitIsRefusedUnread(t *testing.T) {
	var header bytes.Buffer
	if err := tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "rtk", Size: maxContentSize + 1}); err != nil {
		t.Fatal(err)
	}
	err := newUnpacker(names{"rtk": true}.freeze(), nil).unpack(t.Context(), &header)
	if err == nil || !strings.Contains(err.Error(), "over 8 GiB") {
		t.Errorf("got %v, want the limit", err)
	}
}
