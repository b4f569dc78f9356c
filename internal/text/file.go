package text

import (
	"fmt"
	"io"
	"os"
)

// ReadFile is os.ReadFile for a file of at most limitMiB mebibytes. A larger
// file, or an endless one, gets an error that names the limit.
func ReadFile(path string, limitMiB int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limitMiB<<20+1))
	if err == nil && int64(len(data)) > limitMiB<<20 {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, limitMiB)
	}
	return data, err
}
