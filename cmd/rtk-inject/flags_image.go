package main

import (
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/spf13/pflag"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
)

// sourceName is what a bare --base-name stands for.
const sourceName = "SRC"

// imageFlags decide what a twin holds.
type imageFlags struct {
	platforms, env, labels        []string
	unsupported, baseName, format string
	extras                        container.Extras
	noScan                        bool
}

func (f *imageFlags) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.platforms, "platform", nil, "keep only `OS/ARCH[/VARIANT]`, which must get rtk; repeatable")
	flags.StringVar(&f.unsupported, "unsupported", string(container.Drop), "`POLICY` for a platform that no rtk runs on: drop, keep or fail")
	flags.StringVar(&f.format, "format", "", "convert Docker's media types to `FORMAT`, which is oci; layers keep their bytes")
	flags.BoolVar(&f.noScan, "no-scan", false, "read no layer, and assume that /usr/local/bin and its parents are plain 0755 folders")
	flags.StringArrayVar(&f.env, "env", nil, "also set the variable `KEY=VALUE` in the image; repeatable")
	flags.StringArrayVar(&f.labels, "label", nil, "also set the label `KEY=VALUE`; repeatable")
	flags.StringVar(&f.baseName, "base-name", "", "record the source's name, or `NAME`, in the base.name annotation")
	flags.Lookup("base-name").NoOptDefVal = sourceName
	registerExtras(flags, &f.extras)
}

func (f *imageFlags) options(a *app) (opts container.Options, err error) {
	opts = container.Options{
		Unsupported: container.Policy(f.unsupported), NoScan: f.noScan, Env: f.env, Extras: f.extras,
		Format: container.Format(f.format), RecordBaseName: f.baseName != "", CacheDir: a.cacheDir,
	}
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
