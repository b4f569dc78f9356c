package cli_test

import (
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

const (
	telemetryOff = "RTK_TELEMETRY_DISABLED=1"
	runtimePath  = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

func imageWithEnv(env ...string) kit.Content {
	return kit.Image{Settings: kit.Object{"Env": env}}.Build()
}

func TestVariablesAreExpandedOnlyWhereTheyMustBe(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	for _, tc := range []struct{ base, set, want string }{
		{"PATH=/bin", "PATH=/opt/x:$PATH", "PATH=/opt/x:/bin:/usr/local/bin " + telemetryOff},
		{"HOME=/h", "PATH=${HOME}/bin:${PATH}", "HOME=/h " + telemetryOff + " PATH=/h/bin:" + runtimePath},
		{"LIBS=/a", "LIBS=/b:$LIBS", "LIBS=/b:/a " + telemetryOff},
		{"b=1", "PASSWORD=a$b", "b=1 " + telemetryOff + " PASSWORD=a$b"},
		{"", "A=1", telemetryOff + " A=1 PATH=" + runtimePath},
	} {
		reg := clitest.ServeBase(t, imageWithEnv(strings.Fields(tc.base)...))
		args := []string{"--env", tc.set, reg.Ref("app:1"), reg.Ref("app:2")}
		c.Add(append(args, "--verify")...).OK()
		clitest.Same(t, tc.set, strings.Join(reg.Get("app:2").Config().Config.Env, " "), tc.want)
		c.Add(args...).OK("unchanged")
		c.Add("--env", tc.set, reg.Ref("app:2"), reg.Ref("app:2")).OK("unchanged")
	}
	reg := clitest.ServeBase(t, imageWithEnv("PATH=/bin"))
	c.Add("--env", "PATH=$NOWHERE/bin:$PATH", reg.Ref("app:1")).Exits(clitest.Failed, "$NOWHERE")
}

func TestAnOverriddenValueIsNeverStoredOrPutBack(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, imageWithEnv("TOKEN=hunter2", "PATH=/bin", "TOKEN=hunter2-too"))
	wantNoSecret := func(name string) {
		t.Helper()
		if config := string(reg.Get(name).RawConfig()); strings.Contains(config, "hunter2") {
			t.Errorf("%s has the secret: %s", name, config)
		}
	}
	args := []string{"--env=TOKEN=", reg.Ref("app:1"), reg.Ref("twin:1")}
	c.Add(args...).OK()
	wantNoSecret("twin:1")

	released := edited(reg.Get("twin:1"), `[null,null]`, `[\"hunter2\",\"hunter2-too\"]`)
	reg.Put("released:1", released)
	clitest.Same(t, "the released form has it", strings.Contains(string(released.RawConfig()), "hunter2"), true)
	for _, flags := range [][]string{nil, {"--env=OTHER=1"}, {"--env=TOKEN="}} {
		c.Add(append(flags, reg.Ref("released:1"), reg.Ref("again:1"))...).OK()
		wantNoSecret("again:1")
	}
	c.WithRTK("mirror", reg.Ref("released"), reg.Ref("mirrored"), "--same-tag").OK()
	for _, tag := range reg.Tags("mirrored") {
		wantNoSecret("mirrored:" + tag)
	}

	reg.Put("twin:1", released)
	c.Add(args...).OK("updated")
	wantNoSecret("twin:1")
}

func TestNoMessageShowsAValue(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	for flag, code := range map[string]int{
		"--env=A=hunter2$b": 0, "--env=A=hunter2$A": clitest.Failed,
		"--env=hunter2": clitest.WrongUsage, "--env==hunter2": clitest.WrongUsage, "--env=A=hunter2\x00": clitest.WrongUsage, "--env=A=hunter2\xff": clitest.WrongUsage,
		"--label=a=hunter2\xff": clitest.WrongUsage, "--base-name=https://ci:hunter2@example.com/app": clitest.WrongUsage,
	} {
		if out := c.Add(flag, reg.Ref("app:1")).Exits(code); strings.Contains(out.Stdout+out.Stderr, "hunter2") {
			t.Errorf("%q printed %s", flag, out.Stderr)
		}
	}
}
