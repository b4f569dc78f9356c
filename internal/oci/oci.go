// Package oci holds what every reader of images needs: limits, digest checks,
// decompression and the shape of a manifest.
package oci

import (
	"errors"
	"fmt"
)

// Limits on what is read. Each is far above any real image, and is listed in
// docs/reference/formats.md.
const (
	MaxManifestSize   = 8 << 20
	MaxConfigSize     = 32 << 20
	MaxIndexDepth     = 8
	MaxManifests      = 4096 // under one tag, at all depths
	MaxLayers         = 4096
	MaxLayerEntries   = 50_000_000
	MaxArchiveMembers = 200_000
)

var (
	// ErrNotFound means that a store lacks a tag, manifest or blob.
	ErrNotFound = errors.New("not found")
	// ErrCorrupt means that content does not match its digest or size.
	ErrCorrupt = errors.New("corrupt")
	// ErrNotImage means that a manifest describes something other than an image.
	ErrNotImage = errors.New("not a container image")
	// ErrTooDeep means that indexes nest beyond MaxIndexDepth.
	ErrTooDeep = fmt.Errorf("indexes are nested over the limit of %d deep", MaxIndexDepth)
	// ErrTooMany means that an image has more than MaxManifests.
	ErrTooMany = fmt.Errorf("it has over %d manifests, which is the limit", MaxManifests)
)
