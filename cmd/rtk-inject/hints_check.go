package main

import "github.com/rtk-inject/rtk-inject/internal/image/check"

var checkHints = []hint{
	ifIs(check.ErrOtherRelease, "--rtk-version would accept it"),
	ifIs(check.ErrOtherMachine, "--platform does that"),
	ifIs(check.ErrOtherSBOM, "it lists all that was added, so repeat every --hook, --tools and --copy that add was given"),
	ifAs(func(e *check.SettingError) string {
		flag := "--env"
		if e.Label {
			flag = "--label"
		}
		if e.Asked {
			return flag + " says so"
		}
		return "if that is meant, name it with " + flag
	}),
}
