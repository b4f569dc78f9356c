// Package twin is the stored format of a patched image, for the code that
// writes it and the code that audits it. docs/formats.md describes it.
package twin

import (
	"encoding/json"
	"strings"
)

// The labels.
const (
	LabelPrefix   = "io.github.rtk-inject."
	LabelFormat   = LabelPrefix + "format"
	LabelVersion  = LabelPrefix + "rtk.version"
	LabelBinary   = LabelPrefix + "rtk.digest"
	LabelLayer    = LabelPrefix + "layer.diff-id"
	LabelRTKLayer = LabelPrefix + "rtk.layer.diff-id" // in FormatExtras, where LabelLayer is the one above it
	LabelExtras   = LabelPrefix + "extras"            // in FormatExtras
	LabelBase     = LabelPrefix + "base.digest"
	LabelIndex    = LabelPrefix + "base.index-digest"
	LabelRecipe   = LabelPrefix + "recipe"
	LabelReplaced = LabelPrefix + "replaced"
)

const (
	// Format is the value of LabelFormat.
	Format = "1"
	// FormatExtras takes its place where there is a second layer, above rtk's.
	FormatExtras = "2"
	// HistoryPrefix starts our history entry.
	HistoryPrefix = "rtk-inject add"
	// TelemetryKey is the variable that is always set to 1.
	TelemetryKey = "RTK_TELEMETRY_DISABLED"
	// LicenceDir holds a release's licence files.
	LicenceDir = "/usr/local/share/doc/rtk"
)

// Replaced keeps the base's values that a twin overrides. With them, patching
// a twin gives the very image that patching its base would.
type Replaced struct {
	// Env has a variable's former values: none if it was added, several if the
	// base repeats it. The added telemetry switch goes without saying.
	Env map[string][]string `json:"env,omitempty"`
	// Labels and Fields (of the config itself) have former JSON values: null
	// for one that was added.
	Labels map[string]json.RawMessage `json:"labels,omitempty"`
	Fields map[string]json.RawMessage `json:"fields,omitempty"`
}

// BaseEnv returns the base's environment, given the twin's.
func (r Replaced) BaseEnv(env []string) []string {
	var restored []string
	seen := map[string]int{}
	for _, entry := range env {
		key, _, isVariable := strings.Cut(entry, "=")
		values, changed := r.Env[key]
		if !isVariable || !changed && key != TelemetryKey {
			restored = append(restored, entry)
		} else if seen[key]++; seen[key] <= len(values) {
			restored = append(restored, key+"="+values[seen[key]-1])
		}
	}
	return restored
}
