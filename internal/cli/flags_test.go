package cli

import "testing"

func TestASecondValueDoesNotDropTheFirst(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	for flag, commands := range map[string][]string{
		"--tools":      {"add", "verify", "mirror", "serve"},
		"--cache-ref":  {"add", "mirror", "serve"},
		"--provenance": {"add"},
		"--images":     {"mirror"},
	} {
		for _, command := range commands {
			c.run(command, flag, "127.0.0.1:1/first", flag, "127.0.0.1:1/second").exits(exitUsage, flag, "takes one value")
		}
	}
}
