package agentconf

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// A Hook is one command that a settings file has an agent run.
type Hook struct {
	Event, Matcher string
	Line           string // the command line
	Timeout        int64  // in the agent's own unit; 0 if none is set
	Group, Index   int    // the index of the hook's group in the event's list, and of the hook in that group

	path     []string // the keys that lead to the hook, or to its group if it is alone there
	linePath []string // the keys that lead to Line; nil if its arguments are a separate list
}

// Hooks lists the hooks in parsed settings.
func Hooks(settings gjson.Result) []Hook {
	var found []Hook
	settings.Get("hooks").ForEach(func(event, groups gjson.Result) bool {
		if !groups.IsArray() {
			return true // Codex keeps its record of trusted hooks in a table here.
		}
		for i, group := range groups.Array() {
			found = append(found, hooksInGroup(group, event.Str, i)...)
		}
		return true
	})
	return found
}

func hooksInGroup(group gjson.Result, event string, index int) []Hook {
	groupPath := []string{"hooks", event, strconv.Itoa(index)}
	items, isGroup := []gjson.Result{group}, group.Get("hooks").IsArray() // Copilot CLI lists hooks without groups.
	if isGroup {
		items = group.Get("hooks").Array()
	}
	var found []Hook
	for i, item := range items {
		h, itemPath := Hook{Event: event, Matcher: group.Get("matcher").Str, Group: index, Index: i, path: groupPath}, groupPath
		if isGroup {
			itemPath = slices.Concat(groupPath, []string{"hooks", strconv.Itoa(i)})
		}
		if len(items) > 1 {
			h.path = itemPath
		}
		key := "command"
		if item.Get("bash").Exists() {
			key = "bash"
		}
		h.Line, h.linePath = item.Get(key).Str, slices.Concat(itemPath, []string{key})
		h.Timeout = item.Get("timeout").Int()
		for _, arg := range item.Get("args").Array() {
			h.Line, h.linePath = h.Line+" "+shell.Quote(arg.String()), nil
		}
		found = append(found, h)
	}
	return found
}

// CallsRTKHook reports whether any hook in the settings calls rtk-hook.
func CallsRTKHook(settings gjson.Result, read ScriptReader) bool {
	return slices.ContainsFunc(Hooks(settings), func(h Hook) bool {
		_, found := FindCall(h.Line, read)
		return found
	})
}

// Fires reports whether a hook is registered for the trigger's event, with a matcher that
// selects the agent's shell tool.
func (f *Format) Fires(h Hook, trigger Trigger) bool {
	if h.Event != trigger.Event {
		return false
	}
	pattern, err := regexp.Compile("^(" + strings.NewReplacer(",", "|", " ", "").Replace(h.Matcher) + ")$")
	return h.Matcher == "" || h.Matcher == "*" || err == nil && pattern.MatchString(f.tool)
}

// Add returns the text of the settings file at path with rtk-hook called once before
// a command and, if the agent allows it, once after. A hook that already calls
// rtk-hook is changed in place, and only as far as needed: Codex trusts a hook by its
// position and content, and the user may have written the line.
func (f *Format) Add(path, text string, entry Entry, read ScriptReader) (string, error) {
	if strings.TrimSpace(text) == "" {
		text = cmp.Or(f.empty, text)
	}
	if err := f.checkSyntax(File{path, []byte(text)}); err != nil {
		return "", err
	}
	e := &hookEdit{Format: f, path: path, text: text, read: read}
	line, err := e.put(f.Before, entry, "")
	if err != nil || f.After.Event == "" {
		return e.text, err
	}
	// The hook that runs after a command needs only --budgets. The policy and the publish
	// guard apply before a command runs.
	entry.Options = Options{Budgets: entry.Budgets}
	_, err = e.put(f.After, entry, line)
	return e.text, err
}

// Remove returns the text of the settings file at path without the hooks that call
// rtk-hook. It fails if one of them also does something else.
func (f *Format) Remove(path, text string, read ScriptReader) (string, error) {
	e := &hookEdit{Format: f, path: path, text: text, read: read}
	ours, err := e.ours()
	for _, h := range slices.Backward(ours) { // Deleting a hook shifts the paths of later ones.
		if !h.call.Alone {
			return "", fmt.Errorf("a %s hook calls rtk-hook together with commands of your own; remove that call by hand", h.Event)
		}
		if e.text, err = editorFor(path).delete(e.text, h.path); err != nil {
			return "", err
		}
	}
	if e.text != text && e.text == f.empty {
		return "", nil
	}
	return e.text, err
}

// A hookEdit is the text of one settings file while it is being changed.
type hookEdit struct {
	*Format
	path, text string
	read       ScriptReader
}

// An ourHook is a hook together with the call of rtk-hook that it makes.
type ourHook struct {
	Hook
	call Call
}

func (e *hookEdit) ours() ([]ourHook, error) {
	settings, err := File{e.path, []byte(e.text)}.Settings()
	if err == nil && !isTOML(e.path) {
		err = checkKeys(e.text, "hooks")
	}
	if err != nil {
		return nil, err
	}
	var ours []ourHook
	for _, h := range Hooks(settings) {
		if call, found := FindCall(h.Line, e.read); found {
			ours = append(ours, ourHook{h, call})
		}
	}
	return ours, nil
}

// put makes sure that a hook calls rtk-hook on the trigger, removes any duplicates that
// install wrote, and returns that hook's command line. If it has to add a hook, and
// example is a command line that the user wrote, the new hook starts rtk-hook in the same
// way.
func (e *hookEdit) put(trigger Trigger, entry Entry, example string) (line string, err error) {
	ours, err := e.ours()
	if err != nil {
		return "", err
	}
	ours = slices.DeleteFunc(ours, func(h ourHook) bool { return !e.Fires(h.Hook, trigger) })
	if len(ours) == 0 {
		line = e.newLine(entry, example)
		e.text, err = editorFor(e.path).append(e.text, []string{"hooks", trigger.Event}, e.newItem(trigger.Matcher, line))
		return line, err
	}

	// If there are several, keep the first that the user wrote by hand.
	keep := max(0, slices.IndexFunc(ours, func(h ourHook) bool { return !h.call.IsGenerated() }))
	kept := ours[keep]
	if trigger == e.After && !kept.call.IsGenerated() {
		entry.Policy, entry.PublishGuard = kept.call.Policy, kept.call.PublishGuard
	}
	switch line, err = e.updatedLine(kept.call, entry); {
	case err != nil || line == kept.Line:
	case kept.linePath == nil:
		err = fmt.Errorf("the %s hook lists the arguments of rtk-hook; change them to %q by hand", kept.Event, entry.args(e.Agent))
	default:
		e.text, err = editorFor(e.path).replace(e.text, kept.linePath, line)
	}
	for i, h := range slices.Backward(ours) {
		if err == nil && i != keep && h.call.IsGenerated() {
			e.text, err = editorFor(e.path).delete(e.text, h.path)
		}
	}
	return line, err
}

func (f *Format) newItem(matcher, line string) any {
	if f.newHook != nil {
		return f.newHook(matcher, line)
	}
	return hookGroup{matcher, []hookCommand{{"command", line, Timeout}}}
}

func (f *Format) newLine(entry Entry, example string) string {
	if call, found := FindCall(example, nil); found && call.Alone && !call.IsGenerated() {
		if line, err := f.updatedLine(call, entry); err == nil {
			return line
		}
	}
	return shell.Join(entry.Command(f.Agent)...) + f.ending(entry.Options, "")
}

// updatedLine returns the line that is to replace an existing call.
func (f *Format) updatedLine(call Call, entry Entry) (string, error) {
	if _, ending := cutEnding(call.line); call.IsGenerated() {
		return shell.Join(entry.Command(f.Agent)...) + f.ending(entry.Options, ending), nil
	}
	line, err := call.WithOptions(f.Agent, entry.Options)
	if err != nil || call.PublishGuard == entry.PublishGuard {
		return line, err
	}
	body, ending := cutEnding(line)
	if script, err := shell.Parse(body); err == nil && script.Simple() {
		return body + f.ending(entry.Options, ending), nil
	}
	return "", fmt.Errorf("you wrote the hook that calls rtk-hook yourself, and its line decides what happens when rtk-hook fails; "+
		"change it by hand, for example to `%s`", shell.Join(entry.Command(f.Agent)...)+f.ending(entry.Options, ""))
}

// ending returns the suffix of a hook's command line: orBlock, orPass or nothing. old
// is the suffix that the line had before.
func (f *Format) ending(options Options, old string) string {
	switch {
	case options.PublishGuard:
		return orBlock
	case f.failsClosed || old == orPass:
		return orPass
	}
	return ""
}
