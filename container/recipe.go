package container

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/twin"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// laterOptions are the options that were added after the first release. Both hashes
// in this file include them. An unset field is omitted, so that adding an option
// does not change the hash of a twin that does not use it.
type laterOptions struct {
	MediaTypes Format `json:"mediaTypes,omitempty"`
	Extras     string `json:"extras,omitempty"`
	Variant    string `json:"variant,omitempty"`
	Carried    string `json:"carried,omitempty"`
}

// laterOptions returns the values of the newer options for hashing, for one
// architecture or, if arch is empty, for all. Local files are represented by their
// content, and not by their paths.
func (in *Injector) laterOptions(arch string) laterOptions {
	extras := cmp.Or(in.carried.extrasRecipe, in.extras.Recipe(arch))
	return laterOptions{MediaTypes: in.opts.Format, Extras: extras, Variant: in.opts.Variant, Carried: in.carried.extrasID}
}

// recipe returns a hash of everything besides the base that decides a twin's
// content. For a single image, arch is its architecture. For an index, arch is
// empty, and the hash also covers the choice of platforms.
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
		laterOptions
	}
	r.Format, r.Version, r.Digests = twin.Format, in.rtk.Version(), in.rtk.Digests(arch)
	r.NoScan, r.Env, r.Labels = in.opts.NoScan, in.opts.Env, in.opts.Labels
	r.BaseName, r.Created, r.laterOptions = in.baseName(base), in.created(), in.laterOptions(arch)
	if arch == "" {
		for _, p := range in.opts.Platforms {
			r.Platforms = append(r.Platforms, oci.Normalize(p).String())
		}
		slices.Sort(r.Platforms)
		r.Platforms, r.Unsupported = slices.Compact(r.Platforms), in.opts.Unsupported
	}
	return digest.FromBytes(rawjson.Encode(r)).String()
}

// Key returns a hash of rtk's digests and of every option that changes an image.
// Later releases return the same, so a program can store twins under it.
func (in *Injector) Key() string {
	o := in.opts
	encoded, _ := json.Marshal([]any{struct { // the fields that Options had in the first release, whose hash must stay
		Platforms      []v1.Platform
		Unsupported    Policy
		NoScan         bool
		Env            []string
		Labels         map[string]string
		RecordBaseName bool
		BaseName       string
		Created        time.Time
		CacheDir       string
		laterOptions
	}{
		o.Platforms, o.Unsupported, o.NoScan, o.Env, o.Labels, o.RecordBaseName, o.BaseName, o.Created.UTC(), "",
		in.laterOptions(""),
	}, in.rtk.Digests("")})
	return digest.FromBytes(encoded).Encoded()
}

// baseName returns the value of the base.name annotation, or "" if there is to be none.
func (in *Injector) baseName(base store.Image) string {
	if !in.opts.RecordBaseName {
		return ""
	} else if in.opts.BaseName != "" {
		return in.opts.BaseName
	}
	repository, tag := oci.SplitName(base.Name)
	if ref, err := store.ParseRef("docker://" + repository + ":" + tag); err == nil {
		return ref.String()
	}
	return ""
}

// withBaseName handles Options.RecordBaseName for a source that is itself a twin. It
// returns an Injector that records the source's name without its "-rtkVERSION" suffix,
// which is the name of the original base.
func (in *Injector) withBaseName(ctx context.Context, source store.Image) *Injector {
	if !in.opts.RecordBaseName || in.opts.BaseName != "" || !strings.Contains(source.Name, twintag.Marker) {
		return in
	}
	described, _ := in.pool.Describe(ctx, source) // the caller reads it again, and reports a failure
	source.Name = described.withoutSuffix(source.Name)
	return in.with(func(o *Options) { o.BaseName = in.baseName(source) })
}

// created returns Options.Created as a config states it, or "" if it is zero.
func (in *Injector) created() string {
	if in.opts.Created.IsZero() {
		return ""
	}
	return in.opts.Created.UTC().Format("2006-01-02T15:04:05Z")
}
