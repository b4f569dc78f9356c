package hermes

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

const maxFileMiB = 4

func readDotenv(path string) (map[string]string, error) {
	data, err := text.ReadFile(path, maxFileMiB)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if strings.ContainsRune(string(data), 0) {
		return nil, fmt.Errorf("%s: not UTF-8 text; save it as UTF-8", path)
	}
	return parseDotenv(string(data)), nil
}

// parseDotenv returns the variables in a .env file. Like Hermes, it skips a line that it
// cannot read. The godotenv library would refuse the whole file, and would slow down
// every start of the hook by compiling its regular expressions.
func parseDotenv(text string) map[string]string {
	vars := map[string]string{}
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r", "\n")
	for text != "" {
		line, rest, _ := strings.Cut(text, "\n")
		name, value, ok := strings.Cut(line, "=")
		name = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(name), "export "))
		if !ok || name == "" || name[0] == '#' {
			text = rest
			continue
		}
		// A quoted value may go on over several lines.
		if quoted, after, ok := cutQuoted(strings.TrimLeft(text[len(line)-len(value):], " \t")); ok {
			vars[name] = quoted
			_, text, _ = strings.Cut(after, "\n")
			continue
		}
		value, _, _ = strings.Cut(strings.ReplaceAll(value, "\t#", " #"), " #")
		vars[name], text = strings.TrimSpace(value), rest
	}
	return vars
}

// cutQuoted splits a quoted string off the start of s, and removes its quotes.
func cutQuoted(s string) (value, rest string, ok bool) {
	if s == "" || s[0] != '"' && s[0] != '\'' {
		return "", "", false
	}
	for i := 1; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case s[0]:
			return strings.ReplaceAll(s[1:i], `\`+s[:1], s[:1]), s[i+1:], true
		}
	}
	return "", "", false
}
