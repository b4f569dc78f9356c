package twin

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
)

// Rebuild reconstructs the manifest and config of a twin's base from the twin's
// manifest, config and Record.
//
// A twin does not record how its base's JSON was formatted, so Rebuild tries the
// common formats until the manifest has the recorded digest, and reports in exact
// whether one did. An inexact result lacks what the twin did not keep: the annotations
// that named the base's own base, and the variables that [Record.Withheld] lists.
func Rebuild(m *oci.Manifest, c *oci.Config, r *Record) (manifest, config []byte, exact bool) {
	for _, config := range configSpellings(undoneConfig(c, r, r.stored)) {
		for _, config := range layouts(config) {
			if oci.Describe("", config).Digest == r.Base { // an image from a legacy archive is known by its config
				return undoneManifest(m, r, config), config, true
			}
			undone := undoneManifest(m, r, config)
			for _, manifest := range append(manifestSpellings(undone), fromScratch(undone, m.Annotations)) {
				if oci.Describe("", manifest).Digest == r.Base {
					return manifest, config, true
				}
			}
		}
	}
	config = undoneConfig(c, r, r.replaced.Env)
	if without := emptyAs("config", "Labels")(config); len(without) > 0 {
		config = without[0] // only rtk-inject's labels were there, so assume that the base had no Labels member
	}
	return undoneManifest(m, r, config), config, false
}

// undoneConfig returns a twin's config with its recorded changes undone and
// rtk-inject's labels removed.
func undoneConfig(c *oci.Config, r *Record, env Variables) []byte {
	config := rawjson.Parse(c.Raw)
	undo(config, r, env)
	rawjson.Edit(config, "config", func(settings *rawjson.Object) {
		rawjson.Edit(settings, "Labels", func(labels *rawjson.Object) { labels.DeleteFunc(IsLabel) })
	})
	return rawjson.Encode(config)
}

// undoneManifest returns a twin's manifest with another config, and without our
// layers and annotations.
func undoneManifest(m *oci.Manifest, r *Record, config []byte) []byte {
	manifest, described := rawjson.Parse(m.Raw), oci.Describe(types.OCIConfigJSON, config)
	rawjson.Edit(manifest, "config", func(desc *rawjson.Object) {
		desc.Set(desc.Field("digest"), described.Digest)
		desc.Set(desc.Field("size"), described.Size)
	})
	rawjson.Edit(manifest, "layers", func(layers *[]json.RawMessage) { *layers = (*layers)[:len(*layers)-r.AddedLayerCount()] })
	forgetBase(manifest, m.Annotations)
	return rawjson.Encode(manifest)
}

// forgetBase deletes the base.digest and base.name annotations from a manifest or an
// index entry. If it has no other annotations, the whole member is deleted.
func forgetBase(o *rawjson.Object, annotations map[string]string) {
	if len(otherAnnotations(annotations)) == 0 {
		o.Delete(o.Field("annotations"))
	} else {
		rawjson.Edit(o, "annotations", func(annotations *rawjson.Object) { annotations.Delete(BaseDigestKey, BaseNameKey) })
	}
}

// fromScratch returns a manifest as buildah writes it for an image that was built
// FROM scratch: with its annotations sorted, and the two that name a base empty.
func fromScratch(compact []byte, annotations map[string]string) []byte {
	all := map[string]string{BaseDigestKey: "", BaseNameKey: ""}
	maps.Copy(all, otherAnnotations(annotations))
	encoded, _ := json.Marshal(all) // a map of strings always encodes
	manifest := rawjson.Parse(compact)
	manifest.Set(manifest.Field("annotations"), json.RawMessage(encoded))
	return rawjson.Encode(manifest)
}

// configSpellings returns the variations of a config that the base may have had, and
// that patching makes indistinguishable. For example, an empty member may have been
// null or absent.
func configSpellings(config []byte) [][]byte {
	spellings := [][]byte{config}
	for _, respell := range []func([]byte) [][]byte{
		withoutPadding, emptyAs("history"), emptyAs("config", "Labels"), emptyAs("config", "Env"), emptyAs("config"), escaped,
	} {
		for _, spelling := range spellings {
			spellings = append(spellings, respell(spelling)...)
		}
	}
	return spellings
}

// withoutPadding returns the config without the placeholder entries at the end of its
// history. It returns nil if there are none.
func withoutPadding(raw []byte) [][]byte {
	config, padded := rawjson.Parse(raw), false
	rawjson.Edit(config, "history", func(history *[]json.RawMessage) {
		for i, entry := range slices.Backward(*history) {
			var members map[string]any
			if json.Unmarshal(entry, &members) != nil || !isPadding(members) {
				break
			}
			*history, padded = (*history)[:i], true
		}
	})
	if !padded {
		return nil
	}
	return [][]byte{rawjson.Encode(config)}
}

// isPadding reports whether a history entry has only a time. A twin gets such an
// entry for each layer of the base that had none.
func isPadding(entry map[string]any) bool {
	_, dated := entry["created"]
	return dated && len(entry) == 1
}

// emptyAs returns a function that gives the other ways to write an empty member:
// left out, or as null. The names lead from the top of the config to that member.
func emptyAs(names ...string) func([]byte) [][]byte {
	return func(raw []byte) (spellings [][]byte) {
		key := rawjson.Parse(raw).Field(names[0])
		value := rawjson.Parse(raw).Raw(key)
		var others [][]byte
		if len(names) > 1 {
			others = emptyAs(names[1:]...)(value)
		} else if slices.Contains([]string{"{}", "[]", "null"}, string(value)) {
			without := rawjson.Parse(raw)
			without.Delete(key)
			spellings = append(spellings, rawjson.Encode(without))
			if string(value) != "null" {
				others = [][]byte{[]byte("null")}
			}
		}
		for _, other := range others {
			with := rawjson.Parse(raw)
			with.Set(key, json.RawMessage(other))
			spellings = append(spellings, rawjson.Encode(with))
		}
		return spellings
	}
}

// escaped returns raw with <, > and & escaped as Go programs write them, if that differs.
func escaped(raw []byte) [][]byte {
	var out bytes.Buffer
	if json.HTMLEscape(&out, raw); out.Len() == len(raw) {
		return nil
	}
	return [][]byte{out.Bytes()}
}

// manifestSpellings returns the forms in which the base's manifest may have been
// written: each common indentation, with the twin's media types and with Docker's, in
// case the twin was converted to OCI's.
func manifestSpellings(compact []byte) [][]byte {
	if docker := oci.WithDockerTypes(compact); !bytes.Equal(docker, compact) {
		return append(layouts(compact), layouts(docker)...)
	}
	return layouts(compact)
}

// layouts returns compact JSON in each indentation that builders use, with and
// without a final line break.
func layouts(compact []byte) [][]byte {
	indented := func(indent string) []byte {
		var out bytes.Buffer
		_ = json.Indent(&out, compact, "", indent) // it is valid JSON
		return out.Bytes()
	}
	// Python writes one line, with a space after each colon and comma.
	spaced := bytes.ReplaceAll(bytes.ReplaceAll(indented(""), []byte(",\n"), []byte(", ")), []byte("\n"), nil)
	var all [][]byte
	for _, layout := range [][]byte{compact, indented("  "), indented("   "), indented("    "), indented("\t"), spaced} {
		all = append(all, layout, slices.Concat(layout, []byte("\n")))
	}
	return all
}
