package agent

import (
	"bytes"
	"os"
	"slices"
	"time"

	"github.com/tidwall/gjson"
)

// codexExitCode finds a call's exit code in Codex's transcript, since the payload
// lacks it. Codex does not document that file, and writes none under --ephemeral.
func codexExitCode(transcript, call string) (code int64, found bool) {
	if info, err := os.Stat(transcript); err != nil || !info.Mode().IsRegular() || call == "" {
		return 0, false
	}
	// The call's record is nearly always the last line of the transcript. But it can be
	// long, since it holds the whole output, and Codex may still be writing it. So each
	// retry waits longer, and reads more of the end of the file.
	for try, size := range []int64{128 << 10, 2 << 20, 16 << 20} {
		time.Sleep(time.Duration(try) * 20 * time.Millisecond)
		for _, line := range slices.Backward(bytes.Split(readEnd(transcript, size), []byte("\n"))) {
			if !bytes.Contains(line, []byte("CommandExecution")) || !gjson.ValidBytes(line) {
				continue
			}
			item := gjson.GetBytes(line, "payload.item")
			if exit := item.Get("exit_code"); item.Get("type").Str == "CommandExecution" && item.Get("id").Str == call && exit.Type == gjson.Number {
				return exit.Int(), true
			}
		}
	}
	return 0, false
}

// readEnd returns the last bytes of a file, or as many of them as it can read.
func readEnd(path string, size int64) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil
	}
	data := make([]byte, min(size, info.Size()))
	n, _ := file.ReadAt(data, info.Size()-int64(len(data)))
	return data[:n]
}
