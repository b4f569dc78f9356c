package mirror

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

const (
	configVersion = "1"
	wantList      = "want `repositories:` with a list under it, each item starting with `- source:`"
)

// config is the file. Values stay nodes, to keep their lines and their
// spelling: 3.10 is not 3.1.
type config struct {
	Version      yaml.Node          `yaml:"version"`
	Defaults     Keys[yaml.Node]    `yaml:"defaults"`
	Repositories []*Keys[yaml.Node] `yaml:"repositories"`
}

// Keys has a V for each key of an entry.
type Keys[V any] struct {
	Source         V `yaml:"source"`
	Destination    V `yaml:"destination"`
	Images         V `yaml:"images"`
	Include        V `yaml:"include"`
	Exclude        V `yaml:"exclude"`
	Semver         V `yaml:"semver"`
	Latest         V `yaml:"latest"`
	CopyBase       V `yaml:"copy-base"`
	CopyTwins      V `yaml:"copy-twins"`
	CopySignatures V `yaml:"copy-signatures"`
	SameTag        V `yaml:"same-tag"`
	Check          V `yaml:"check"`
	Verify         V `yaml:"verify"`
	RTKVersion     V `yaml:"rtk-version"`
	CacheRef       V `yaml:"cache-ref"`
	Prune          V `yaml:"prune"`
	NoClobber      V `yaml:"no-clobber"`
	Platform       V `yaml:"platform"`
	Unsupported    V `yaml:"unsupported"`
	Format         V `yaml:"format"`
	NoScan         V `yaml:"no-scan"`
	Env            V `yaml:"env"`
	Label          V `yaml:"label"`
	BaseName       V `yaml:"base-name"`
	Hook           V `yaml:"hook"`
	HookFile       V `yaml:"hook-file"`
	Tools          V `yaml:"tools"`
	Copy           V `yaml:"copy"`
	SBOM           V `yaml:"sbom"`
}

// ConfigError is a fault at a line of a config file, or of a list of images.
type ConfigError struct {
	Line int
	Err  error
}

func (e *ConfigError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *ConfigError) Unwrap() error { return e.Err }

func errorAt(line int, format string, args ...any) error {
	return &ConfigError{line, fmt.Errorf(format, args...)}
}

// ParseConfig reads a config file. Every error is a *ConfigError.
func ParseConfig(data []byte) ([]Entry, error) {
	source := text.Decode(data)
	root, position, err := onlyDocument(source)
	if err != nil {
		return nil, err
	}
	var c config
	strict := yaml.NewDecoder(strings.NewReader(source))
	strict.KnownFields(true)
	for range position + 1 {
		err = strict.Decode(&c)
	}
	var outline struct{ Repositories yaml.Node } // for the entries' lines, which a struct has lost
	_ = root.Decode(&outline)                    // whatever is wrong here is wrong above
	list := follow(&outline.Repositories)

	switch version := follow(&c.Version); {
	case !version.IsZero() && version.Value != configVersion:
		return nil, errorAt(version.Line, "this rtk-inject reads version %s, not %q", configVersion, version.Value)
	case err != nil:
		return nil, explain(source, err)
	case len(c.Repositories) == 0:
		return nil, errorAt(max(list.Line, root.Line), wantList)
	}
	var entries []Entry
	for i, own := range c.Repositories {
		entries = append(entries, Entry{Line: list.Content[i].Line, own: own, defaults: &c.Defaults})
	}
	return entries, nil
}

// onlyDocument returns the one document that is not blank, and how many precede it.
func onlyDocument(source string) (root *yaml.Node, position int, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(source))
	for i := 0; ; i++ {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, 0, errorAt(1, "the file is empty; list the work under `repositories:`")
		case errors.Is(err, io.EOF):
			return root, position, nil
		case err != nil:
			return nil, 0, explain(source, err)
		case len(doc.Content) == 0 || doc.Content[0].ShortTag() == "!!null":
		case root != nil:
			return nil, 0, errorAt(doc.Line, "a second document; put every entry under one `repositories:`")
		default:
			root, position = doc.Content[0], i
		}
	}
}

var (
	// unquoted finds a pattern or range that YAML takes for syntax of its own.
	unquoted = regexp.MustCompile(`^\s*(- +)?((include|exclude|semver): +)?(\[(.*, *)?)?` +
		`(\*[^\w]|\*\w*[.*]|\*$|>[=\d]|> +\d|\[[^]]*\][^\s,\]])`)
	badAnchor = regexp.MustCompile(`anchor '(.*)' (referenced|value contains itself)`)

	// shapeFaults reword what the decoder says in terms of Go's types.
	shapeFaults = []struct {
		said  *regexp.Regexp
		means string
	}{
		{regexp.MustCompile(`^field (.*) not found in type .*config$`), `unknown key "$1"; the keys here are ` + keysOf[config]()},
		{regexp.MustCompile(`^field (.*) not found in type .*`), `unknown key "$1"; the keys here are ` + keysOf[Keys[any]]()},
		{regexp.MustCompile(`^mapping key "(.*)" already defined.*`), "$1 is given twice; for several values, give a list"},
		{regexp.MustCompile(`^cannot unmarshal .* into \[\].*`), wantList},
		{regexp.MustCompile(`^cannot unmarshal .*`), "want `key: value` lines here"},
	}
)

func keysOf[T any]() string {
	var keys []string
	for field := range reflect.TypeFor[T]().Fields() {
		keys = append(keys, field.Tag.Get("yaml"))
	}
	return strings.Join(keys, ", ")
}

// explain gives an error of the decoder a line, which it leaves out of some.
func explain(source string, err error) error {
	line, message := 1, strings.TrimPrefix(err.Error(), "yaml: ")
	shape, isShape := errors.AsType[*yaml.TypeError](err)
	if isShape {
		message = shape.Errors[0]
	}
	if _, err := fmt.Sscanf(message, "line %d:", &line); err == nil {
		_, message, _ = strings.Cut(message, ": ")
	}
	if isShape {
		for _, fault := range shapeFaults {
			message = fault.said.ReplaceAllString(message, fault.means)
		}
		return errorAt(line, "%s", message)
	}

	anchor := badAnchor.FindStringSubmatch(message)
	for i, text := range strings.Split(source, "\n") {
		text, _, _ = strings.Cut(text, "#")
		usesAnchor := anchor != nil && strings.Contains(text, "*"+anchor[1])
		switch {
		case strings.Contains(text, ":\u00a0") || strings.HasPrefix(strings.TrimLeft(text, " "), "\u00a0"):
			return errorAt(i+1, "not YAML: a no-break space, as from a web page; type a plain one")
		case i+1 >= line && strings.HasPrefix(strings.TrimLeft(text, " "), "\t") && strings.TrimSpace(text) != "":
			return errorAt(i+1, "not YAML: indent with spaces, not tabs")
		case usesAnchor && anchor[2] != "referenced":
			return errorAt(i+1, "a merge includes itself")
		case usesAnchor && !strings.ContainsAny(text, `"'`), anchor == nil && unquoted.MatchString(text):
			return errorAt(i+1, "%s is not YAML; put a value that starts with *, > or [ in quotes", strings.TrimSpace(text))
		}
	}
	return errorAt(line, "not YAML: %s", message)
}
