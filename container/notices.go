package container

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/attachments"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/twin"
)

// unexpanded returns a warning for each variable whose value is stored with a literal
// $NAME in it, because the user may have expected that to be expanded. The warning
// leaves out the value, which may be a secret.
func (in *Injector) unexpanded(n *node) (notices []error) {
	if in.carried.env != nil {
		return nil // the user was warned when the earlier twin was made
	}
	set, _ := twin.Expand(n.baseEnv(), in.opts.Env) // Injector.settle has already checked that this succeeds
	for _, entry := range set {
		if key, value, _ := strings.Cut(entry, "="); twin.HasReference(value) {
			notices = append(notices, fmt.Errorf("the value of %s is stored with its $ as it is; "+
				"if you meant the value of another variable, write that value out", key))
		}
	}
	return notices
}

// LostSettingsError is the notice that a twin takes the place of one that was
// made with variables, labels or extras which the Options no longer have.
type LostSettingsError struct {
	Env, Labels []string // their keys
	Extras      []string // their paths
}

func (e *LostSettingsError) Error() string {
	var lost []string
	for _, key := range e.Env {
		lost = append(lost, "the variable "+key)
	}
	for _, key := range e.Labels {
		lost = append(lost, "the label "+key)
	}
	lost = append(lost, e.Extras...)
	return fmt.Sprintf("the earlier twin was made with %s, and this one is not", text.List(lost))
}

// addedSettings returns the variables and labels that the user added to an existing twin
// through Options.Env and Options.Labels. The variables keep their order in the
// config.
func (n *node) addedSettings() (env []string, labels map[string]string) {
	settings, replaced := n.config.Config, n.record.Replaced()
	plain, _, _ := new(Injector).environment(n) // what the twin would have without options
	for _, entry := range settings.Env {
		key, value, _ := strings.Cut(entry, "=")
		_, wasSet := replaced.Env[key]
		isAutomatic := key == twin.TelemetryKey || key == "PATH" && slices.Equal(oci.Values(settings.Env, key), oci.Values(plain, key))
		if wasSet && !isAutomatic && len(oci.Values(env, key)) == 0 {
			env = append(env, key+"="+value)
		}
	}
	labels = map[string]string{}
	for key := range replaced.Labels {
		if value, found := settings.Labels[key]; found {
			labels[key] = value
		}
	}
	return env, labels
}

// lostSettings returns a notice for each twin under root that has variables,
// labels or extras which the Injector would not give it.
func (in *Injector) lostSettings(root *node) (notices []error) {
	for _, n := range root.all(roleImage) {
		if n.record == nil {
			continue
		}
		var lost LostSettingsError
		env, labels := n.addedSettings()
		for _, entry := range env {
			if key, _, _ := strings.Cut(entry, "="); len(oci.Values(in.opts.Env, key)) == 0 {
				lost.Env = append(lost.Env, key)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			if _, kept := in.opts.Labels[key]; !kept {
				lost.Labels = append(lost.Labels, key)
			}
		}
		kept := slices.Concat(in.extras.Destinations(), in.carried.extras)
		lost.Extras = slices.DeleteFunc(n.record.Extras(), func(p string) bool { return slices.Contains(kept, p) })
		if len(lost.Env)+len(lost.Labels)+len(lost.Extras) > 0 {
			notices = append(notices, &lost)
		}
	}
	return notices
}

var errBaseSigned = errors.New("the base is signed, and its signature does not cover the twin; sign the twin's digest")

// noteSignature adds a notice to a new twin whose base is signed in its
// layout or archive. A registry is not asked, as that would take further requests.
func noteSignature(ctx context.Context, from store.Store, twin *Result) {
	if twin.Base.Kind == store.Registry || twin.Status == Unchanged || twin.Image.ID() == twin.Base.ID() {
		return
	}
	attached, _ := attachments.Find(ctx, from, twin.Base, nil) // if this fails, the user only misses the notice
	if slices.ContainsFunc(attached, isSignature) {
		twin.warn(errBaseSigned)
	}
}

func isSignature(a attachments.Attachment) bool {
	return strings.HasSuffix(a.Tag, ".sig") || signatureType.MatchString(a.Descriptor.ArtifactType)
}

// signatureType matches the artifact types of cosign, Sigstore's bundles and Notation.
var signatureType = regexp.MustCompile(`\.cosign\.artifact\.sig|\.sigstore\.bundle|\.signature`)
