package twin

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
)

const (
	// TelemetryKey is the variable that every twin sets to 1.
	TelemetryKey = "RTK_TELEMETRY_DISABLED"
	// binDir is rtk's folder, which every PATH of a twin includes.
	binDir = "/usr/local/bin"
	// withheld stands in for a value of the base that a twin overrides and does not
	// store, because it may be a secret. No real value contains this byte.
	withheld = "\x00"
)

// Variables maps each variable that a twin sets to the values that it had in the base:
// none if the base did not set it, and several if the base set it repeatedly. A value
// that is not stored, because it may be a secret, is null in JSON.
type Variables map[string][]string

// MarshalJSON implements json.Marshaler.
func (v Variables) MarshalJSON() ([]byte, error) {
	stored := map[string][]*string{}
	for key, values := range v {
		stored[key] = make([]*string, len(values))
		for i := range values {
			if values[i] != withheld {
				stored[key][i] = &values[i]
			}
		}
	}
	return rawjson.Encode(stored), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (v *Variables) UnmarshalJSON(data []byte) error {
	var stored map[string][]*string
	err := json.Unmarshal(data, &stored)
	*v = Variables{}
	for key, values := range stored {
		(*v)[key] = slices.Repeat([]string{withheld}, len(values))
		for i, value := range values {
			if value != nil {
				(*v)[key][i] = *value
			}
		}
	}
	return err
}

// withoutSecrets returns a copy in which the base's overridden values are replaced by
// the withheld marker, because they may be secrets. It keeps the values of PATH and
// RTK_TELEMETRY_DISABLED, empty values, and any value that is still visible in the
// twin's own, as after KEY=/new:$KEY.
func (v Variables) withoutSecrets(env []string) Variables {
	safe := Variables{}
	for key, values := range v {
		safe[key] = slices.Clone(values)
		for i, value := range values {
			current, _ := oci.Getenv(env, key)
			if key != "PATH" && key != TelemetryKey && value != "" && !lists(current, value) {
				safe[key][i] = withheld
			}
		}
	}
	return safe
}

// lists reports whether a list that is separated by colons, commas or spaces contains
// the given part as one or more whole items.
func lists(list, part string) bool {
	return slices.ContainsFunc([]string{":", ",", " "}, func(separator string) bool {
		return strings.Contains(separator+list+separator, separator+part+separator)
	})
}

// restore returns the base's environment, given the twin's. A variable whose value was
// not stored gets the withheld marker and keeps its position, so that setting it again
// gives the same image as patching the base would.
func (v Variables) restore(env []string) (restored []string) {
	seen := map[string]int{}
	for _, entry := range env {
		key, _, isVariable := strings.Cut(entry, "=")
		values, changed := v[key]
		if !isVariable || !changed && key != TelemetryKey {
			restored = append(restored, entry)
		} else if seen[key]++; seen[key] <= len(values) {
			restored = append(restored, key+"="+values[seen[key]-1])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(v)) {
		if seen[key] == 0 && slices.Contains(v[key], withheld) {
			restored = append(restored, key+"="+withheld)
		}
	}
	return restored
}

func isWithheld(entry string) bool { return strings.HasSuffix(entry, "="+withheld) }

// PatchEnv returns a twin's environment, and the base's values of the variables that
// it changed. It sets RTK_TELEMETRY_DISABLED and the given KEY=VALUE entries, and puts
// rtk's folder on PATH. The base's environment may come from [Record.BaseEnv]. A
// variable whose value is unknown there is left out, unless it is set again.
func PatchEnv(base, set []string) (env []string, replaced Variables) {
	env, replaced = slices.Clone(base), Variables{}
	for _, entry := range append([]string{TelemetryKey + "=1"}, set...) {
		key, _, _ := strings.Cut(entry, "=")
		replaced[key] = oci.Values(base, key)
		if !endsWithValue(env, key) {
			env = append(env, entry)
		}
		// Runtimes differ in which entry of a repeated variable they use, so set them all.
		for i := range env {
			if strings.HasPrefix(env[i], key+"=") {
				env[i] = entry
			}
		}
	}
	if len(replaced[TelemetryKey]) == 0 {
		delete(replaced, TelemetryKey) // every twin adds this variable, so only a replaced value is recorded
	}

	for i, entry := range env {
		key, value, isVariable := strings.Cut(entry, "=")
		if isWithheld(entry) {
			replaced[key] = oci.Values(base, key)
		} else if isVariable && key == "PATH" && !hasBinDir(value) {
			replaced[key] = oci.Values(base, key)
			if value != "" {
				env[i] += ":"
			}
			env[i] += binDir
		}
	}
	env = slices.DeleteFunc(env, isWithheld)
	return env, replaced.withoutSecrets(env)
}

// endsWithValue reports whether env sets a variable, and no later entry unsets it
// by giving its name alone.
func endsWithValue(env []string, key string) bool {
	for _, entry := range slices.Backward(env) {
		if name, _, hasValue := strings.Cut(entry, "="); name == key {
			return hasValue
		}
	}
	return false
}

// UnsetsPath reports whether the last entry for PATH is the bare name, which podman takes as a removal.
func UnsetsPath(env []string) bool {
	return slices.Contains(env, "PATH") && !endsWithValue(env, "PATH")
}

func hasBinDir(searchPath string) bool {
	return slices.ContainsFunc(strings.Split(searchPath, ":"), func(dir string) bool { return path.Clean(dir) == binDir })
}

var reference = regexp.MustCompile(`\$([A-Za-z_]\w*|\{[A-Za-z_]\w*\})`)

// HasReference reports whether a value contains $NAME or ${NAME}.
func HasReference(value string) bool { return reference.MatchString(value) }

// Expand expands those references in the given KEY=VALUE entries that would otherwise
// break the image: every $NAME or ${NAME} in PATH, and a reference of any other
// variable to itself. The values come from the base and from earlier entries. Any
// other $ is left alone, because it may be part of a password or a prompt.
func Expand(base, set []string) (expanded []string, err error) {
	known := slices.Concat([]string{"PATH=" + oci.DefaultPath}, base)
	for _, entry := range set {
		key, value, _ := strings.Cut(entry, "=")
		value = reference.ReplaceAllStringFunc(value, func(text string) string {
			name := strings.Trim(text, "${}")
			if key != "PATH" && name != key {
				return text
			}
			value, isSet := oci.Getenv(known, name)
			if err == nil && (!isSet || value == withheld) {
				err = fmt.Errorf("the variable %s refers to $%s, which the base does not set; write the value out", key, name)
			}
			return value
		})
		expanded, known = append(expanded, key+"="+value), append(known, key+"="+value)
	}
	return expanded, err
}
