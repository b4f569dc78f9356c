package extras

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/verify"
)

const toolsVersion = "1"

// Every value of a tools file is a string, so that 1.10 stays 1.10.
type (
	toolsFile struct {
		Version string               `yaml:"version"`
		Tools   map[string]toolEntry `yaml:"tools"`
	}
	toolEntry struct {
		Version string       `yaml:"version"`
		Builds  []buildEntry `yaml:"builds"`
		License string       `yaml:"license"`
		PURL    string       `yaml:"purl"`
	}
	buildEntry struct {
		Platform string `yaml:"platform"`
		From     string `yaml:"from"`
		SHA256   string `yaml:"sha256"`
		Member   string `yaml:"member"`
	}
)

// tool is an executable, and what the SBOM says of it besides.
type tool struct {
	verify.Tool
	License, PURL string
}

// readTools returns the tools of a file, sorted by name.
func readTools(file string) ([]tool, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("read the tools file: %w", err)
	}
	tools, err := parseTools(text.Decode(data), filepath.Dir(file))
	if err != nil {
		return nil, fmt.Errorf("%w %s: %w", ErrToolsFile, file, err)
	}
	return tools, nil
}

// parseTools starts relative paths at dir.
func parseTools(source, dir string) ([]tool, error) {
	var file toolsFile
	var nodes struct { // the same again, for the lines
		Version yaml.Node
		Tools   map[string]yaml.Node
	}
	_ = yaml.Unmarshal([]byte(source), &nodes) // decodeStrictly reports the same
	// A later version may have other keys, so this comes first.
	if v := nodes.Version; v.Kind == yaml.ScalarNode && v.Value != toolsVersion {
		return nil, fmt.Errorf("line %d: this rtk-inject reads version %s, not %q", v.Line, toolsVersion, v.Value)
	}
	if err := decodeStrictly(source, &file); err != nil {
		return nil, err
	} else if len(file.Tools) == 0 {
		return nil, errors.New("it lists nothing under `tools:`")
	} else if file.Version != toolsVersion {
		return nil, fmt.Errorf("line 1: want `version: %s`", toolsVersion)
	}
	var tools []tool
	for _, name := range slices.Sorted(maps.Keys(file.Tools)) {
		t, err := file.Tools[name].tool(name, dir, nodes.Tools[name])
		if err != nil {
			return nil, err
		}
		tools = append(tools, t)
	}
	return tools, nil
}

func (e toolEntry) tool(name, dir string, node yaml.Node) (tool, error) {
	t := tool{verify.Tool{Name: name, Version: e.Version}, e.License, e.PURL}
	var nodes struct{ Builds []yaml.Node }
	_ = node.Decode(&nodes) // e came from the same
	items := slices.DeleteFunc(nodes.Builds, func(n yaml.Node) bool { return n.ShortTag() == "!!null" })
	for i, entry := range e.Builds {
		b, err := entry.build(dir)
		if err != nil {
			return t, fmt.Errorf("line %d: %s: %w", items[i].Line, name, err)
		}
		t.Builds = append(t.Builds, b)
	}
	err := t.Validate()
	if name == "rtk" {
		err = errors.New("rtk is always added, and cannot be a tool")
	} else if e.PURL != "" && !strings.HasPrefix(e.PURL, "pkg:") {
		err = fmt.Errorf("%s: %q is no purl; want one such as pkg:cargo/ripgrep@14.1.1", name, e.PURL)
	}
	if err != nil {
		return t, fmt.Errorf("line %d: %w", node.Line, err)
	}
	return t, nil
}

func (e buildEntry) build(dir string) (verify.ToolBuild, error) {
	b := verify.ToolBuild{From: e.From, SHA256: e.SHA256, Member: e.Member}
	platform, err := oci.ParsePlatform(e.Platform)
	if err != nil || platform.OS != "linux" {
		return b, fmt.Errorf("the platform is %q; want one such as linux/amd64", e.Platform)
	}
	b.Arch = platform.Architecture
	if err := b.Validate(); err != nil {
		return b, err
	}
	if !strings.Contains(b.From, "://") && !filepath.IsAbs(b.From) {
		b.From = filepath.Join(dir, b.From)
	}
	return b, nil
}

var (
	unknownKey = regexp.MustCompile(`field (.*) not found in type (\S+)$`)
	wrongShape = regexp.MustCompile(`cannot unmarshal .* into (\S+)$`)
	// shapes words the decoder's Go types for the user.
	shapes = map[string]string{
		"extras.toolsFile":            "the keys version and tools",
		"extras.toolEntry":            "the keys version, builds, license and purl",
		"extras.buildEntry":           "the keys platform, from, sha256 and member",
		"map[string]extras.toolEntry": "a key for each tool's name",
		"[]extras.buildEntry":         "a list, each item starting with `- platform:`",
		"string":                      "a single value",
	}
)

// decodeStrictly refuses an unknown key, and a second document.
func decodeStrictly(source string, file *toolsFile) error {
	decoder := yaml.NewDecoder(strings.NewReader(source))
	decoder.KnownFields(true)
	err := decoder.Decode(file)
	if typed, ok := errors.AsType[*yaml.TypeError](err); ok {
		return errors.New(reword(typed.Errors[0]))
	}
	for err == nil {
		var next yaml.Node
		if err = decoder.Decode(&next); err == nil && next.Content[0].ShortTag() != "!!null" {
			return fmt.Errorf("line %d: a second document; put every tool under one `tools:`", next.Line)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func reword(message string) string {
	line, _, _ := strings.Cut(message, ": ")
	if m := unknownKey.FindStringSubmatch(message); m != nil {
		return fmt.Sprintf("%s: unknown key %q; want %s", line, m[1], shapes[m[2]])
	}
	if m := wrongShape.FindStringSubmatch(message); m != nil {
		return fmt.Sprintf("%s: want %s", line, shapes[m[1]])
	}
	return message
}
