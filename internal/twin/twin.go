// Package twin is the stored format of a patched image: the labels that record
// what was added, and the ways to undo that and to check it against the base.
// docs/reference/formats.md describes the format.
package twin

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
)

// The labels in a twin's config.
const (
	LabelPrefix   = "io.github.rtk-inject."
	LabelFormat   = LabelPrefix + "format"
	LabelVersion  = LabelPrefix + "rtk.version"
	LabelBinary   = LabelPrefix + "rtk.digest"
	LabelLayer    = LabelPrefix + "layer.diff-id"     // the top layer
	LabelRTKLayer = LabelPrefix + "rtk.layer.diff-id" // rtk's layer, if the extras lie above it
	LabelExtras   = LabelPrefix + "extras"
	LabelBase     = LabelPrefix + "base.digest"
	LabelIndex    = LabelPrefix + "base.index-digest"
	LabelRecipe   = LabelPrefix + "recipe"
	LabelVariant  = LabelPrefix + "variant"
	LabelReplaced = LabelPrefix + "replaced"
)

// The standard annotations that name an image's base.
const (
	BaseDigestKey = "org.opencontainers.image.base.digest"
	BaseNameKey   = "org.opencontainers.image.base.name"
)

const (
	// Format is the value of LabelFormat in a twin that has only rtk's layer.
	Format = "1"
	// FormatExtras is the value of LabelFormat in a twin with a second layer, of extras.
	FormatExtras = "2"
	// HistoryPrefix starts the history entry of each layer that we add.
	HistoryPrefix = "rtk-inject add"
	// LicenceDir is the folder in a twin that holds rtk's licence files.
	LicenceDir = "/usr/local/share/doc/rtk"
)

// ErrDamaged means that an image has a twin's top layer, but its labels cannot be read.
var ErrDamaged = errors.New("its " + LabelPrefix + "* labels are damaged; patch the original base again")

// IsLabel reports whether a label's key is one of ours.
func IsLabel(key string) bool { return strings.HasPrefix(key, LabelPrefix) }

// Replaced is the value of LabelReplaced. It records which settings a twin
// changed and what the base had there, so that the change can be undone.
type Replaced struct {
	Env Variables `json:"env,omitempty"`
	// Labels, and Fields at the top of the config, have the base's JSON values.
	// The value is null if the base did not have the key.
	Labels map[string]json.RawMessage `json:"labels,omitempty"`
	Fields map[string]json.RawMessage `json:"fields,omitempty"`
}

// Record is what a twin's labels say about it. A tool that edits an image leaves
// them in place, so they prove nothing until they are compared with the base.
type Record struct {
	Version string        // the version of rtk
	Binary  digest.Digest // the digest of rtk's executable
	Base    v1.Hash       // the base image
	Index   v1.Hash       // the index that the base was found in, if any
	Recipe  string        // a hash of rtk's digests and the options
	Variant string        // tells apart several twins of one base; usually empty

	replaced Replaced  // without the values that may be secrets
	stored   Variables // the values exactly as in the label, where earlier releases may have stored secrets
	extras   []string
}

// Read returns the record of a twin, and nil for any other image. An image built
// FROM a twin has the labels too, but not our layer and history entry on top.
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
	r := &Record{Version: labels[LabelVersion], Binary: digest.Digest(labels[LabelBinary]), Recipe: labels[LabelRecipe], Variant: labels[LabelVariant]}
	r.Index, _ = v1.NewHash(labels[LabelIndex]) // a single image has none
	var err error
	if r.Base, err = v1.NewHash(labels[LabelBase]); err == nil && labels[LabelReplaced] != "" {
		err = json.Unmarshal([]byte(labels[LabelReplaced]), &r.replaced)
	}
	if err == nil && format == FormatExtras {
		err = json.Unmarshal([]byte(labels[LabelExtras]), &r.extras)
	}
	if err != nil || format == FormatExtras && (len(r.extras) == 0 || !hasRTKBelow(c)) {
		return nil, ErrDamaged
	}
	r.stored, r.replaced.Env = r.replaced.Env, r.replaced.Env.withoutSecrets(c.Config.Env)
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

// Extras returns the paths that were asked for in the layer of extras, if there is one.
func (r *Record) Extras() []string { return slices.Clone(r.extras) }

// AddedLayerCount returns how many layers rtk-inject added on top of the base: 1, or 2
// with extras. It returns 0 for a nil Record.
func (r *Record) AddedLayerCount() int {
	switch {
	case r == nil:
		return 0
	case len(r.extras) == 0:
		return 1
	}
	return 2
}

// HistoryTexts returns created_by for the history entries of rtk's layer and of the layer of extras.
func (r *Record) HistoryTexts() [2]string {
	return [2]string{HistoryPrefix + " # rtk " + r.Version, HistoryPrefix + " # extras"}
}

// Replaced returns what the twin changed in its base's config.
func (r *Record) Replaced() Replaced { return r.replaced }

// BaseEnv returns the base's environment, given the twin's, for use with
// [PatchEnv] and [Expand]. For a nil Record it returns env itself.
func (r *Record) BaseEnv(env []string) []string {
	if r == nil {
		return env
	}
	return r.replaced.Env.restore(env)
}

// Withheld returns, sorted, the variables whose values in the base cannot be
// restored from the twin. A nil Record has none.
func (r *Record) Withheld() (keys []string) {
	if r == nil {
		return nil
	}
	for key, values := range r.replaced.Env {
		if slices.Contains(values, withheld) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// Leaks reports whether the labels hold a value that should have been withheld.
// Earlier releases stored every value that they overrode.
func (r *Record) Leaks() bool {
	return !maps.EqualFunc(r.stored, r.replaced.Env, slices.Equal)
}

// Write sets the labels of a twin. The layers are given by their diff IDs: first
// rtk's and then, if extras lists any paths, the one that holds those.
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
	// LabelLayer always names the top layer. That way, a release that knows only format 1
	// still recognises a twin with extras, and refuses it as too new.
	labels.Set(LabelLayer, layers[len(layers)-1])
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

// Undo turns a twin's config back into its base's, given the twin's Record.
// rtk-inject's own labels stay, and variables whose values were not stored are left
// out.
func Undo(config *rawjson.Object, r *Record) { undo(config, r, r.replaced.Env) }

func undo(config *rawjson.Object, r *Record, variables Variables) {
	dropOurs := func(list *[]json.RawMessage) { *list = (*list)[:len(*list)-r.AddedLayerCount()] }
	restore(config, r.replaced.Fields)
	rawjson.Edit(config, "config", func(c *rawjson.Object) {
		rawjson.Edit(c, "Env", func(env *[]string) { *env = slices.DeleteFunc(variables.restore(*env), isWithheld) })
		rawjson.Edit(c, "Labels", func(labels *rawjson.Object) { restore(labels, r.replaced.Labels) })
	})
	rawjson.Edit(config, "rootfs", func(rootfs *rawjson.Object) { rawjson.Edit(rootfs, "diff_ids", dropOurs) })
	rawjson.Edit(config, "history", dropOurs)
}

// restore gives members their former values, and deletes those that had none.
func restore(o *rawjson.Object, former map[string]json.RawMessage) {
	for _, key := range slices.Sorted(maps.Keys(former)) {
		if value := former[key]; string(value) == "null" {
			o.Delete(key)
		} else {
			o.Set(key, value)
		}
	}
}
