package container

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/image/extras"
	"github.com/rtk-inject/rtk-inject/internal/version"
)

const (
	builderID = "https://github.com/rtk-inject/rtk-inject"
	buildType = builderID + "/blob/main/docs/extras.md#provenance"
)

// predicate is SLSA's provenance v1. The in-toto module has these types too,
// but brings gRPC with them.
type predicate struct {
	BuildDefinition struct {
		BuildType            string     `json:"buildType"`
		ExternalParameters   parameters `json:"externalParameters"`
		ResolvedDependencies []resource `json:"resolvedDependencies"`
	} `json:"buildDefinition"`
	RunDetails struct {
		Builder struct {
			ID      string            `json:"id"`
			Version map[string]string `json:"version"`
		} `json:"builder"`
	} `json:"runDetails"`
}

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
	Hooks       []string          `json:"hooks,omitempty"`
	SBOM        bool              `json:"sbom,omitempty"`
}

type resource struct {
	Name        string                      `json:"name"`
	URI         string                      `json:"uri,omitempty"`
	Digest      map[digest.Algorithm]string `json:"digest"`
	Annotations map[string]string           `json:"annotations,omitempty"`
}

// Provenance returns a SLSA v1 predicate for a twin of this Injector, which
// names the base and every input by digest. It downloads no executable, and has
// neither a time nor a local path in it.
func (in *Injector) Provenance(ctx context.Context, twin *Result) ([]byte, error) {
	root, err := (&loader{in: in, image: twin.Image}).load(ctx)
	if err != nil {
		return nil, err
	}
	var p predicate
	p.BuildDefinition.BuildType, p.BuildDefinition.ExternalParameters = buildType, in.parameters(twin)
	p.RunDetails.Builder.ID, p.RunDetails.Builder.Version = builderID, map[string]string{"rtk-inject": version.String()}

	var inputs []extras.Input
	if base := twin.Base.ID().String(); !isScratch(base) {
		input := extras.Input{Name: "base", Digest: digest.Digest(base)}
		if twin.Base.Kind == store.Registry && twin.Base.Name != "" {
			input.URL = "docker://" + twin.Base.Name
		}
		inputs = append(inputs, input)
	}
	var archs []string
	for _, n := range patchedImages(root) {
		if arch := n.platform.Architecture; !slices.Contains(archs, arch) {
			archs = append(archs, arch)
			inputs = append(inputs, extras.Input{Name: "rtk", Arch: arch, Digest: n.record.Binary})
		}
	}
	if in.extras != nil {
		inputs = append(inputs, in.extras.Inputs(archs)...)
	}
	for _, input := range inputs {
		if err := input.Digest.Validate(); err != nil {
			return nil, fmt.Errorf("the digest of %s: %w", input.Name, err)
		}
		r := resource{Name: input.Name, URI: input.URL, Digest: map[digest.Algorithm]string{input.Digest.Algorithm(): input.Digest.Encoded()}}
		if input.Arch != "" {
			r.Annotations = map[string]string{"platform": "linux/" + input.Arch}
		}
		p.BuildDefinition.ResolvedDependencies = append(p.BuildDefinition.ResolvedDependencies, r)
	}
	document, err := json.MarshalIndent(p, "", "  ")
	return append(document, '\n'), err
}

func (in *Injector) parameters(twin *Result) parameters {
	o := in.opts
	p := parameters{
		Base: twin.Base.ID().String(), RTKVersion: in.rtk.Version(), Unsupported: o.Unsupported, Format: o.Format,
		NoScan: o.NoScan, Env: o.Env, Labels: o.Labels, BaseName: in.baseName(twin.Base), Created: in.created(),
		Hooks: o.Extras.Hooks, SBOM: o.Extras.SBOM,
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
