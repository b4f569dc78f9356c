package container

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/container/store"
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

// recipe hashes all that decides a twin besides its base. For a single image
// arch is its architecture; for an index it is empty, and the hash covers the
// choice of platforms too. Options that are unset stay out of the hash, so a
// release that gains an option leaves older twins current.
func (in *Injector) recipe(base store.Image, arch string) string {
	var r struct {
		Format      string            `json:"format"`
		Version     string            `json:"version"`
		Digests     []digest.Digest   `json:"digests"`
		NoScan      bool              `json:"noScan,omitempty"`
		Env         []string          `json:"env,omitempty"`
		Labels      map[string]string `json:"labels,omitempty"`
		BaseName    string            `json:"baseName,omitempty"`
		Created     string            `json:"created,omitempty"`
		Platforms   []string          `json:"platforms,omitempty"`
		Unsupported Policy            `json:"unsupported,omitempty"`
	}
	r.Format, r.Version, r.Digests = twin.Format, in.rtk.Version(), in.rtk.Digests(arch)
	r.NoScan, r.Env, r.Labels = in.opts.NoScan, in.opts.Env, in.opts.Labels
	r.BaseName, r.Created = in.baseName(base), in.created()
	if arch == "" {
		for _, p := range in.opts.Platforms {
			r.Platforms = append(r.Platforms, oci.Normalize(p).String())
		}
		slices.Sort(r.Platforms)
		r.Platforms, r.Unsupported = slices.Compact(r.Platforms), in.opts.Unsupported
	}
	return digest.FromBytes(rawjson.Encode(r)).String()
}

// baseName is the base.name annotation, or empty.
func (in *Injector) baseName(base store.Image) string {
	if !in.opts.RecordBaseName {
		return ""
	} else if in.opts.BaseName != "" {
		return in.opts.BaseName
	}
	repository, tag := oci.SplitName(base.Name)
	tag, _ = SplitTag(tag) // a twin stands for its base
	if ref, err := store.ParseRef("docker://" + repository + ":" + tag); err == nil {
		return ref.String()
	}
	return ""
}

func (in *Injector) created() string {
	if in.opts.Created.IsZero() {
		return ""
	}
	return in.opts.Created.UTC().Format("2006-01-02T15:04:05Z")
}
