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
	minCached  = 2 << 10  // a shorter file is not cached, because parsing it is just as fast
	maxExcerpt = 64 << 10 // the largest excerpt that is cached; it also stops circular aliases
)

// An Excerpt reads a few values from a long YAML file without parsing the whole file each
// time. It caches those values together with the file's hash, so an edit takes effect at once.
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
			_ = renameio.WriteFile(cache, text, 0o600) // if this fails, the next call parses the file again
		}
		return v, nil
	})
}

// appendPaths appends the value to a buffer as flow-style YAML. Of a mapping, it writes only
// the entries that lie on the given paths.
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

// appendAll appends the whole value to a buffer as flow-style YAML, with aliases and merge
// keys resolved.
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
