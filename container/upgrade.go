package container

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/audit"
	"github.com/rtk-inject/rtk-inject/internal/extras"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/internal/twin"
)

// carried is what a new twin takes over from a source that is itself a twin.
// The zero value takes over nothing.
type carried struct {
	// env has the variables for each platform. They may differ, because PATH was
	// expanded from each platform's own base. It is nil if the options set variables.
	env map[string][]string
	// extras are the paths of the source's extras. extrasID is a hash of the layers
	// that hold them, and goes into the recipe.
	extras   []string
	extrasID string
	// extrasRecipe is the hash of the Extras options that would add the same files, if
	// those can be worked out from the layers. The recipe label then uses it instead of
	// extrasID.
	extrasRecipe string
	// mayKeepRecipe allows the source twin to be returned unchanged if only its recipe
	// label would differ. It is false if an option could change the manifest or the index,
	// because only the configs are compared.
	mayKeepRecipe bool
}

// upgrading returns an Injector that carries over the settings of a source that is
// itself a twin: its variables, labels, extras and variant, and its platforms without
// rtk. Settings in the Injector's own options take precedence. For any other source it
// returns the Injector unchanged.
func (in *Injector) upgrading(ctx context.Context, source store.Image) (*Injector, error) {
	root, err := (&loader{pool: in.pool, image: source, skip: in.needsNoReading}).load(ctx)
	if err != nil {
		return nil, err
	}
	in.forgetEditedTwin(ctx, source, root)
	twins := patchedImages(root)
	if len(twins) == 0 {
		return in, nil
	}

	up := *in
	env, labels := twins[0].addedSettings()
	if len(up.opts.Env) == 0 && len(env) > 0 {
		up.opts.Env, up.carried.env = withPathReference(env, twins[0].baseEnv()), map[string][]string{}
		for _, n := range twins {
			up.carried.env[n.platform.String()], _ = n.addedSettings()
		}
	}
	if len(up.opts.Labels) == 0 {
		up.opts.Labels = labels
	}
	if up.opts.Variant == "" {
		up.opts.Variant = twins[0].record.Variant
	}
	up.opts.KeepPlatforms = up.opts.KeepPlatforms || len(twins) < len(root.all(roleImage))

	var topLayers []string
	for _, n := range twins {
		if paths := n.record.Extras(); len(paths) > 0 {
			up.carried.extras = append(up.carried.extras, paths...)
			topLayers = append(topLayers, n.config.Config.Labels[twin.LabelLayer])
		}
	}
	if slices.Contains(up.carried.extras, extras.SBOMPath) {
		up.opts.Extras.SBOM, up.extras = true, in.extras.WithSBOM()
	}
	if len(topLayers) > 0 {
		up.carried.extrasID = digest.FromBytes(rawjson.Encode(topLayers)).String()
	}
	hasBaseName := up.opts.RecordBaseName || root.manifest.Annotations[twin.BaseNameKey] != ""
	up.carried.mayKeepRecipe = len(env)+len(topLayers) > 0 && len(up.opts.Platforms) == 0 && up.opts.Format == "" && !in.hasPolicy && !hasBaseName
	return &up, nil
}

// withPathReference replaces the base's PATH with "$PATH" inside the PATH entry of
// env. Users normally write the option that way, and the recipe hashes it as written,
// so the upgraded twin gets the same recipe as one that is made from the base.
func withPathReference(env, baseEnv []string) []string {
	env, basePath := slices.Clone(env), oci.Values(baseEnv, "PATH")
	for i, entry := range env {
		if dirs, isPath := strings.CutPrefix(entry, "PATH="); isPath && len(basePath) == 1 && basePath[0] != "" {
			dirs = strings.Replace(":"+dirs+":", ":"+basePath[0]+":", ":$PATH:", 1)
			env[i] = "PATH=" + dirs[1:len(dirs)-1]
		}
	}
	return env
}

// withCarriedExtras returns the Injector for one image. If that image is a twin
// that is being upgraded, its extras are read out of its top layer.
func (in *Injector) withCarriedExtras(ctx context.Context, n *node, base *rootfs.Base, src store.Source) (*Injector, error) {
	if in.carried.extrasID == "" || n.record.AddedLayerCount() < 2 {
		return in, nil
	}
	up, top := *in, n.manifest.Layers[len(n.manifest.Layers)-1]
	var err error
	if up.extras, err = in.extras.Carrying(ctx, src.Blob, top, n.record.Extras(), base, n.env); err != nil {
		return nil, fmt.Errorf("carry over the twin's extras: %w", err)
	}
	n.upgraded = up.extras
	return &up, nil
}

// forRecipe returns the Injector from which to compute the recipe label, once the
// layers are built. Where possible, it describes carried-over extras by the options
// that would add the same files, so that a later run on the base with those options
// finds the twin up to date.
func (in *Injector) forRecipe(root *node) *Injector {
	other, twins := *in, patchedImages(root)
	if !slices.ContainsFunc(twins, func(n *node) bool { return n.upgraded != nil && n.upgraded.CarriesFiles() }) {
		other.carried.extrasID = ""
		return &other
	}
	sets, arch := map[string]*extras.Set{}, ""
	for _, n := range twins {
		if n.upgraded == nil {
			return &other
		}
		sets[n.platform.Architecture] = n.upgraded
	}
	if root.role == roleImage {
		arch = root.platform.Architecture
	}
	if other.carried.extrasRecipe = extras.CarriedRecipe(sets, arch); other.carried.extrasRecipe != "" {
		other.carried.extrasID = ""
	}
	return &other
}

// upgradeChangesNothing reports whether upgrading a twin would leave every config the
// same, apart from the recipe label. Comparing recipe labels is not enough, because
// carried-over settings may hash differently from the options that first set them.
func (in *Injector) upgradeChangesNothing(root *node) bool {
	return in.carried.mayKeepRecipe && !slices.ContainsFunc(patchedImages(root), func(n *node) bool {
		if n.record == nil || n.record.Version != n.binary.Version() || n.asTwin().Rewritten() {
			return true
		}
		return !bytes.Equal(in.patchConfig(n, *n.record), n.config.Raw)
	})
}

// auditUpgrade audits a twin that this Injector has made. If the twin took over
// variables or extras from an older twin, each platform is audited separately,
// because those may differ between platforms.
func (in *Injector) auditUpgrade(ctx context.Context, result *Result, expected audit.Options) (reports []audit.Report, _ error) {
	if in.carried.env == nil && in.carried.extrasID == "" {
		return audit.Audit(ctx, result.Image, expected)
	}
	root, err := in.pool.read(ctx, result.Base, in.needsNoReading)
	if err != nil {
		return nil, err
	}
	for _, n := range root.all(roleImage) {
		if !slices.ContainsFunc(result.Platforms, n.platform.Equals) {
			continue
		}
		if n.env, _, err = in.environment(n); err != nil {
			return nil, err
		}
		forImage, err := in.withCarriedExtras(ctx, n, in.layers.Base(n.baseLayers(), result.Base.Source.Blob), result.Base.Source)
		if err != nil {
			return nil, err
		}
		expected.Platforms, expected.Extras, expected.Env = []v1.Platform{n.platform}, forImage.extras, in.variablesFor(n)
		found, err := audit.Audit(ctx, result.Image, expected)
		if err != nil {
			return nil, err
		}
		reports = append(reports, found...)
	}
	return reports, nil
}

// variablesFor returns the variables to set in the twin of an image.
func (in *Injector) variablesFor(n *node) []string {
	if env, isCarried := in.carried.env[n.platform.String()]; isCarried {
		return env
	}
	return in.opts.Env
}
