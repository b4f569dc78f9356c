package container

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/container/store"
)

// ErrBaseSigned is the notice that the base has a signature, which its twin has not.
var ErrBaseSigned = errors.New("the base is signed, and its signature does not cover the twin; sign the twin's digest")

// noteSignature adds ErrBaseSigned to a new twin whose base is signed in its
// layout or archive. A registry is not asked, as that would take further requests.
func noteSignature(ctx context.Context, from store.Store, twin *Result) {
	if twin.Base.Kind == store.Registry || twin.Status == Unchanged || twin.Image.ID() == twin.Base.ID() {
		return
	}
	attachments, _ := store.Attachments(ctx, from, twin.Base, nil) // a failure costs only the notice
	if slices.ContainsFunc(attachments, isSignature) {
		twin.warn(ErrBaseSigned)
	}
}

func isSignature(a store.Attachment) bool {
	return strings.HasSuffix(a.Tag, ".sig") || signatureType.MatchString(a.Descriptor.ArtifactType)
}

// signatureType knows the artifact types of cosign, Sigstore's bundles and Notation.
var signatureType = regexp.MustCompile(`\.cosign\.artifact\.sig|\.sigstore\.bundle|\.signature`)
