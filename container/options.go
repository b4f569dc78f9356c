package container

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/twin"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// Policy says what becomes of a platform that no rtk can run on.
type Policy string

// The policies.
const (
	Drop Policy = "drop" // leave it out, with a warning; the default
	Keep Policy = "keep" // pass it through without rtk, with a warning
	Fail Policy = "fail" // return ErrUnsupported
)

// Format is the family of media types that a twin has. Empty means its base's.
type Format string

// OCI converts Docker's media types. Layers and configs keep their bytes.
const OCI Format = "oci"

// Options decide what a twin holds. The zero value is ready for use.
type Options struct {
	// Platforms selects from an index; each must get rtk. Empty means all.
	Platforms   []v1.Platform
	Unsupported Policy
	Format      Format
	// NoScan reads no layer, and takes rtk's parents for plain 0755 folders.
	NoScan bool
	Env    []string // KEY=VALUE
	Labels map[string]string
	// RecordBaseName sets the base.name annotation: to BaseName, or else to
	// the name that the base was found under.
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
		return invalidf("%q is no policy for unsupported platforms; use drop, keep or fail", o.Unsupported)
	}
	if o.Format != "" && o.Format != OCI {
		return invalidf("%q is no format to convert to; the only one is %s", o.Format, OCI)
	}
	if o.Variant != "" && !twintag.ValidVariant(o.Variant) {
		return invalidf("%q cannot be a variant; use up to %d letters, digits, '.', '_' and '-', "+
			"start with a letter or a digit, and leave out rtk followed by a version", o.Variant, twintag.MaxVariantLength)
	}
	if err := CheckVariables(o.Env); err != nil {
		return err
	}
	for _, value := range oci.Values(o.Env, twin.TelemetryKey) {
		if value != "1" {
			return invalidf("%s is always 1 in the image; override it where the container starts", twin.TelemetryKey)
		}
	}
	for key := range o.Labels {
		if key == "" || strings.HasPrefix(key, twin.LabelPrefix) {
			return invalidf("label %q is empty or one of rtk-inject's own; choose another key", key)
		}
	}
	if o.NoScan && len(o.Extras.Hooks) > 0 {
		return invalidf("a hook needs the layers to be read, so that the base's own settings are kept")
	}
	return o.Extras.validate()
}

// CheckVariables returns an ErrInvalid unless each entry is KEY=VALUE.
func CheckVariables(env []string) error {
	for _, entry := range env {
		if strings.Index(entry, "=") < 1 || strings.ContainsRune(entry, 0) {
			return invalidf("variable %q is not KEY=VALUE", entry)
		}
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
