package status

import (
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
	"github.com/rtk-inject/rtk-inject/verify"
)

// Mend returns the command lines that make the stale and edited twins anew. config
// is the path of the mirror config that they were listed from, if any. A twin
// has no command if it has no tag, or if its base was not found.
func Mend(twins []Twin, config string) (commands [][]string) {
	position := map[string]int{}
	for _, twin := range twins {
		if twin.State != Stale && twin.State != Edited || twin.Ref.Name == "" || twin.BaseRef == (store.Ref{}) {
			continue
		}
		command, include := twin.mendingCommand(config)
		key := strings.Join(command, "\x00")
		if _, seen := position[key]; !seen {
			position[key], commands = len(commands), append(commands, command)
		}
		if include != "" {
			commands[position[key]] = append(commands[position[key]], "--include", include)
		}
	}
	return commands
}

// mendingCommand returns the command for one twin. If several twins of a
// repository can share it, include is the base's tag that it must select.
func (t Twin) mendingCommand(config string) (command []string, include string) {
	tag, baseTag := tagOf(t.Ref.Name), tagOf(t.BaseRef.Name)
	derived := tag == twintag.Join(baseTag, t.Variant, t.Version)
	sameTag := tag != "" && tag == baseTag && !hasTwinSuffix(tag)

	var flags []string
	if t.Version != verify.DefaultVersion {
		flags = append(flags, "--rtk-version", t.Version)
	}
	// Without --force, a name that no longer holds a twin is not replaced.
	var force []string
	if t.Base == (v1.Hash{}) {
		force = []string{"--force"}
	}
	if config != "" && t.Selected && (t.Rule.SameTag && sameTag || !t.Rule.SameTag && derived) {
		switch configured := t.Rule.RTKVersion; {
		case configured == t.Version, configured != "" && sameTag:
			flags = nil
		case configured != "":
			flags, force = []string{"--retire", t.Version}, nil // the config has moved on to another rtk
		}
		return slices.Concat([]string{"rtk-inject", "mirror", "--config", config}, flags, force), ""
	}

	if t.Variant != "" {
		flags = append(flags, "--variant", t.Variant)
	}
	flags = append(flags, force...)
	if !derived && !sameTag || t.Ref.Kind.IsArchive() || t.BaseRef.Digest != (v1.Hash{}) {
		return append([]string{"rtk-inject", "add", t.BaseRef.String(), t.Ref.String()}, flags...), ""
	}
	if sameTag {
		flags = append(flags, "--same-tag")
	}
	from, to := t.BaseRef, t.Ref
	from.Name, to.Name = "", ""
	return append([]string{"rtk-inject", "mirror", from.String(), to.String()}, flags...), baseTag
}
