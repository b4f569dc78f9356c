package agentconf

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// A ScriptReader returns the content of the file that a word of a hook's command line
// names. It returns nil if there is no such file, or if it cannot be read.
type ScriptReader func(word string) []byte

// scriptsOf returns the scripts that a command line runs. It also follows each script
// that those start by a path, such as ./inner.sh.
func scriptsOf(line string, read ScriptReader) []File {
	const mostScripts = 16
	var scripts []File
	pending := programsOf(line)
	for i := 0; read != nil && i < min(len(pending), mostScripts); i++ {
		content := read(pending[i])
		if content == nil || bytes.IndexByte(content, 0) >= 0 { // A compiled program has NUL bytes.
			continue
		}
		scripts = append(scripts, File{pending[i], content})
		for _, program := range programsOf(string(content)) {
			if strings.Contains(program, "/") && !slices.Contains(pending, program) {
				pending = append(pending, program)
			}
		}
	}
	return scripts
}

// programsOf returns the program of each command in a shell script. For an
// interpreter, it returns the file that the interpreter is given.
func programsOf(source string) []string {
	script, err := shell.Parse(source)
	if err != nil {
		return nil
	}
	var programs []string
	for _, c := range script.Commands {
		if _, isInline := c.InlineScript(); isInline || len(c.Words) == 0 {
			continue
		}
		words := shell.Texts(c.Words)
		if c.IsShell() || shell.OneOf(c.Program(), ". source python python3 node bun deno tsx uv ruby perl") {
			words = slices.DeleteFunc(words[1:], func(arg string) bool { return strings.HasPrefix(arg, "-") || arg == "run" })
		}
		programs = append(programs, words[:min(1, len(words))]...)
	}
	return programs
}

// rtkHookCall matches `rtk rewrite` and `rtk hook AGENT`, in a shell or as a list of
// arguments in another language, also where a variable such as RTK_BIN names rtk.
var rtkHookCall = text.Pattern(`(?i)rtk[\w"'\x60()}\]]*[\s,\[]+["']?(rewrite\b|hook["',\s]+(claude|codex|copilot|cursor|gemini|\$))`)

// CallsRTK reports whether source code asks rtk to rewrite commands, as rtk's own
// hooks and plugins do. Comment lines do not count.
func CallsRTK(code string) bool {
	var kept strings.Builder
	for line := range strings.Lines(code) {
		if trimmed := strings.TrimSpace(line); !strings.HasPrefix(trimmed, "#") && !strings.HasPrefix(trimmed, "//") {
			kept.WriteString(line)
		}
	}
	code = kept.String()
	return rtkHookCall().MatchString(code) || strings.Contains(code, `"rtk"`) && strings.Contains(code, `"rewrite"`)
}

// IsNamedAfterRTK reports whether a name is "rtk", or starts with it as "rtk-rewrite"
// does. It is used to guess whether a script or plugin calls rtk when its code cannot be
// read.
func IsNamedAfterRTK(name string) bool {
	name = strings.ToLower(path.Base(name))
	return name == "rtk" || slices.ContainsFunc([]string{"rtk-", "rtk_", "rtk.", "rtk@"}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// IsRival reports whether a hook's command line sends commands to rtk without
// going through rtk-hook, either directly or in a script.
func IsRival(line string, read ScriptReader) bool {
	if CallsRTK(line) || slices.ContainsFunc(scriptsOf(line, read), func(script File) bool { return CallsRTK(script.Text()) }) {
		return true
	}
	_, isOurs := FindCall(line, read)
	return !isOurs && slices.ContainsFunc(programsOf(line), func(program string) bool {
		return IsNamedAfterRTK(program) && (read == nil || read(program) == nil)
	})
}
