package container

import (
	"encoding/json"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/twin"
)

type historyEntry struct {
	Created   json.RawMessage `json:"created"`
	CreatedBy string          `json:"created_by,omitempty"`
}

// patchConfig returns the config of an image's twin: with the new layers, the
// variables and labels of the options, and the labels that hold the record.
func (in *Injector) patchConfig(n *node, record twin.Record) []byte {
	config := rawjson.Parse(n.config.Raw)
	withoutHistory := len(n.config.RootFS.DiffIDs)
	for _, h := range n.config.History {
		if !h.EmptyLayer {
			withoutHistory--
		}
	}
	if n.record != nil {
		twin.Undo(config, n.record)
	}

	replaced := twin.Replaced{Labels: map[string]json.RawMessage{}, Fields: map[string]json.RawMessage{}}
	created := config.Raw(config.Field("created"))
	if in.created() != "" {
		replaced.Fields[config.Field("created")], created = created, rawjson.Encode(in.created())
	} else if len(created) == 0 || created[0] != '"' {
		created = rawjson.Encode("1970-01-01T00:00:00Z") // podman fails on a history entry that has no time
	}

	var diffIDs []v1.Hash
	for _, l := range n.newLayers() {
		diffIDs = append(diffIDs, l.DiffID)
	}

	rawjson.Edit(config, "config", func(c *rawjson.Object) {
		rawjson.Edit(c, "Env", func(env *[]string) { *env, replaced.Env, _ = in.environment(n) }) // Injector.settle has already checked that this succeeds
		rawjson.Edit(c, "Labels", func(labels *rawjson.Object) {
			labels.DeleteFunc(twin.IsLabel)
			for _, key := range slices.Sorted(maps.Keys(in.opts.Labels)) {
				replaced.Labels[key] = labels.Raw(key)
				labels.Set(key, in.opts.Labels[key])
			}
			twin.Write(labels, record, replaced, diffIDs, n.destinations)
		})
	})
	rawjson.Edit(config, "rootfs", func(rootfs *rawjson.Object) {
		if rootfs.Raw(rootfs.Field("type")) == nil {
			rootfs.Set("type", "layers")
		}
		rawjson.Edit(rootfs, "diff_ids", func(ids *[]v1.Hash) { *ids = append(*ids, diffIDs...) })
	})
	rawjson.Edit(config, "history", func(history *[]json.RawMessage) {
		// Add an entry for each layer of the base that has none. Tools pair the entries
		// with the layers, and some refuse an image in which the counts differ.
		for range withoutHistory {
			*history = append(*history, rawjson.Encode(historyEntry{Created: created}))
		}
		*history = append(*history, rawjson.Encode(historyEntry{created, record.HistoryTexts()[0]}))
		if n.extras != nil {
			*history = append(*history, rawjson.Encode(historyEntry{created, record.HistoryTexts()[1]}))
		}
	})
	if in.created() != "" {
		config.Set(config.Field("created"), created)
	}
	return rawjson.Encode(config)
}

// environment returns the variables that the twin of an image has, and the record
// of those that it replaced.
func (in *Injector) environment(n *node) (env []string, replaced twin.Variables, err error) {
	base := n.baseEnv()
	set, err := twin.Expand(base, in.variablesFor(n))
	if n.needsDefaultPath() && len(oci.Values(set, "PATH")) == 0 {
		set = append(set, "PATH="+oci.DefaultPath)
	}
	env, replaced = twin.PatchEnv(base, set)
	return env, replaced, err
}

// baseEnv returns an image's variables. If it is a twin, they are its base's.
func (n *node) baseEnv() []string { return n.record.BaseEnv(n.config.Config.Env) }

// needsDefaultPath reports whether the twin must be given a default PATH, which is so
// if its base sets no variables at all. containerd supplies a PATH only to such
// images, so it would stop doing that once RTK_TELEMETRY_DISABLED is added. The
// scratch base is exempt, because it has no programs to find.
func (n *node) needsDefaultPath() bool {
	base := n.desc.Digest
	if n.record != nil {
		base = n.record.Base
	}
	return len(n.baseEnv()) == 0 && !isScratch(base.String())
}

func (n *node) hasPath() bool { return len(oci.Values(n.config.Config.Env, "PATH")) > 0 }
