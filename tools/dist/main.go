// Command dist writes the release's archives and its image, so that their bytes
// do not depend on the machine's tar, gzip or container engine. It is run by
// packaging/dist.sh, with VERSION and SOURCE_DATE_EPOCH set.
package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	seconds, err := strconv.ParseUint(os.Getenv("SOURCE_DATE_EPOCH"), 10, 32)
	if err != nil {
		return fmt.Errorf("SOURCE_DATE_EPOCH: %w", err)
	}
	date := time.Unix(int64(seconds), 0).UTC()

	var data []byte
	switch {
	case len(args) == 3 && args[0] == "archive":
		_, data, err = pack(args[2], date)
	case len(args) >= 3 && args[0] == "image":
		data, err = imageArchive(args[2:], os.Getenv("VERSION"), date)
	default:
		err = errors.New("usage: dist archive FILE DIR | dist image FILE ARCH=LAYER_DIR [ARCH=LAYER_DIR]")
	}
	if err != nil {
		return err
	}
	return os.WriteFile(args[1], data, 0o666)
}
