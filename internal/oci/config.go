package oci

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Config is a read-only view of the parts of an image config that rtk-inject uses.
// v1.ConfigFile is not used, because it fails to parse configs that have unusual
// values in other fields.
type Config struct {
	v1.Platform
	Config struct {
		User       string
		Env        []string
		WorkingDir string
		Labels     map[string]string
		Volumes    map[string]json.RawMessage
	} `json:"config"`
	RootFS struct {
		DiffIDs []v1.Hash `json:"diff_ids"`
	} `json:"rootfs"`
	History []struct {
		CreatedBy  string `json:"created_by"`
		EmptyLayer bool   `json:"empty_layer"`
	} `json:"history"`

	Raw []byte `json:"-"` // the bytes that were parsed
}

// ConfigReader returns a function that reads and verifies a config blob, up to MaxConfigSize.
func ConfigReader(open Opener) DocumentReader {
	return func(ctx context.Context, desc v1.Descriptor) ([]byte, error) {
		return ReadAll(ctx, open, desc, MaxConfigSize)
	}
}

// ReadConfig reads and parses the config of an image.
func (m *Manifest) ReadConfig(ctx context.Context, read DocumentReader) (*Config, error) {
	raw, err := read(ctx, *m.Config)
	if err != nil {
		return nil, err
	}
	return ParseConfig(raw, len(m.Layers))
}

// ParseConfig parses an image config, and checks that it lists the given number of layers.
func ParseConfig(raw []byte, layers int) (*Config, error) {
	c := Config{Raw: raw}
	if err := json.Unmarshal(raw, &c); err != nil {
		return nil, fmt.Errorf("malformed image config: %w", err)
	}
	if len(c.RootFS.DiffIDs) != layers {
		return nil, fmt.Errorf("malformed image: its config lists %d layers and its manifest %d", len(c.RootFS.DiffIDs), layers)
	}
	c.Platform = Normalize(c.Platform)
	return &c, nil
}

// DefaultPath is what runtimes and builders supply where an image has no PATH.
const DefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Values returns each value that an image's environment gives a variable. It is never nil.
func Values(env []string, key string) []string {
	values := []string{}
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, key+"="); ok {
			values = append(values, value)
		}
	}
	return values
}

// Getenv returns a variable's value in an image's environment. If it is set several
// times, the last value wins, as in container runtimes.
func Getenv(env []string, key string) (string, bool) {
	if values := Values(env, key); len(values) > 0 {
		return values[len(values)-1], true
	}
	return "", false
}
