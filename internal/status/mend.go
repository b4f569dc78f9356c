package status

import (
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
	"github.com/rtk-inject/rtk-inject/verify"
)

// Command is a command line that makes some twins anew.
type Command struct {
	Args []string
	// Lacks names the flags that the twins were made with, but whose values cannot be recovered
	// from them. The user must add these to Args, or the twins would lose those options.
	Lacks []string
}

// Mend returns the commands that make the stale and edited twins anew. config
// is the path of the mirror config that they were listed from, if any. A twin
// has no command if it has no tag, or if its base was not found.
func Mend(twins []Twin, config string) (commands []Command) {
	position := map[string]int{}
	for _, twin := range twins {
		if twin.State != Stale && twin.State != Edited || twin.Ref.Name == "" || twin.BaseRef == (store.Ref{}) {
			continue
		}
		args, include := twin.mendingCommand(config)
		command := Command{Args: args}
		if !slices.Contains(args, "--config") {
			command.Lacks = twin.ownOptions()
		}
		key := strings.Join(slices.Concat(args, command.Lacks), "\x00")
		if _, seen := position[key]; !seen {
			position[key], commands = len(commands), append(commands, command)
		}
		if include != "" {
			commands[position[key]].Args = append(commands[position[key]].Args, "--include", include)
		}
	}
	return commands
}

// ownOptions names the variables, labels and extras that a twin was given, without any value.
func (t Twin) ownOptions() (options []string) {
	for _, key := range t.Variables {
		options = append(options, "--env "+key+"=...")
	}
	for _, key := range t.Labels {
		options = append(options, "--label "+key+"=...")
	}
	if len(t.Extras) > 0 {
		options = append(options, "the --hook, --tools, --copy or --sbom that added "+text.List(t.Extras))
	}
	return options
}

// mendingCommand returns the command line that rebuilds one twin. If that is a mirror command
// which several twins can share, it also returns the base's tag to pass to --include.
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
			flags, force = []string{"--retire", t.Version}, nil // the config now names another version of rtk
		}
		return slices.Concat([]string{"rtk-inject", "mirror", "--config", config}, flags, force), ""
	}

	if t.Variant != "" {
		flags = append(flags, "--variant", t.Variant)
	}
	if len(t.Unpatched) > 0 && !sameTag {
		flags = append(flags, "--unsupported", "keep")
	}
	flags = append(flags, force...)
	if !derived && !sameTag || t.Ref.Kind.IsArchive() || t.BaseRef.Digest != (v1.Hash{}) {
		if t.BaseName != "" {
			flags = append(flags, "--base-name="+t.BaseName)
		}
		return append([]string{"rtk-inject", "add", t.BaseRef.String(), t.Ref.String()}, flags...), ""
	}
	if sameTag {
		flags = append(flags, "--same-tag")
	}
	if t.BaseName != "" && t.BaseRef.Kind == store.Registry {
		flags = append(flags, "--base-name")
	}
	from, to := t.BaseRef, t.Ref
	from.Name, to.Name = "", ""
	return append([]string{"rtk-inject", "mirror", from.String(), to.String()}, flags...), baseTag
}
