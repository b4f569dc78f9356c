package container

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/twin"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// Policy says what becomes of a platform that no rtk can run on.
type Policy string

// The values of Policy.
const (
	Drop Policy = "drop" // leave it out, with a warning; the default
	Keep Policy = "keep" // pass it through without rtk, with a warning
	Fail Policy = "fail" // return ErrUnsupported
)

// Format says which media types a twin's manifests use. The empty Format keeps those
// of the base image, and [OCI] converts Docker's to OCI's.
type Format string

// OCI converts Docker's media types to OCI's. Layers and configs keep their bytes.
const OCI Format = "oci"

// Options decide what a twin holds. The zero value is ready for use.
type Options struct {
	// Platforms selects images from an index, and each must get rtk. Empty means all.
	Platforms []v1.Platform
	// Unsupported says what becomes of a platform that rtk cannot run on.
	Unsupported Policy
	// KeepPlatforms changes the default for Unsupported from Drop to Keep. [Add] sets it
	// when a twin overwrites its base's tag, so that the tag can still be pulled on every
	// platform. It does not affect the digest of a twin in which every platform has rtk.
	KeepPlatforms bool
	// Format converts the media types. Empty keeps the base's.
	Format Format
	// NoScan reads no layer. It assumes that /usr/local/bin and the folders above it
	// are plain folders with mode 0755, and cannot check that rtk will run.
	NoScan bool
	// Env sets variables, each as KEY=VALUE. A $NAME in PATH, and a reference of any
	// variable to itself, is replaced by the base's value. Any other $ is stored as it is.
	Env []string
	// Labels are set in the config.
	Labels map[string]string
	// RecordBaseName sets the annotation org.opencontainers.image.base.name. Its value
	// is BaseName or, if that is empty, the name that the base was found under.
	RecordBaseName bool
	BaseName       string
	// Created, unless zero, replaces the base's time of creation.
	Created time.Time
	// Extras are added besides rtk.
	Extras Extras
	// Variant lets several twins of one base share a repository. A label records
	// it, and the twin's default tag becomes TAG-VARIANT-rtkVERSION.
	Variant string
}

// Validate returns an ErrInvalid if the options are wrong. It reads no file.
func (o Options) Validate() error {
	if !slices.Contains([]Policy{"", Drop, Keep, Fail}, o.Unsupported) {
		return invalidf("%q is not a policy for unsupported platforms; use drop, keep or fail", o.Unsupported)
	}
	if o.Format != "" && o.Format != OCI {
		return invalidf("%q is not a format to convert to; the only one is %s", o.Format, OCI)
	}
	if o.Variant != "" && !twintag.ValidVariant(o.Variant) {
		return invalidf("%q cannot be a variant; use up to %d letters, digits, '.', '_' and '-', "+
			"start with a letter or a digit, and leave out rtk followed by a version", o.Variant, twintag.MaxVariantLength)
	}
	if err := checkVariables(o.Env); err != nil {
		return err
	}
	for _, value := range oci.Values(o.Env, twin.TelemetryKey) {
		if value != "1" {
			return invalidf("%s is always 1 in the image; override it where the container starts", twin.TelemetryKey)
		}
	}
	for key, value := range o.Labels {
		if key == "" || twin.IsLabel(key) {
			return invalidf("label %q is empty or one of rtk-inject's own; choose another key", key)
		} else if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return invalidf("the label %q is not valid UTF-8, so an image cannot hold it", key)
		}
	}
	if !utf8.ValidString(o.BaseName) {
		return invalidf("the base's name %q is not valid UTF-8, so an image cannot hold it", o.BaseName)
	} else if _, afterLogin, _ := strings.Cut(o.BaseName, "@"); strings.Contains(afterLogin, "/") {
		return invalidf("the base's name has a login before an @, which the image would publish; leave the login out")
	}
	if o.NoScan && len(o.Extras.Hooks) > 0 {
		return invalidf("a hook needs the layers to be read, so that the base's own settings are kept")
	}
	return o.Extras.validate()
}

// checkVariables returns an ErrInvalid unless each entry is a KEY=VALUE that an image can hold.
func checkVariables(env []string) error {
	if err := oci.CheckVariables(env); err != nil {
		return invalidf("%w", err)
	}
	return nil
}

// SourceDateEpoch returns the time in $SOURCE_DATE_EPOCH, for Options.Created,
// or the zero time if that is not set.
func SourceDateEpoch() (time.Time, error) {
	epoch := os.Getenv("SOURCE_DATE_EPOCH")
	if epoch == "" {
		return time.Time{}, nil
	}
	seconds, err := strconv.ParseUint(strings.TrimSpace(epoch), 10, 37) // up to the year 6000
	if err != nil {
		return time.Time{}, invalidf("SOURCE_DATE_EPOCH is %q, not a number of seconds since 1970", epoch)
	}
	return time.Unix(int64(seconds), 0), nil
}
