package agentconf

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/pretty"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// RejectsBOM reports whether an agent fails to read a settings file of hooks that
// starts with a byte order mark.
func RejectsBOM(agent, path string) bool {
	return !isTOML(path) && shell.OneOf(agent, "codex copilot gemini")
}

// checkSyntax returns an error for JSON that this package can read but the agent cannot.
// No agent takes a trailing comma, and most take no comment.
func (f *Format) checkSyntax(file File) error {
	text := file.Text()
	if isTOML(file.Path) {
		return nil
	}
	if _, err := parseInPlace(text); err != nil {
		return err
	}
	if len(text) != len(file.Content) && RejectsBOM(f.Agent, file.Path) {
		return errors.New("it starts with a byte order mark, so " + f.title + " loads no hook from it; save it as plain UTF-8")
	}
	strict := pretty.Spec([]byte(text)) // Comments and trailing commas become spaces.
	for i := 0; i < len(text); i++ {
		flaw := "a trailing comma"
		switch {
		case text[i] == strict[i]:
			continue
		case text[i] == '/' && f.allowsComments:
			i += len(commentAt(text, i)) - 1
			continue
		case text[i] == '/':
			flaw = "a comment"
		}
		return fmt.Errorf("line %d has %s, so %s loads no hook from this file; remove it", lineAt(text, i), flaw, f.title)
	}
	return nil
}

// commentAt returns the comment that starts at an offset, without its line end.
func commentAt(text string, offset int) string {
	if body, _, isClosed := strings.Cut(text[offset+2:], "*/"); isClosed && text[offset+1] == '*' {
		return "/*" + body + "*/"
	}
	comment, _, _ := strings.Cut(text[offset:], "\n")
	return comment
}
