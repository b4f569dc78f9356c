package cli

import (
	"context"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/spf13/pflag"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/internal/extras"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// sourceName is the value that --base-name gets when it is given without one.
const sourceName = "SRC"

// imageFlags holds the flags that decide the content of the patched image, such as its
// platforms, variables and labels. The commands add, mirror and serve share them.
type imageFlags struct {
	container.Options
	// These flags are stored as the user typed them, and are parsed by imageFlags.options.
	platforms, labels []string
	baseName          string
}

func (f *imageFlags) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.platforms, "platform", nil, "keep only `OS/ARCH[/VARIANT]`, which must get rtk; repeatable")
	flags.StringVar((*string)(&f.Unsupported), "unsupported", "",
		"`POLICY` for a platform that rtk cannot run on: drop, keep or fail (default drop, but keep if the twin takes its base's own name)")
	flags.StringVar((*string)(&f.Format), "format", "", "convert Docker's media types to `FORMAT`, which is oci; layers keep their bytes")
	flags.BoolVar(&f.NoScan, "no-scan", false, "read no layer, so skip the check that rtk will run, and assume that /usr/local/bin and its parents are plain 0755 folders")
	flags.StringArrayVar(&f.Env, "env", nil, "also set the variable `KEY=VALUE` in the image; repeatable")
	flags.StringArrayVar(&f.labels, "label", nil, "also set the label `KEY=VALUE`; repeatable")
	flags.StringVar(&f.baseName, "base-name", "", "record the source's name, or `NAME`, in the base.name annotation")
	flags.Lookup("base-name").NoOptDefVal = sourceName
	registerExtras(flags, &f.Extras, "also add")
}

// registerVariant adds --variant, for the commands that choose a twin's tag.
func (f *imageFlags) registerVariant(flags *pflag.FlagSet) {
	flags.StringVar(&f.Variant, "variant", "", "tag the twin as TAG-`NAME`-rtk<version>, so that a base can have several twins")
}

func (f *imageFlags) options(*app) (opts container.Options, err error) {
	opts = f.Options
	opts.RecordBaseName = f.baseName != ""
	if f.baseName != sourceName {
		opts.BaseName = f.baseName
	}
	if opts.Platforms, err = parsePlatforms(f.platforms); err != nil {
		return opts, err
	}
	if opts.Labels, err = parseLabels(f.labels); err != nil {
		return opts, err
	}
	if opts.Created, err = container.SourceDateEpoch(); err != nil {
		return opts, err
	}
	return opts, opts.Validate()
}

func parseLabels(pairs []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, usagef("label %q is not KEY=VALUE", pair)
		}
		labels[key] = value
	}
	return labels, nil
}

func parsePlatforms(names []string) ([]v1.Platform, error) {
	var platforms []v1.Platform
	for _, name := range names {
		if name == "all" && len(names) == 1 {
			break
		}
		p, err := oci.ParsePlatform(name)
		if err != nil {
			return nil, usageError{err}
		}
		platforms = append(platforms, p)
	}
	return platforms, nil
}

// registerExtras declares the flags for the files that an image gets besides rtk, such as
// --hook and --copy. Their help texts begin with the given verb, such as "also add".
func registerExtras(flags *pflag.FlagSet, e *container.Extras, verb string) {
	flags.StringSliceVar(&e.Hooks, "hook", nil, verb+" rtk-hook, and system-wide settings for `AGENT`: "+strings.Join(extras.Agents(), ", ")+"; repeatable")
	flags.StringArrayVar(&e.HookFiles, "hook-file", nil, "take rtk-hook from `FILE`, a Linux build, and not from this install; repeatable")
	flags.StringVar(&e.ToolsFile, "tools", "", verb+" the executables that `FILE` lists, in /usr/local/bin")
	flags.StringArrayVar(&e.Copies, "copy", nil, verb+" a local file or folder, given as `SRC:DEST`; repeatable")
	flags.BoolVar(&e.SBOM, "sbom", false, verb+" an SPDX document that lists all that is added")
	onlyOnce(flags, "tools")
}

// takeBaseName handles `--base-name NAME` written with a space. The flag's value is optional,
// so pflag has put NAME among the positional arguments, and takeBaseName takes it out again.
// If NAME is the first argument and the command accepts that many, the user may have meant it
// as SRC. It is then left in place, and isAmbiguous is true.
func (f *imageFlags) takeBaseName(commandLine, args []string, most int) (rest []string, isAmbiguous bool) {
	at := slices.Index(commandLine, "--base-name")
	if at < 0 || at+1 == len(commandLine) {
		return args, false
	}
	for i, arg := range slices.Backward(args) {
		if arg != commandLine[at+1] {
			continue
		} else if i == 0 && len(args) <= most {
			return args, true
		}
		f.baseName = arg
		return slices.Delete(slices.Clone(args), i, i+1), false
	}
	return args, false
}

// refuseToReplace returns a check for an ambiguous use of --base-name. It refuses to
// overwrite the second argument, which the user may have meant as SRC.
func refuseToReplace(dst string) func(context.Context, *container.Result) error {
	return func(_ context.Context, result *container.Result) error {
		replaces := slices.ContainsFunc(result.Targets, func(t container.Target) bool { return t.Status == container.Updated })
		if replaces && !strings.Contains(result.Targets[0].Name, twintag.Marker) {
			return usagef("this would replace %s; if that is DST, put --base-name last, and if it is SRC, write --base-name=NAME", dst)
		}
		return nil
	}
}
