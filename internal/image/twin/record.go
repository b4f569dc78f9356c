package twin

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/image/rawjson"
)

// Record is what a twin's labels say about it. Labels can lie: a Record
// spares work, and proves nothing.
type Record struct {
	Version string        // of rtk
	Binary  digest.Digest // of rtk
	Base    v1.Hash       // the base image
	Index   v1.Hash       // the index that the base was found in, if any
	Recipe  string        // stands for the rtk digests and the options

	replaced Replaced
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
	if labels[LabelFormat] != Format {
		return nil, fmt.Errorf("its labels have the format %q, from a newer rtk-inject; upgrade this one", labels[LabelFormat])
	}
	r := &Record{Version: labels[LabelVersion], Binary: digest.Digest(labels[LabelBinary]), Recipe: labels[LabelRecipe]}
	r.Index, _ = v1.NewHash(labels[LabelIndex])
	var err error
	if r.Base, err = v1.NewHash(labels[LabelBase]); err == nil && labels[LabelReplaced] != "" {
		err = json.Unmarshal([]byte(labels[LabelReplaced]), &r.replaced)
	}
	if err != nil {
		return nil, fmt.Errorf("its %s* labels are damaged; patch the original base again", LabelPrefix)
	}
	return r, nil
}

// Write sets the labels of a twin whose layer has the given diff ID.
func Write(labels *rawjson.Object, r Record, replaced Replaced, layer v1.Hash) {
	labels.Set(LabelFormat, Format)
	labels.Set(LabelVersion, r.Version)
	labels.Set(LabelBinary, r.Binary)
	labels.Set(LabelLayer, layer)
	labels.Set(LabelBase, r.Base)
	if r.Index != (v1.Hash{}) {
		labels.Set(LabelIndex, r.Index)
	}
	labels.Set(LabelRecipe, r.Recipe)
	if text := string(rawjson.Encode(replaced)); text != "{}" {
		labels.Set(LabelReplaced, text)
	}
}

// Undo turns a twin's config back into its base's, but for our own labels,
// which stay. r is what Read returned for it.
func Undo(config *rawjson.Object, r *Record) {
	restore(config, r.replaced.Fields)
	rawjson.Edit(config, "config", func(c *rawjson.Object) {
		rawjson.Edit(c, "Env", func(env *[]string) { *env = r.replaced.BaseEnv(*env) })
		rawjson.Edit(c, "Labels", func(labels *rawjson.Object) { restore(labels, r.replaced.Labels) })
	})
	rawjson.Edit(config, "rootfs", func(rootfs *rawjson.Object) { rawjson.Edit(rootfs, "diff_ids", dropLast) })
	rawjson.Edit(config, "history", dropLast)
}

func dropLast(list *[]json.RawMessage) { *list = (*list)[:len(*list)-1] }

func restore(o *rawjson.Object, was map[string]json.RawMessage) {
	for _, key := range slices.Sorted(maps.Keys(was)) {
		if value := was[key]; string(value) == "null" {
			o.Delete(key)
		} else {
			o.Set(key, value)
		}
	}
}
