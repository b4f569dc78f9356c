package cli

import (
	"testing"

	"github.com/spf13/pflag"

	"github.com/rtk-inject/rtk-inject/internal/hook/publishguard"
)

// The guard has its own list of the flags that take a value, in
// internal/hook/publishguard/inject.go. A wrong entry shifts the operands.
func TestThePublishGuardKnowsEveryFlag(t *testing.T) {
	finder := publishguard.Finder{Registries: []string{"docker.io"}}
	root := newRoot(&app{console: &console{}})
	for _, name := range []string{"add", "mirror"} {
		cmd, _, err := root.Find([]string{name})
		if err != nil {
			t.Fatal(err)
		}
		check := func(flag *pflag.Flag) {
			// Taken for an operand, this value is a name on Docker Hub.
			line := "rtk-inject " + name + " a.example/a:1 b.example/b --" + flag.Name + " value"
			isOperand := len(finder.Find(line)) > 0
			switch flag.Name {
			case "dry-run", "check", "help", "base-name", "config", "cache-ref": // these mean more to the guard
			default:
				if isSwitch := flag.NoOptDefVal != ""; isOperand != isSwitch {
					t.Errorf("%s: the guard takes the last word for an operand: %t", line, isOperand)
				}
			}
		}
		cmd.LocalFlags().VisitAll(check)
		cmd.InheritedFlags().VisitAll(check)
	}
}
