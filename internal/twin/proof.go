package twin

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
)

// Image is one platform's manifest and config, with its Record if it is a twin.
// Its methods that return a string give a finding in words, or "" if there is
// none. A finding names what differs, and never quotes a value.
type Image struct {
	Manifest *oci.Manifest
	Config   *oci.Config
	Record   *Record
}

// Contradiction finds an edit that can be seen without the base, because the twin
// disagrees with its own labels.
func (t Image) Contradiction() string {
	settings := t.Config.Config
	if switches := oci.Values(settings.Env, TelemetryKey); !slices.Equal(slices.Compact(switches), []string{"1"}) {
		return TelemetryKey + " is not 1"
	}
	if slices.ContainsFunc(oci.Values(settings.Env, "PATH"), func(dirs string) bool { return !hasBinDir(dirs) }) {
		return "PATH lacks " + binDir
	}
	for _, key := range slices.Sorted(maps.Keys(t.Record.replaced.Env)) {
		if len(oci.Values(settings.Env, key)) == 0 && !slices.Contains(t.Record.Withheld(), key) {
			return "the variable " + key + " is gone"
		}
	}
	for _, key := range slices.Sorted(maps.Keys(t.Record.replaced.Labels)) {
		if _, found := settings.Labels[key]; !found {
			return "the label " + key + " is gone"
		}
	}
	if base := t.Manifest.Annotations[BaseDigestKey]; base != "" && base != t.Record.Base.String() {
		return "its annotations name another base"
	}
	if slices.ContainsFunc(t.Manifest.Layers[len(t.baseLayers()):], func(l v1.Descriptor) bool { return len(l.URLs) > 0 }) {
		return "an added layer is fetched from a URL"
	}
	if !t.hasOwnHistory() {
		return "the history of an added layer was changed"
	}
	return ""
}

// hasOwnHistory reports whether the history entries of the added layers say what we write, and no more.
func (t Image) hasOwnHistory() bool {
	config := rawjson.Parse(t.Config.Raw)
	var history []json.RawMessage
	_ = json.Unmarshal(config.Raw(config.Field("history")), &history) // this JSON was parsed without error when it was loaded
	for i, entry := range history[len(history)-t.Record.AddedLayerCount():] {
		members := map[string]any{}
		addMembers(members, "", entry)
		delete(members, "created")
		if len(members) != 1 || members["created_by"] != t.Record.HistoryTexts()[i] {
			return false
		}
	}
	return true
}

// Difference undoes the twin's recorded changes, and describes the first way in which
// the result differs from the base image. If that image is a twin too, its changes are
// undone as well. Differences in JSON formatting are ignored, because copying tools
// may introduce them.
func (t Image) Difference(base Image) string {
	ignored := slices.Concat(t.Record.Withheld(), base.Record.Withheld())
	got, want := t.baseSettings(ignored), base.baseSettings(ignored)
	gotHistory, _ := got["history"].([]any)
	wantHistory, _ := want["history"].([]any)
	got["history"], want["history"] = trimPadding(gotHistory), trimPadding(wantHistory)
	for _, key := range slices.Sorted(maps.Keys(union(got, want))) {
		if !reflect.DeepEqual(got[key], want[key]) {
			return "its " + strings.TrimPrefix(key, "config.") + " differs from the base's"
		}
	}

	// The comparison above covered the diff IDs. The digests must match too, except
	// where one side holds a layer uncompressed, as an archive may.
	if !slices.EqualFunc(t.baseLayers(), base.baseLayers(), func(got, want v1.Descriptor) bool {
		return (got.Digest == want.Digest || isPlain(got) || isPlain(want)) && slices.Equal(got.URLs, want.URLs)
	}) {
		return "its layers differ from the base's"
	}
	// Docker's media types have no annotations, so a conversion to them drops the base's.
	converted := oci.IsDocker(t.Manifest.MediaType) && !oci.IsDocker(base.Manifest.MediaType)
	if !converted && !SameAnnotations(t.Manifest.Annotations, base.Manifest.Annotations) {
		return "its annotations differ from the base's"
	}
	if !converted && !reflect.DeepEqual(t.Manifest.Subject, base.Manifest.Subject) {
		return "its subject differs from the base's"
	}
	return ""
}

func union(a, b map[string]any) map[string]any {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return both
}

func isPlain(l v1.Descriptor) bool {
	return l.MediaType == types.DockerUncompressedLayer || l.MediaType == types.OCIUncompressedLayer
}

func (t Image) baseLayers() []v1.Descriptor {
	return t.Manifest.Layers[:len(t.Manifest.Layers)-t.Record.AddedLayerCount()]
}

// baseSettings decodes the config of the image's base, or its own if it is no
// twin. The members of "config" move to the top, as "config.User" and so on.
// Empty members, our labels and the ignored variables are left out.
func (t Image) baseSettings(ignored []string) map[string]any {
	config := rawjson.Parse(t.Config.Raw)
	if t.Record != nil {
		Undo(config, t.Record)
	}
	rawjson.Edit(config, "rootfs", func(rootfs *rawjson.Object) { rootfs.Delete(rootfs.Field("type")) })
	rawjson.Edit(config, "config", func(settings *rawjson.Object) {
		rawjson.Edit(settings, "Labels", func(labels *rawjson.Object) { labels.DeleteFunc(IsLabel) })
		rawjson.Edit(settings, "Env", func(env *[]string) {
			*env = slices.DeleteFunc(*env, func(entry string) bool {
				key, _, _ := strings.Cut(entry, "=")
				return slices.Contains(ignored, key)
			})
		})
	})
	flat := map[string]any{}
	for _, name := range []string{"config", "rootfs"} {
		addMembers(flat, name+".", config.Raw(config.Field(name)))
		config.Delete(config.Field(name))
	}
	addMembers(flat, "", rawjson.Encode(config))
	return flat
}

// addMembers decodes a JSON object, and adds its non-empty members to the map, with
// the prefix before each key.
func addMembers(flat map[string]any, prefix string, object []byte) {
	var members map[string]any
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.UseNumber()
	_ = decoder.Decode(&members) // this JSON was parsed without error when it was loaded
	for key, value := range members {
		v := reflect.ValueOf(value)
		if isList := v.Kind() == reflect.Map || v.Kind() == reflect.Slice; value != nil && !v.IsZero() && (!isList || v.Len() > 0) {
			flat[prefix+key] = value
		}
	}
}

// trimPadding returns a decoded history without the entries at its end that have
// only a time. A twin gets those for the base's layers that had no entry.
func trimPadding(history []any) []any {
	for i, entry := range slices.Backward(history) {
		if members, _ := entry.(map[string]any); !isPadding(members) {
			return history[:i+1]
		}
	}
	return nil
}

// SameAnnotations reports whether a twin's annotations are its base's, apart
// from those that name the base.
func SameAnnotations(twin, base map[string]string) bool {
	return maps.Equal(otherAnnotations(twin), otherAnnotations(base))
}

func otherAnnotations(annotations map[string]string) map[string]string {
	others := maps.Clone(annotations)
	delete(others, BaseDigestKey)
	delete(others, BaseNameKey)
	return others
}

// Rewritten reports whether another tool has written the twin's config, other than
// to convert it to OCI's media types. We write compact JSON with our labels in a
// fixed order, and other tools sort the labels or add spaces.
func (t Image) Rewritten() bool {
	// Every OCI manifest that we write has this annotation. One without it was converted
	// from Docker's format by another tool, which does not count as a rewrite.
	if !oci.IsDocker(t.Manifest.MediaType) && t.Manifest.Annotations[BaseDigestKey] == "" {
		return false
	}
	raw := t.Config.Raw
	position := func(label string) int { return bytes.LastIndex(raw, []byte(`"`+label+`":`)) }
	return position(LabelFormat) > position(LabelBase) || !bytes.Equal(rawjson.Encode(rawjson.Parse(raw)), raw)
}

// Rebuildable reports whether [Rebuild] should reproduce the base exactly, if nobody
// has edited the twin. It cannot if the twin lost something of the base's: the value
// of an overridden variable, rtk-inject's own labels, or the annotations that name the
// base's own base. Such annotations are assumed if the base has other standard OCI
// annotations, or was built by buildah.
func (t Image) Rebuildable() bool {
	ownEntries := 0
	for _, entry := range t.Config.History {
		if strings.HasPrefix(entry.CreatedBy, HistoryPrefix) {
			ownEntries++
		}
	}
	isStandard := func(key string) bool { return strings.HasPrefix(key, "org.opencontainers.image.") }
	annotations := slices.Collect(maps.Keys(otherAnnotations(t.Manifest.Annotations)))
	return len(t.Record.Withheld()) == 0 && ownEntries == t.Record.AddedLayerCount() &&
		!slices.ContainsFunc(annotations, isStandard) && t.Config.Config.Labels["io.buildah.version"] == ""
}
