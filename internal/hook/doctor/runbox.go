package doctor

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/yamlconf"
)

// runbox checks the containers of that plugin, if the profile has it or names it.
func (e *exam) runbox(ctx context.Context) {
	profile := e.target.Profile
	if !profile.UsesRunbox() && !slices.Contains(e.settings.Backends, hermes.Runbox) {
		return
	}
	e.optedIn("runbox", hermes.Runbox, "")
	reachesRunbox := func(hook yamlconf.Value) bool {
		command, matcher := hook.Get("command").String(), hook.Get("matcher").String()
		return strings.Contains(command, "rtk-hook") && strings.Contains(matcher, hermes.Runbox)
	}
	if e.status.ShellHook && !slices.ContainsFunc(profile.Config("hooks", "pre_tool_call").Items(), reachesRunbox) {
		e.add("runbox", e.lacking(hermes.Runbox), "the shell hook's matcher lacks it", e.install())
	}
	img := image{
		check: "runbox image", backend: hermes.Runbox, setting: "plugins.entries.runbox.settings.image",
		name: profile.PluginSetting(hermes.Runbox, "image").String(),
	}
	host := profile.PluginSetting(hermes.Runbox, "docker_host").String()
	if host == "" && runtime.GOOS == "darwin" {
		host = "unix://" + filepath.Join(os.Getenv("HOME"), ".colima/runbox/docker.sock") // the plugin's own VM
	}
	switch engine := findEngine(); {
	case engine != "" && host != "":
		img.lookIn(ctx, engine, "--host", host)
	case engine != "":
		img.lookIn(ctx, engine)
	}
	e.image(ctx, img)
}
