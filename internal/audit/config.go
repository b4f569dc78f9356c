package audit

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/internal/twin"
)

// notCompared lists the fields of a config that compareConfig skips, in lower case.
// Some only describe the build, and the others have comparisons of their own.
var notCompared = []string{
	"created", "history", "parent", "comment", "container", "container_config", "docker_version",
	"moby.buildkit.buildinfo.v1", "moby.buildkit.cache.v0",
	"config.image", "config.hostname", "config.argsescaped",
	"rootfs", "variant", "config", "config.env", "config.labels",
}

// SettingError is a variable or label with an unexpected value.
type SettingError struct {
	Label          bool
	Asked          bool // Want was asked for in Options, and is not the base's value
	Key, Got, Want string
}

func (e *SettingError) Error() string {
	kind, source := "variable", "in the base"
	if e.Label {
		kind = "label"
	}
	if e.Asked {
		source = "should be"
	}
	// The value of a variable may be a secret, so only PATH's is shown.
	if !e.Label && e.Key != "PATH" {
		got, want := "set", "has another value"
		if e.Got == unset {
			got, want = unset, "is set"
		} else if e.Want == unset {
			want = unset
		}
		if e.Asked && got == unset {
			return fmt.Sprintf("the variable %s is unset, and should be set", e.Key)
		} else if e.Asked {
			return fmt.Sprintf("the variable %s has another value than it should", e.Key)
		}
		return fmt.Sprintf("the variable %s is %s, and in the base %s", e.Key, got, want)
	}
	return fmt.Sprintf("the %s %s is %s, and %s %s", kind, e.Key, e.Got, source, e.Want)
}

// compareConfig returns the settings that differ from the base's, other than those that were asked for.
func (e *exam) compareConfig(base *Image) []error {
	var findings []error
	was, is := settings(base.Config.Raw), settings(e.image.Config.Raw)
	for _, key := range keys(was, is) {
		if !reflect.DeepEqual(was[key], is[key]) {
			findings = append(findings, fmt.Errorf("%s is %s, and in the base %s", key, show(is, key), show(was, key)))
		}
	}
	return slices.Concat(findings, e.compareEnv(base), e.compareLabels(base))
}

// settings returns a config's fields under names such as "config.User". It leaves out
// empty values, because runtimes treat them as unset.
func settings(raw []byte) map[string]any {
	var all map[string]any
	var inner struct{ Config map[string]any }
	_, _ = json.Unmarshal(raw, &all), json.Unmarshal(raw, &inner) // ParseConfig has already accepted this JSON
	flat := map[string]any{}
	for prefix, members := range map[string]map[string]any{"": all, "config.": inner.Config} {
		for key, value := range members {
			empty := slices.Contains([]string{"null", `""`, "false", "[]", "{}"}, string(rawjson.Encode(value)))
			if !empty && !slices.Contains(notCompared, strings.ToLower(prefix+key)) {
				flat[prefix+key] = value
			}
		}
	}
	return flat
}

func (e *exam) compareEnv(base *Image) []error {
	want, is := variables(base.Config.Config.Env), variables(e.image.Config.Config.Env)
	was := maps.Clone(want)
	asked, _ := twin.Expand(base.Config.Config.Env, e.opts.Env) // a reference to a variable that the base lacks becomes empty
	for key, values := range variables(asked) {
		want[key] = slices.Repeat(values[len(values)-1:], max(1, len(is[key])))
	}
	var findings []error
	for _, key := range keys(want, is) {
		switch {
		case key == twin.TelemetryKey, slices.Equal(want[key], is[key]), key == "PATH" && isPatchedPath(want[key], is[key]):
		case slices.Equal(want[key], was[key]):
			findings = append(findings, &SettingError{Key: key, Got: show(joined(is), key), Want: show(joined(was), key)})
		default:
			findings = append(findings, &SettingError{Asked: true, Key: key, Got: show(joined(is), key), Want: strconv.Quote(want[key][0])})
		}
	}
	return findings
}

// isPatchedPath reports whether the image's PATH is the base's with at most rtk's folder
// appended, or is the default PATH where the base has none.
func isPatchedPath(was, is []string) bool {
	if len(was) == 0 {
		return slices.Equal(is, []string{oci.DefaultPath})
	}
	return slices.EqualFunc(was, is, func(was, is string) bool {
		return is == was || is == strings.TrimPrefix(was+":"+path.Dir(rootfs.RTKPath), ":") || is == was+":"+path.Dir(rootfs.RTKPath)
	})
}

func (e *exam) compareLabels(base *Image) []error {
	was, is := base.Config.Config.Labels, e.image.Config.Config.Labels
	var findings []error
	for _, key := range keys(was, is, e.opts.Labels) {
		want, asked := was, false
		if _, asked = e.opts.Labels[key]; asked {
			want = e.opts.Labels
		} else if strings.HasPrefix(key, twin.LabelPrefix) || key == "io.buildah.version" {
			continue
		}
		if show(is, key) != show(want, key) {
			findings = append(findings, &SettingError{Label: true, Asked: asked, Key: key, Got: show(is, key), Want: show(want, key)})
		}
	}
	return findings
}

const unset = "unset"

func show[V any](m map[string]V, key string) string {
	if value, ok := m[key]; ok {
		return string(rawjson.Encode(value))
	}
	return unset
}

// joined prepares variables for a message: a single value as a string, and several as a list.
func joined(env map[string][]string) map[string]any {
	shown := map[string]any{}
	for key, values := range env {
		if shown[key] = values; len(values) == 1 {
			shown[key] = values[0]
		}
	}
	return shown
}

// keys returns the keys of all the maps, sorted.
func keys[V any](all ...map[string]V) []string {
	union := map[string]V{}
	for _, m := range all {
		maps.Copy(union, m)
	}
	return slices.Sorted(maps.Keys(union))
}
