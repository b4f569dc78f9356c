// Package testkit builds what tests and the demo need without a network: a
// strict registry, images of any shape, and stand-ins for rtk.
//
// It shares no code with the product, so that each checks the other.
package testkit

import (
	"encoding/json"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"
)

// Object is a JSON object.
type Object = map[string]any

// Must panics on an error, for set-up that cannot fail.
func Must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// JSON encodes v.
func JSON(v any) []byte { return Must(json.Marshal(v)) }

// Decode decodes data into a T.
func Decode[T any](data []byte) T {
	var v T
	check(json.Unmarshal(data, &v))
	return v
}

// Digest returns the SHA-256 of data.
func Digest(data []byte) v1.Hash { return Must(v1.NewHash(digest.FromBytes(data).String())) }
