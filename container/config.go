package container

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/twin"
	"github.com/rtk-inject/rtk-inject/layer"
)

type historyEntry struct {
	Created   json.RawMessage `json:"created"`
	CreatedBy string          `json:"created_by,omitempty"`
}

// patchConfig returns an image's config with the layers, the variables and the record.
func (in *Injector) patchConfig(n *node, record twin.Record) []byte {
	config := rawjson.Parse(n.config.Raw)
	unexplained := len(n.config.RootFS.DiffIDs)
	for _, h := range n.config.History {
		if !h.EmptyLayer {
			unexplained--
		}
	}
	if n.record != nil {
		twin.Undo(config, n.record)
	}

	was := twin.Replaced{Env: map[string][]string{}, Labels: map[string]json.RawMessage{}, Fields: map[string]json.RawMessage{}}
	created := config.Raw(config.Field("created"))
	if in.created() != "" {
		was.Fields[config.Field("created")], created = created, rawjson.Encode(in.created())
	} else if len(created) == 0 || created[0] != '"' {
		created = rawjson.Encode("1970-01-01T00:00:00Z") // podman cannot show history without a time
	}

	var diffIDs []v1.Hash
	for _, l := range n.newLayers() {
		diffIDs = append(diffIDs, l.DiffID)
	}

	rawjson.Edit(config, "config", func(c *rawjson.Object) {
		rawjson.Edit(c, "Env", func(env *[]string) { *env = patchEnv(*env, in.opts.Env, was.Env) })
		rawjson.Edit(c, "Labels", func(labels *rawjson.Object) {
			labels.DeleteFunc(func(key string) bool { return strings.HasPrefix(key, twin.LabelPrefix) })
			for _, key := range slices.Sorted(maps.Keys(in.opts.Labels)) {
				was.Labels[key] = labels.Raw(key)
				labels.Set(key, in.opts.Labels[key])
			}
			twin.Write(labels, record, was, diffIDs, in.extras.Destinations())
		})
	})
	rawjson.Edit(config, "rootfs", func(rootfs *rawjson.Object) {
		if rootfs.Raw(rootfs.Field("type")) == nil {
			rootfs.Set("type", "layers")
		}
		rawjson.Edit(rootfs, "diff_ids", func(ids *[]v1.Hash) { *ids = append(*ids, diffIDs...) })
	})
	rawjson.Edit(config, "history", func(history *[]json.RawMessage) {
		// Tools pair entries with layers, and some refuse a wrong count.
		for range unexplained {
			*history = append(*history, rawjson.Encode(historyEntry{Created: created}))
		}
		*history = append(*history, rawjson.Encode(historyEntry{created, twin.HistoryPrefix + " # rtk " + record.Version}))
		if n.extras != nil {
			*history = append(*history, rawjson.Encode(historyEntry{created, twin.HistoryPrefix + " # extras"}))
		}
	})
	if in.created() != "" {
		config.Set(config.Field("created"), created)
	}
	return rawjson.Encode(config)
}

// patchEnv notes in was what it overrides.
func patchEnv(base, extra []string, was map[string][]string) []string {
	env := slices.Clone(base)
	for _, entry := range append([]string{twin.TelemetryKey + "=1"}, extra...) {
		key, _, _ := strings.Cut(entry, "=")
		was[key] = oci.Values(base, key)
		if len(oci.Values(env, key)) == 0 {
			env = append(env, entry)
		}
		// Every one: runtimes differ in which of a repeated variable they take.
		for i := range env {
			if strings.HasPrefix(env[i], key+"=") {
				env[i] = entry
			}
		}
	}
	if len(was[twin.TelemetryKey]) == 0 {
		delete(was, twin.TelemetryKey)
	}

	// With no PATH a runtime supplies its default, which has the folder.
	bin := path.Dir(layer.Path)
	for i := range env {
		dirs, ok := strings.CutPrefix(env[i], "PATH=")
		if ok && !slices.ContainsFunc(strings.Split(dirs, ":"), func(dir string) bool { return path.Clean(dir) == bin }) {
			was["PATH"] = oci.Values(base, "PATH")
			if dirs != "" {
				env[i] += ":"
			}
			env[i] += bin
		}
	}
	return env
}
