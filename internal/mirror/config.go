package mirror

import (
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/rtk-inject/rtk-inject/internal/yamlconf/strict"
)

var configFormat = strict.Format{
	Version: "1", Section: "repositories", Structs: []any{config{}, Keys[yaml.Node]{}},
	Empty:    "the file is empty; list the work under `repositories:`",
	WantList: "want `repositories:` with a list under it, each item starting with `- source:`",
}

// ErrConfigStdin means that an entry names standard input.
var ErrConfigStdin = errors.New("a config cannot read from standard input; name the file")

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

// ReadConfig returns the rules of a config file, which have passed CheckRules. It
// lays each entry over a copy of settings, whose variables keys names, and has
// build make its rules. Every error is a *strict.Error.
func ReadConfig[S any](data []byte, shard Shard, settings S, keys func(*S) Keys[any], build func(*S) ([]Rule, error)) ([]Rule, error) {
	entries, err := parseConfig(data)
	if err != nil {
		return nil, err
	}
	var rules []Rule
	var lines []int
	for _, e := range entries {
		more, err := rulesOf(e, settings, keys, build)
		if err != nil {
			return nil, err
		}
		rules, lines = append(rules, more...), append(lines, slices.Repeat([]int{e.line}, len(more))...)
	}
	if i, err := CheckRules(rules, shard); err != nil {
		return nil, strict.ErrorAt(lines[i], "%w", err)
	}
	return rules, nil
}

func parseConfig(data []byte) (entries []entry, err error) {
	var c config
	root, err := configFormat.Decode(data, &c)
	if err != nil {
		return nil, err
	}
	var outline struct{ Repositories yaml.Node } // for the entries' lines, which a struct has lost
	_ = root.Decode(&outline)                    // c came from the same
	list := strict.Follow(&outline.Repositories)
	if len(c.Repositories) == 0 {
		return nil, strict.ErrorAt(max(list.Line, root.Line), "%s", configFormat.WantList)
	}
	for i, own := range c.Repositories {
		entries = append(entries, entry{list.Content[i].Line, own, &c.Defaults})
	}
	return entries, nil
}
