// Package text reads text however an editor saved it, and makes text from
// outside safe to print.
package text

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode converts the content of a text file to UTF-8 with LF line ends and no byte order
// mark. It also accepts UTF-16 with a byte order mark, which PowerShell's redirection writes.
func Decode(data []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // what is malformed becomes U+FFFD
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
}

// Pattern returns a function that compiles a regular expression on its first call, so that
// unused patterns do not slow the program's start.
func Pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// IsTerminal reports whether a reader or writer is a terminal.
func IsTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// List joins names with commas for a message. After twenty names, it only says how many more
// there are.
func List(names []string) string {
	const most = 20
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
