package container

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/extras"
	"github.com/rtk-inject/rtk-inject/internal/version"
)

const (
	builderID = "https://github.com/rtk-inject/rtk-inject"
	buildType = builderID + "/blob/main/docs/extras.md#provenance"
)

type parameters struct {
	Base        string            `json:"base"`
	RTKVersion  string            `json:"rtkVersion"`
	Platforms   []string          `json:"platforms,omitempty"`
	Unsupported Policy            `json:"unsupported"`
	Format      Format            `json:"format,omitempty"`
	NoScan      bool              `json:"noScan,omitempty"`
	Env         []string          `json:"env,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	BaseName    string            `json:"baseName,omitempty"`
	Created     string            `json:"created,omitempty"`
	Variant     string            `json:"variant,omitempty"`
	Hooks       []string          `json:"hooks,omitempty"`
	SBOM        bool              `json:"sbom,omitempty"`
}

// provenance returns a SLSA v1 predicate for a twin of this Injector. It names the
// base and every input by digest, and says where rtk came from. It holds neither a
// time nor a local path, so a rerun gives the same bytes.
func (in *Injector) provenance(ctx context.Context, twin *Result) ([]byte, error) {
	root, err := (&loader{pool: in.pool, image: twin.Image}).load(ctx)
	if err != nil {
		return nil, err
	}
	var inputs []extras.Input
	if base := twin.Base.ID().String(); !isScratch(base) {
		inputs = append(inputs, extras.NewInput("base", "", digest.Digest(base)))
		if twin.Base.Kind == store.Registry && twin.Base.Name != "" {
			inputs[0].URI = "docker://" + twin.Base.Name
		}
	}
	var archs []string
	for _, n := range patchedImages(root) {
		if arch := n.platform.Architecture; !slices.Contains(archs, arch) {
			if err := n.record.Binary.Validate(); err != nil { // anyone can edit the label that it comes from
				return nil, fmt.Errorf("the digest of rtk: %w", err)
			}
			source, err := in.rtk.Source(ctx, arch)
			if err != nil {
				return nil, err
			}
			archs, inputs = append(archs, arch), append(inputs, extras.RTKInput(arch, n.record.Binary, source))
		}
	}
	type object = map[string]any // the in-toto module has SLSA's types, but brings gRPC with them
	document, err := json.MarshalIndent(object{
		"buildDefinition": object{
			"buildType": buildType, "externalParameters": in.parameters(twin),
			"resolvedDependencies": append(inputs, in.extras.Inputs(archs)...),
		},
		"runDetails": object{"builder": object{"id": builderID, "version": object{"rtk-inject": version.String()}}},
	}, "", "  ")
	return append(document, '\n'), err
}

func (in *Injector) parameters(twin *Result) parameters {
	o := in.opts
	p := parameters{
		Base: twin.Base.ID().String(), RTKVersion: in.rtk.Version(), Unsupported: o.Unsupported, Format: o.Format,
		NoScan: o.NoScan, Env: o.Env, Labels: o.Labels, BaseName: in.baseName(twin.Base), Created: in.created(),
		Variant: o.Variant, Hooks: o.Extras.Hooks, SBOM: o.Extras.SBOM,
	}
	if isScratch(p.Base) {
		p.Base = Scratch
	} else if twin.Base.Name != "" {
		p.Base = twin.Base.Name + "@" + p.Base
	}
	for _, platform := range o.Platforms {
		p.Platforms = append(p.Platforms, platform.String())
	}
	return p
}
