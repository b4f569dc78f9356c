// Package container adds rtk to container images.
//
// [Injector.Inject] turns a base image or index into its twin: the base plus
// rtk, with nothing else changed. The twin depends only on the base's bytes and
// the [Options]. [Injector.Add] also writes it to a store, unless the store
// already has it.
package container

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/image/twin"
	"github.com/rtk-inject/rtk-inject/layer"
	"github.com/rtk-inject/rtk-inject/verify"
)

var (
	// ErrNotImage means that the base is an artifact, or of an obsolete format.
	ErrNotImage = oci.ErrNotImage
	// ErrUnsupported means that a platform that was needed can get no working rtk.
	ErrUnsupported = errors.New("cannot add rtk")
	// ErrUnexpectedDigest means that the twin is not Job.ExpectDigest.
	ErrUnexpectedDigest = errors.New("unexpected digest")
	// ErrExists means that Job.NoClobber kept a name from being moved.
	ErrExists = errors.New("already exists")
)

// Policy says what becomes of a platform that no rtk can run on.
type Policy string

// The policies.
const (
	Drop Policy = "drop" // leave it out, with a warning; the default
	Keep Policy = "keep" // pass it through without rtk, with a warning
	Fail Policy = "fail" // return ErrUnsupported
)

// Options decide what a twin holds. The zero value is ready for use.
type Options struct {
	// Platforms selects from an index; each must get rtk. Empty means all.
	Platforms   []v1.Platform
	Unsupported Policy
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
	// CacheDir keeps scans, manifests and the compressed rtk. Empty means none.
	CacheDir string
}

// Injector adds one release of rtk to any number of images, and shares the
// work between them. It is safe for concurrent use.
type Injector struct {
	rtk       *verify.Release
	opts      Options
	layers    layer.Cache
	documents flight.Group[v1.Hash, []byte]
	gzipped   flight.Group[v1.Hash, gzippedLayer]
}

// Validate returns what New would find wrong with the options.
func (o Options) Validate() error {
	if !slices.Contains([]Policy{"", Drop, Keep, Fail}, o.Unsupported) {
		return fmt.Errorf("%q is no policy for unsupported platforms; use drop, keep or fail", o.Unsupported)
	}
	for _, entry := range o.Env {
		if key, value, ok := strings.Cut(entry, "="); !ok || key == "" || strings.ContainsRune(entry, 0) {
			return fmt.Errorf("variable %q is not KEY=VALUE", entry)
		} else if key == twin.TelemetryKey && value != "1" {
			return fmt.Errorf("%s is always 1 in the image; override it where the container starts", key)
		}
	}
	for key := range o.Labels {
		if key == "" || strings.HasPrefix(key, twin.LabelPrefix) {
			return fmt.Errorf("label %q is empty or one of rtk-inject's own; choose another key", key)
		}
	}
	return nil
}

// New returns an Injector, if opts are valid.
func New(rtk *verify.Release, opts Options) (*Injector, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	opts.Unsupported = cmp.Or(opts.Unsupported, Drop)
	opts.Env, opts.Labels = slices.Clone(opts.Env), maps.Clone(opts.Labels)
	return &Injector{rtk: rtk, opts: opts, layers: layer.Cache{Dir: opts.CacheDir}}, nil
}

// Status says what Add did.
type Status string

// The outcomes of Add.
const (
	Created   Status = "created"
	Updated   Status = "updated"
	Unchanged Status = "unchanged"
	Planned   Status = "planned" // a dry run would have written it
)

// Result is a twin.
type Result struct {
	// Image reads new content from memory, and the rest from the base's store.
	// After Inject, its Source is a *store.Overlay.
	Image store.Image
	// Base is the image that the twin was asked for.
	Base store.Image
	// Platforms have rtk, in the order of the index.
	Platforms []v1.Platform
	// Warnings are for the user, in full sentences.
	Warnings []string
	// Status and Targets are set by Add. Targets are in the job's order.
	Status  Status
	Targets []Target
}
