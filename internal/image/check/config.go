package check

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/box"
	"github.com/rtk-inject/rtk-inject/internal/image/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/image/twin"
	"github.com/rtk-inject/rtk-inject/layer"
)

// notCompared lists, in lower case, what builders write about the build itself
// and runtimes ignore, and what is compared by other means.
var notCompared = []string{
	"created", "history", "parent", "comment", "container", "container_config", "docker_version",
	"moby.buildkit.buildinfo.v1", "moby.buildkit.cache.v0",
	"config.image", "config.hostname", "config.argsescaped",
	"rootfs", "variant", "config", "config.env", "config.labels",
}

// compareConfig returns the settings that differ from base's for no given reason.
func (e *exam) compareConfig(base *Image) []string {
	var findings []string
	was, is := settings(base.rawConfig), settings(e.image.rawConfig)
	for _, key := range keys(was, is) {
		if !reflect.DeepEqual(was[key], is[key]) {
			findings = append(findings, difference(key, was, is, key))
		}
	}
	return slices.Concat(findings, e.compareEnv(base), e.compareLabels(base))
}

// settings flattens a config. To a runtime, an empty value is none.
func settings(raw []byte) map[string]any {
	var all map[string]any
	var inner struct{ Config map[string]any }
	_, _ = json.Unmarshal(raw, &all), json.Unmarshal(raw, &inner) // ParseConfig has read the same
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

func (e *exam) compareEnv(base *Image) []string {
	want, is := variables(base.Config.Config.Env), variables(e.image.Config.Config.Env)
	was := maps.Clone(want)
	for key, values := range variables(e.opts.Env) {
		want[key] = slices.Repeat(values[len(values)-1:], max(1, len(is[key])))
	}
	var findings []string
	for _, key := range keys(want, is) {
		switch {
		case key == twin.TelemetryKey, slices.Equal(want[key], is[key]), key == "PATH" && isPatchedPath(want[key], is[key]):
		case slices.Equal(want[key], was[key]):
			findings = append(findings, difference("the variable "+key, joined(was), joined(is), key)+"; if that is meant, name it with --env")
		default:
			findings = append(findings, fmt.Sprintf("the variable %s is %s, and --env says %q", key, show(joined(is), key), want[key][0]))
		}
	}
	return findings
}

// isPatchedPath allows rtk's folder at the end of PATH, and the default that a
// builder writes where there was none.
func isPatchedPath(was, is []string) bool {
	if len(was) == 0 {
		return slices.Equal(is, []string{box.DefaultPath})
	}
	return slices.EqualFunc(was, is, func(was, is string) bool {
		return is == was || is == strings.TrimPrefix(was+":"+path.Dir(layer.Path), ":") || is == was+":"+path.Dir(layer.Path)
	})
}

func (e *exam) compareLabels(base *Image) []string {
	was, is := base.Config.Config.Labels, e.image.Config.Config.Labels
	var findings []string
	for _, key := range keys(was, is, e.opts.Labels) {
		if _, named := e.opts.Labels[key]; named {
			if show(is, key) != show(e.opts.Labels, key) {
				findings = append(findings, fmt.Sprintf("the label %s is %s, and --label says %s", key, show(is, key), show(e.opts.Labels, key)))
			}
		} else if show(was, key) != show(is, key) && !strings.HasPrefix(key, twin.LabelPrefix) && key != "io.buildah.version" {
			findings = append(findings, difference("the label "+key, was, is, key)+"; if that is meant, name it with --label")
		}
	}
	return findings
}

func difference[V any](subject string, was, is map[string]V, key string) string {
	return fmt.Sprintf("%s is %s, and in the base %s", subject, show(is, key), show(was, key))
}

func show[V any](m map[string]V, key string) string {
	if value, ok := m[key]; ok {
		return string(rawjson.Encode(value))
	}
	return "unset"
}

// joined shows a variable that is not repeated as a plain string.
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
