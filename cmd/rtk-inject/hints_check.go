package main

import "github.com/rtk-inject/rtk-inject/internal/image/check"

var checkHints = []hint{
	ifIs(check.ErrOtherRelease, "--rtk-version would accept it"),
	ifIs(check.ErrOtherMachine, "--platform does that"),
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
