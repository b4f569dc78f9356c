// Package twin is the stored format of a patched image, for the code that
// writes it and the code that audits it. docs/formats.md describes it.
package twin

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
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
	LabelVariant  = LabelPrefix + "variant"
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

// Record is what a twin's labels say about it. Labels can lie: a Record
// spares work, and proves nothing.
type Record struct {
	Version string        // of rtk
	Binary  digest.Digest // of rtk
	Base    v1.Hash       // the base image
	Index   v1.Hash       // the index that the base was found in, if any
	Recipe  string        // stands for the rtk digests and the options
	Variant string        // tells apart several twins of one base; usually empty

	replaced Replaced
	extras   string // LabelExtras; not a slice, so that records can be compared
}

// Extras returns the paths that the second layer was asked to fill, if there is one.
func (r *Record) Extras() []string {
	var paths []string
	_ = json.Unmarshal([]byte(r.extras), &paths) // there is no JSON without that layer
	return paths
}

// Layers returns how many of the image's top layers are ours.
func (r *Record) Layers() int {
	if r.extras != "" {
		return 2
	}
	return 1
}

// Replaced returns the base's values that the twin overrides.
func (r *Record) Replaced() Replaced { return r.replaced }

// Read returns nil unless the image is our own output. An image built FROM a
// twin has the labels too, but not our layer and history entry on top.
func Read(c *oci.Config) (*Record, error) {
	labels, diffIDs := c.Config.Labels, c.RootFS.DiffIDs
	if len(diffIDs) == 0 || len(c.History) == 0 || labels[LabelLayer] != diffIDs[len(diffIDs)-1].String() {
		return nil, nil
	}
	if last := c.History[len(c.History)-1]; last.EmptyLayer || !strings.HasPrefix(last.CreatedBy, HistoryPrefix) {
		return nil, nil
	}
	format := labels[LabelFormat]
	if format != Format && format != FormatExtras {
		return nil, fmt.Errorf("its labels have the format %q, from a newer rtk-inject; upgrade this one", format)
	}
	r := &Record{Version: labels[LabelVersion], Binary: digest.Digest(labels[LabelBinary]), Recipe: labels[LabelRecipe]}
	r.Variant = labels[LabelVariant]
	r.Index, _ = v1.NewHash(labels[LabelIndex])
	var err error
	if r.Base, err = v1.NewHash(labels[LabelBase]); err == nil && labels[LabelReplaced] != "" {
		err = json.Unmarshal([]byte(labels[LabelReplaced]), &r.replaced)
	}
	if format == FormatExtras {
		r.extras = labels[LabelExtras]
	}
	if err != nil || format == FormatExtras && (len(r.Extras()) == 0 || !hasRTKBelow(c)) {
		return nil, fmt.Errorf("its %s* labels are damaged; patch the original base again", LabelPrefix)
	}
	return r, nil
}

// hasRTKBelow reports whether the second layer from the top is rtk's.
func hasRTKBelow(c *oci.Config) bool {
	layer, entry := len(c.RootFS.DiffIDs)-2, len(c.History)-2
	if min(layer, entry) < 0 || c.History[entry].EmptyLayer {
		return false
	}
	return c.Config.Labels[LabelRTKLayer] == c.RootFS.DiffIDs[layer].String() &&
		strings.HasPrefix(c.History[entry].CreatedBy, HistoryPrefix)
}

// Write sets the labels of a twin. layers are the diff IDs of rtk's layer and,
// if there are paths in extras, of the layer that has those.
func Write(labels *rawjson.Object, r Record, replaced Replaced, layers []v1.Hash, extras []string) {
	if len(extras) == 0 {
		labels.Set(LabelFormat, Format)
	} else {
		labels.Set(LabelFormat, FormatExtras)
		labels.Set(LabelRTKLayer, layers[0])
		labels.Set(LabelExtras, string(rawjson.Encode(extras)))
	}
	labels.Set(LabelVersion, r.Version)
	labels.Set(LabelBinary, r.Binary)
	labels.Set(LabelLayer, layers[len(layers)-1]) // so that a release that knows only Format refuses the other
	labels.Set(LabelBase, r.Base)
	if r.Index != (v1.Hash{}) {
		labels.Set(LabelIndex, r.Index)
	}
	labels.Set(LabelRecipe, r.Recipe)
	if r.Variant != "" {
		labels.Set(LabelVariant, r.Variant)
	}
	if text := string(rawjson.Encode(replaced)); text != "{}" {
		labels.Set(LabelReplaced, text)
	}
}

// Undo turns a twin's config back into its base's, but for our own labels,
// which stay. r is what Read returned for it.
func Undo(config *rawjson.Object, r *Record) {
	dropOurs := func(list *[]json.RawMessage) { *list = (*list)[:len(*list)-r.Layers()] }
	restore(config, r.replaced.Fields)
	rawjson.Edit(config, "config", func(c *rawjson.Object) {
		rawjson.Edit(c, "Env", func(env *[]string) { *env = r.replaced.BaseEnv(*env) })
		rawjson.Edit(c, "Labels", func(labels *rawjson.Object) { restore(labels, r.replaced.Labels) })
	})
	rawjson.Edit(config, "rootfs", func(rootfs *rawjson.Object) { rawjson.Edit(rootfs, "diff_ids", dropOurs) })
	rawjson.Edit(config, "history", dropOurs)
}

func restore(o *rawjson.Object, was map[string]json.RawMessage) {
	for _, key := range slices.Sorted(maps.Keys(was)) {
		if value := was[key]; string(value) == "null" {
			o.Delete(key)
		} else {
			o.Set(key, value)
		}
	}
}
