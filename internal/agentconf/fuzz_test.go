package agentconf

import (
	"testing"
	"unicode/utf8"
)

// Whatever file Add accepts, the hook is then in it, stays the same when added again,
// and can be removed.
func FuzzAddAndRemove(f *testing.F) {
	f.Add(`{"a": 1, /* b */ "hooks": {"BeforeTool": [{"hooks": [{"command": "x"}, {"command": "/a/rtk-hook gemini"}]}]}} // c`, false)
	f.Add(`{"hooks": {"BeforeTool": [ ], "Stop": null}}`, false)
	f.Add("a = 1 # b\n[[hooks.PreToolUse]]\n[[hooks.PreToolUse.hooks]]\ncommand = '/a/rtk-hook codex'\n[hooks.state]\n", true)
	f.Fuzz(func(t *testing.T, text string, isTOML bool) {
		format, path := Gemini, "settings.json"
		if isTOML {
			format, path = Codex, "config.toml"
		}
		hasHook := func(text string) bool {
			settings, err := File{path, []byte(text)}.Settings()
			if err != nil {
				t.Fatalf("%q: %v", text, err)
			}
			return CallsRTKHook(settings, nil)
		}
		entry := Entry{Program: "/bin/rtk-hook"}
		added, err := format.Add(path, text, entry, nil)
		if err != nil || !utf8.ValidString(text) {
			return
		}
		if again, err := format.Add(path, added, entry, nil); err != nil || again != added || !hasHook(added) {
			t.Fatalf("%q became %q, and then %q: %v", text, added, again, err)
		}
		if removed, err := format.Remove(path, added, nil); err == nil && hasHook(removed) {
			t.Fatalf("the hook is still in %q", removed)
		}
	})
}
