package cli_test

import (
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestASecondValueDoesNotDropTheFirst(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	for flag, commands := range map[string][]string{
		"--tools":      {"add", "verify", "mirror", "serve"},
		"--cache-ref":  {"add", "mirror", "serve"},
		"--provenance": {"add"},
		"--images":     {"mirror"},
	} {
		for _, command := range commands {
			c.Run(command, flag, "127.0.0.1:1/first", flag, "127.0.0.1:1/second").Exits(clitest.WrongUsage, flag, "takes one value")
		}
	}
}
