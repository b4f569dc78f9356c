package main

import (
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/mirror"
)

// ruleFlags may differ from one repository to the next.
type ruleFlags struct {
	source, destination string

	include, exclude                      []string
	semver                                string
	latest                                int
	copyBase, copyTwins, noClobber, prune bool
	verify                                bool
	image                                 imageFlags
}

func (f *ruleFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.include, "include", nil, "select only the tags that match a `PATTERN`; repeatable")
	flags.StringArrayVar(&f.exclude, "exclude", nil, "leave out the tags that match `PATTERN`; repeatable")
	flags.StringVar(&f.semver, "semver", "", "select only the versions in `RANGE`, such as '>=3.10 <4'")
	flags.IntVar(&f.latest, "latest", 0, "of the tags selected, keep the `N` highest versions")
	flags.BoolVar(&f.copyBase, "copy-base", false, "also copy each tag untouched, with its digest")
	flags.BoolVar(&f.copyTwins, "copy-twins", false, "copy the twins that the source already has, as from a layout that crossed an air gap")
	flags.BoolVar(&f.prune, "prune", false, "delete our twins whose base tag is gone")
	flags.BoolVar(&f.noClobber, "no-clobber", false, "refuse to move a tag that names another image")
	flags.BoolVar(&f.verify, "verify", false, "write a twin only if it passes the checks of verify --base")
	f.image.register(flags)
}

// keys gives each key of a config file its flag.
func (f *ruleFlags) keys() mirror.Keys[any] {
	return mirror.Keys[any]{
		Source: &f.source, Destination: &f.destination,
		Include: &f.include, Exclude: &f.exclude, Semver: &f.semver, Latest: &f.latest,
		CopyBase: &f.copyBase, CopyTwins: &f.copyTwins, Prune: &f.prune, NoClobber: &f.noClobber,
		Platform: mirror.Commas{List: &f.image.platforms}, Unsupported: &f.image.unsupported,
		Format: &f.image.format, NoScan: &f.image.noScan, Env: &f.image.env, Label: &f.image.labels,
		BaseName: mirror.Optional{Value: &f.image.baseName, On: sourceName},
		Hook:     mirror.Commas{List: &f.image.extras.Hooks}, HookFile: &f.image.extras.HookFiles,
		Tools: &f.image.extras.ToolsFile, Copy: &f.image.extras.Copies, SBOM: &f.image.extras.SBOM,
	}
}

// ruleOf checks all that is set so far.
func (c *mirrorCommand) ruleOf(f *ruleFlags) (rule mirror.Rule, err error) {
	rule = mirror.Rule{CopyBase: f.copyBase, CopyTwins: f.copyTwins, NoClobber: f.noClobber, Prune: f.prune, Verify: f.verify}
	if rule.Source, err = parseRepository(f.source, mirror.CheckSource); err != nil {
		return rule, err
	}
	if rule.Destination, err = parseRepository(f.destination, mirror.CheckDestination); err != nil {
		return rule, err
	}
	if rule.Filter, err = mirror.NewFilter(f.include, f.exclude, f.semver, f.latest); err != nil {
		return rule, err
	}
	rule.Image, err = f.image.options(c.app)
	return rule, err
}

func parseRepository(name string, check func(store.Ref) error) (store.Ref, error) {
	if name == "" {
		return store.Ref{}, nil
	}
	ref, err := store.ParseRef(name)
	if err != nil {
		return ref, err
	}
	return ref, check(ref)
}

// rules refuses what it can before any work is done.
func (c *mirrorCommand) rules(args []string) ([]mirror.Rule, error) {
	if slices.Contains(args, "") {
		return nil, usagef("SRC_REPO or DST_REPO is empty")
	} else if len(args) > 0 {
		c.rule.source, c.rule.destination = args[0], args[1]
	}
	rule, err := c.ruleOf(&c.rule)
	if err == nil {
		_, err = mirror.CheckRules([]mirror.Rule{rule}, c.shard)
	}
	if err != nil {
		return nil, usageError{err}
	}
	if len(args) > 0 {
		if rule.Source.Location == store.Stdio && isTerminal(c.stdin) {
			return nil, usagef("standard input is a terminal; pipe an archive in")
		}
		return []mirror.Rule{rule}, c.network.checkStdin(rule.Source)
	}

	data, err := os.ReadFile(c.config)
	if err != nil {
		return nil, usagef("--config: %w", err)
	}
	rules, err := c.configuredRules(data)
	if err != nil {
		return nil, usagef("%s: %w", c.config, err)
	}
	return rules, nil
}

func (c *mirrorCommand) configuredRules(data []byte) ([]mirror.Rule, error) {
	entries, err := mirror.ParseConfig(data)
	if err != nil {
		return nil, err
	}
	rules := make([]mirror.Rule, len(entries))
	for i, entry := range entries {
		if rules[i], err = mirror.RuleOf(entry, c.rule, (*ruleFlags).keys, c.ruleOf); err != nil {
			return nil, err
		}
		rules[i].Prune = rules[i].Prune && !c.neverPrune
	}
	if i, err := mirror.CheckRules(rules, c.shard); err != nil {
		return nil, &mirror.ConfigError{Line: entries[i].Line, Err: err}
	}
	return rules, nil
}
