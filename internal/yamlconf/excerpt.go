package yamlconf

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
)

const (
	minCached  = 2 << 10  // a shorter file parses as fast as its excerpt loads
	maxExcerpt = 64 << 10 // also ends aliases that lead back to themselves
)

// An Excerpt reads a few parts of a long file without parsing all of it each
// time. It caches them under the file's hash, so any edit counts at once.
type Excerpt struct {
	CacheDir string   // "" caches nothing
	Paths    []string // keys joined by dots
}

// Load is like the function Load, but only the values at Paths are sure to be there.
func (e Excerpt) Load(path string) (Value, error) {
	return load(path, func(data []byte) (Value, error) {
		if e.CacheDir == "" || len(data) < minCached {
			return Parse(data)
		}
		name := fnv.New64a()
		name.Write([]byte(path))
		cache := filepath.Join(e.CacheDir, fmt.Sprintf("config-v1-%x", name.Sum64()))
		key := fmt.Appendf(nil, "# %x %s\n", sha256.Sum256(data), strings.Join(e.Paths, " "))
		if cached, err := os.ReadFile(cache); err == nil && bytes.HasPrefix(cached, key) {
			if v, err := Parse(cached[len(key):]); err == nil && v.Exists() {
				return v, nil
			}
		}
		v, err := Parse(data)
		if err != nil {
			return v, err
		}
		if text := v.appendPaths(key, e.Paths); len(text) <= maxExcerpt && os.MkdirAll(e.CacheDir, 0o700) == nil {
			_ = renameio.WriteFile(cache, text, 0o600) // without it, the next call parses again
		}
		return v, nil
	})
}

// appendPaths spells only those entries of a mapping that lead along the paths.
func (v Value) appendPaths(out []byte, paths []string) []byte {
	if !v.IsMap() {
		return v.appendAll(out)
	}
	var keys []string
	below := map[string][]string{}
	for _, path := range paths {
		key, rest, _ := strings.Cut(path, ".")
		if below[key] == nil {
			keys = append(keys, key)
		}
		below[key] = append(below[key], rest)
	}
	if below[""] != nil {
		return v.appendAll(out) // a path ends here
	}
	out = append(out, '{')
	for _, key := range keys {
		if child := v.Get(key); child.Exists() {
			out = append(child.appendPaths(appendKey(out, key), below[key]), ',')
		}
	}
	return append(out, '}')
}

// appendAll spells a value in flow style, with aliases and merges resolved.
func (v Value) appendAll(out []byte) []byte {
	switch {
	case len(out) > maxExcerpt:
		return out
	case !v.Exists():
		return append(out, "null"...)
	case v.IsScalar():
		return strconv.AppendQuoteToASCII(out, v.node.Value)
	case v.IsMap():
		out = append(out, '{')
		v.each(0, func(key string, value Value) { out = append(value.appendAll(appendKey(out, key)), ',') })
		return append(out, '}')
	}
	out = append(out, '[')
	for _, item := range v.Items() {
		out = append(item.appendAll(out), ',')
	}
	return append(out, ']')
}

func appendKey(out []byte, key string) []byte {
	return append(strconv.AppendQuoteToASCII(out, key), ": "...)
}
