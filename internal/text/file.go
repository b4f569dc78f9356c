package text

import (
	"bytes"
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
	limit := limitMiB << 20
	tooLarge := fmt.Errorf("%s is larger than the limit of %d MiB", path, limitMiB)
	var data bytes.Buffer
	if info, err := f.Stat(); err == nil && info.Size() > limit {
		return nil, tooLarge
	} else if err == nil {
		data.Grow(int(info.Size()) + bytes.MinRead)
	}
	if _, err := data.ReadFrom(io.LimitReader(f, limit+1)); err != nil {
		return nil, err
	} else if int64(data.Len()) > limit {
		return nil, tooLarge
	}
	return data.Bytes(), nil
}
