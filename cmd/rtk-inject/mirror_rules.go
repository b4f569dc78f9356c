package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/mirror"
)

// ruleFlags may differ from one repository to the next. They are also the keys
// of a config file, so the two cannot drift apart.
type ruleFlags struct {
	source, destination string

	include, exclude                      []string
	semver                                string
	latest                                int
	copyBase, copyTwins, noClobber, prune bool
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
	f.image.register(flags)
}

// rule checks all that is set so far.
func (f *ruleFlags) rule(a *app) (rule mirror.Rule, err error) {
	rule = mirror.Rule{CopyBase: f.copyBase, CopyTwins: f.copyTwins, NoClobber: f.noClobber, Prune: f.prune}
	if rule.Source, err = parseRepository(f.source, mirror.CheckSource); err != nil {
		return rule, err
	}
	if rule.Destination, err = parseRepository(f.destination, mirror.CheckDestination); err != nil {
		return rule, err
	}
	if rule.Filter, err = mirror.NewFilter(f.include, f.exclude, f.semver, f.latest); err != nil {
		return rule, err
	}
	rule.Image, err = f.image.options(a)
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
	if len(args) > 0 {
		if c.rule.source, c.rule.destination = args[0], args[1]; slices.Contains(args, "") {
			return nil, usagef("SRC_REPO or DST_REPO is empty")
		}
	}
	rule, err := c.rule.rule(c.app)
	if err == nil {
		err = mirror.CheckPrune(rule, nil, c.shard)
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
	var keys []string
	configKeys(new(ruleFlags)).VisitAll(func(f *pflag.Flag) { keys = append(keys, f.Name) })
	entries, err := mirror.ParseConfig(data, keys)
	if err != nil {
		return nil, err
	}
	rules := make([]mirror.Rule, len(entries))
	for i, entry := range entries {
		if rules[i], err = c.configuredRule(entry); err != nil {
			return nil, err
		}
	}
	for i, rule := range rules {
		if err := mirror.CheckPrune(rule, rules, c.shard); err != nil {
			return nil, &mirror.ConfigError{Line: entries[i].Line, Err: err}
		}
	}
	return rules, nil
}

func configKeys(f *ruleFlags) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.StringVar(&f.source, "source", "", "")
	flags.StringVar(&f.destination, "destination", "", "")
	f.register(flags)
	return flags
}

// configuredRule lays an entry over the command line. It checks after each
// value, so that an error has its line.
func (c *mirrorCommand) configuredRule(entry mirror.Entry) (rule mirror.Rule, err error) {
	var f ruleFlags
	flags := configKeys(&f)
	f = c.rule
	for _, setting := range entry.Settings {
		flag := flags.Lookup(setting.Key)
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			_ = list.Replace(nil)
		} else if len(setting.Values) != 1 {
			return rule, &mirror.ConfigError{Line: setting.Line, Err: fmt.Errorf("%s takes one value", setting.Key)}
		}
		for _, value := range setting.Values {
			if err = setKey(flag, value.Text); err == nil {
				_, err = f.rule(c.app)
			}
			if err != nil {
				return rule, &mirror.ConfigError{Line: value.Line, Err: fmt.Errorf("%s: %w", setting.Key, err)}
			}
		}
	}
	f.prune = f.prune && !c.neverPrune
	switch {
	case f.source == "" || f.destination == "":
		err = errors.New("an entry needs both a source and a destination, which may be the same")
	case f.source == store.Stdio:
		err = errors.New("a config cannot read from standard input; name the file")
	default:
		return f.rule(c.app)
	}
	return rule, &mirror.ConfigError{Line: entry.Line, Err: err}
}

// setKey reads booleans and numbers as YAML's authors write them.
func setKey(flag *pflag.Flag, text string) error {
	on, isSwitch := map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}[strings.ToLower(text)]
	switch kind := flag.Value.Type(); {
	case flag.NoOptDefVal != "" && on:
		text = flag.NoOptDefVal
	case kind == "bool" && !isSwitch:
		return fmt.Errorf("want true or false, not %q", text)
	case kind == "bool":
		text = "false"
	case flag.NoOptDefVal != "" && isSwitch:
		text = ""
	case kind == "int":
		n, err := strconv.Atoi(text) // pflag would read 010 as octal
		if err != nil {
			return fmt.Errorf("want a whole number, not %q", text)
		}
		text = strconv.Itoa(n)
	}
	return flag.Value.Set(text)
}
