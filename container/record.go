package container

import (
	"encoding/json"
	"fmt"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/image/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/image/twin"
)

// Record is what a twin's labels say about it. Labels can lie: a Record
// spares work, and proves nothing.
type Record struct {
	Version string        // of rtk
	Binary  digest.Digest // of rtk
	Base    v1.Hash       // the base image
	Index   v1.Hash       // the index that the base was found in, if any
	Recipe  string        // stands for the rtk digests and the options

	replaced twin.Replaced
}

// readRecord returns nil unless the image is our own output. An image built
// FROM one has the labels too, but not our layer and history entry on top.
func readRecord(c *oci.Config) (*Record, error) {
	labels, diffIDs := c.Config.Labels, c.RootFS.DiffIDs
	if len(diffIDs) == 0 || len(c.History) == 0 || labels[twin.LabelLayer] != diffIDs[len(diffIDs)-1].String() {
		return nil, nil
	}
	if last := c.History[len(c.History)-1]; last.EmptyLayer || !strings.HasPrefix(last.CreatedBy, twin.HistoryPrefix) {
		return nil, nil
	}
	if labels[twin.LabelFormat] != twin.Format {
		return nil, fmt.Errorf("its labels have the format %q, from a newer rtk-inject; upgrade this one", labels[twin.LabelFormat])
	}
	r := &Record{Version: labels[twin.LabelVersion], Binary: digest.Digest(labels[twin.LabelBinary]), Recipe: labels[twin.LabelRecipe]}
	r.Index, _ = v1.NewHash(labels[twin.LabelIndex])
	var err error
	if r.Base, err = v1.NewHash(labels[twin.LabelBase]); err == nil && labels[twin.LabelReplaced] != "" {
		err = json.Unmarshal([]byte(labels[twin.LabelReplaced]), &r.replaced)
	}
	if err != nil {
		return nil, fmt.Errorf("its %s* labels are damaged; patch the original base again", twin.LabelPrefix)
	}
	return r, nil
}

func (r *Record) write(labels *rawjson.Object, layer v1.Hash) {
	labels.Set(twin.LabelFormat, twin.Format)
	labels.Set(twin.LabelVersion, r.Version)
	labels.Set(twin.LabelBinary, r.Binary)
	labels.Set(twin.LabelLayer, layer)
	labels.Set(twin.LabelBase, r.Base)
	if r.Index != (v1.Hash{}) {
		labels.Set(twin.LabelIndex, r.Index)
	}
	labels.Set(twin.LabelRecipe, r.Recipe)
	if text := string(rawjson.Encode(r.replaced)); text != "{}" {
		labels.Set(twin.LabelReplaced, text)
	}
}
