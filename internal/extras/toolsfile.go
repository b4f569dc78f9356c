package extras

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/yamlconf/strict"
	"github.com/rtk-inject/rtk-inject/verify"
)

const maxToolsFileMiB = 1

var toolsFormat = strict.Format{
	Version: "1", Section: "tools", Structs: []any{toolsFile{}, toolEntry{}, buildEntry{}},
	Empty:    "it lists nothing under `tools:`",
	WantList: "want a list, each item starting with `- platform:`",
}

// These types give the structure of a tools file. Every value is decoded as a string, so that
// the version 1.10 does not become 1.1.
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

// tool is an executable to add to an image, with the licence and package URL that the SBOM
// gives for it.
type tool struct {
	verify.Tool
	License, PURL string
	line          int             // in the tools file
	release       *verify.Release // set by Open
}

// readTools returns the tools of a file, sorted by name.
func readTools(file string) ([]tool, error) {
	data, err := text.ReadFile(file, maxToolsFileMiB)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrToolsFile, err)
	}
	tools, err := parseTools(data, filepath.Dir(file))
	if err != nil {
		return nil, fmt.Errorf("%w %s: %w", ErrToolsFile, file, err)
	}
	return tools, nil
}

// parseTools reads a tools file whose relative paths start at dir.
func parseTools(data []byte, dir string) ([]tool, error) {
	var file toolsFile
	root, err := toolsFormat.Decode(data, &file)
	if err != nil {
		return nil, err
	} else if len(file.Tools) == 0 {
		return nil, errors.New(toolsFormat.Empty)
	} else if file.Version != toolsFormat.Version {
		return nil, fmt.Errorf("line 1: want `version: %s`", toolsFormat.Version)
	}
	var nodes struct{ Tools map[string]yaml.Node } // decoded again, for the line numbers
	_ = root.Decode(&nodes)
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
	t := tool{Tool: verify.Tool{Name: name, Version: e.Version}, License: e.License, PURL: e.PURL, line: node.Line}
	var nodes struct{ Builds []yaml.Node }
	_ = node.Decode(&nodes) // it cannot fail, because e was decoded from this node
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
		err = fmt.Errorf("%s: %.200q is not a package URL; want one such as pkg:cargo/ripgrep@14.1.1", name, e.PURL)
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
		return b, fmt.Errorf("the platform is %.80q; want one such as linux/amd64", e.Platform)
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
