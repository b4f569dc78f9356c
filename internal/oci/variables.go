package oci

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// plainName matches text that is surely a variable's name, and not a misplaced value.
var plainName = regexp.MustCompile(`^[A-Z_]{1,40}$`)

// CheckVariables fails unless each entry is a KEY=VALUE that an image's config can
// hold. Its errors show no value, because that may be a secret.
func CheckVariables(env []string) error {
	for i, entry := range env {
		key, _, hasValue := strings.Cut(entry, "=")
		switch {
		case !hasValue && plainName.MatchString(key):
			return fmt.Errorf("variable %q is not KEY=VALUE", key)
		case !hasValue || key == "":
			return fmt.Errorf("variable number %d is not KEY=VALUE", i+1)
		case strings.ContainsRune(entry, 0):
			return fmt.Errorf("the variable %q has a NUL byte, which no process can be given", key)
		case !utf8.ValidString(entry):
			return fmt.Errorf("the variable %q is not valid UTF-8, so an image cannot hold it; encode the value, for example with base64", key)
		}
	}
	return nil
}
