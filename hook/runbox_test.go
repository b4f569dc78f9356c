package hook_test

import (
	"testing"

	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

func TestRunbox(t *testing.T) {
	for _, c := range []struct {
		backends, action string
		rewritten        bool
	}{
		{"", "run", false},
		{"local,docker", "run", false},
		{"runbox", "run", true},
		{"all", " run ", true},
		{"runbox", "test", false},
	} {
		home := hooktest.NewHome(t)
		home.Env["RTK_HOOK_BACKENDS"], home.Env["RTK_HOOK_FALLBACK"] = c.backends, "never"
		got := reply(t, home, hook.Hermes, `{"tool_name":"runbox","rtk_hook":{"backend":"local"},`+
			`"tool_input":{"action":"`+c.action+`","command":"git status"}}`)
		if checks := form(got) == "checked"; checks != c.rewritten || !checks && got != "" {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
