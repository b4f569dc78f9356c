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
)

// ExpansionError is the notice that a variable of Options.Env refers to another.
type ExpansionError struct {
	Variable string // KEY=VALUE, as given
	// Expanded is Variable with the base's values, or empty if the base lacks one.
	Expanded string
}

func (e *ExpansionError) Error() string {
	return e.Variable + " is stored as it is: nothing in an image's variables is expanded"
}

var variableReference = regexp.MustCompile(`\$([A-Za-z_]\w*|\{[A-Za-z_]\w*\})`)

// unexpanded warns of each variable that its author may expect to be expanded.
func (in *Injector) unexpanded(n *node) (notices []error) {
	env := append([]string{"PATH=" + oci.DefaultPath}, n.baseEnv()...)
	for _, variable := range in.opts.Env {
		if !variableReference.MatchString(variable) {
			env = append(env, variable)
			continue
		}
		known := true
		expanded := variableReference.ReplaceAllStringFunc(variable, func(reference string) string {
			value, set := oci.Getenv(env, strings.Trim(reference, "${}"))
			known = known && set
			return value
		})
		notice := &ExpansionError{Variable: variable}
		if known {
			notice.Expanded = expanded
		}
		notices = append(notices, notice)
	}
	return notices
}

// baseEnv leaves out what we set, if the image is a twin.
func (n *node) baseEnv() []string {
	if n.record == nil {
		return n.config.Config.Env
	}
	return n.record.Replaced().BaseEnv(n.config.Config.Env)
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

// lostSettings compares the options with those of the twins under root.
func (in *Injector) lostSettings(root *node) (notices []error) {
	for _, n := range root.all(roleImage) {
		if n.record == nil {
			continue
		}
		var lost LostSettingsError
		replaced, plain := n.record.Replaced(), patchEnv(n.baseEnv(), nil, map[string][]string{})
		for _, key := range slices.Sorted(maps.Keys(replaced.Env)) {
			wasAskedFor := !slices.Equal(oci.Values(n.config.Config.Env, key), oci.Values(plain, key))
			if wasAskedFor && len(oci.Values(in.opts.Env, key)) == 0 {
				lost.Env = append(lost.Env, key)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(replaced.Labels)) {
			if _, kept := in.opts.Labels[key]; !kept {
				lost.Labels = append(lost.Labels, key)
			}
		}
		kept := in.extras.Destinations()
		lost.Extras = slices.DeleteFunc(n.record.Extras(), func(p string) bool { return slices.Contains(kept, p) })
		if len(lost.Env)+len(lost.Labels)+len(lost.Extras) > 0 {
			notices = append(notices, &lost)
		}
	}
	return notices
}

// ErrBaseSigned is the notice that the base has a signature, which its twin has not.
var ErrBaseSigned = errors.New("the base is signed, and its signature does not cover the twin; sign the twin's digest")

// noteSignature adds ErrBaseSigned to a new twin whose base is signed in its
// layout or archive. A registry is not asked, as that would take further requests.
func noteSignature(ctx context.Context, from store.Store, twin *Result) {
	if twin.Base.Kind == store.Registry || twin.Status == Unchanged || twin.Image.ID() == twin.Base.ID() {
		return
	}
	attached, _ := attachments.Find(ctx, from, twin.Base, nil) // a failure costs only the notice
	if slices.ContainsFunc(attached, isSignature) {
		twin.warn(ErrBaseSigned)
	}
}

func isSignature(a attachments.Attachment) bool {
	return strings.HasSuffix(a.Tag, ".sig") || signatureType.MatchString(a.Descriptor.ArtifactType)
}

// signatureType knows the artifact types of cosign, Sigstore's bundles and Notation.
var signatureType = regexp.MustCompile(`\.cosign\.artifact\.sig|\.sigstore\.bundle|\.signature`)
