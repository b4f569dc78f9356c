package settings

import (
	"bytes"
	"errors"
	"io/fs"
	"regexp"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// MayTurnGuardOn reports whether the publish guard must count as on while some
// settings cannot be parsed. It searches the user's file and the other given files as
// plain text, so that a typo on one line cannot switch off the guard on another.
func MayTurnGuardOn(getenv func(string) string, otherFiles ...string) bool {
	if getenv("RTK_HOOK_PUBLISH_GUARD") != "" {
		return false // The variable overrides every file, and Load has already applied it.
	}
	const limitMiB = 16
	setting := regexp.MustCompile(`(?im)^[^#\n]*publish[_-]guard\W*(\w*)`)
	for _, file := range append(otherFiles, userFile(getenv)) {
		data, err := text.ReadFile(file, limitMiB)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return true
		}
		// Remove zero bytes, so that the setting is also found in a file that was saved as
		// UTF-16.
		for _, match := range setting.FindAllSubmatch(bytes.ReplaceAll(data, []byte{0}, nil), -1) {
			if !shell.OneOf(strings.ToLower(string(match[1])), "false no off 0") {
				return true
			}
		}
	}
	return false
}
