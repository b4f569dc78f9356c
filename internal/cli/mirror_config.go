package cli

import (
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/spf13/pflag"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/mirror"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/yamlconf/strict"
)

var errConfigStdin = errors.New("a config cannot read from standard input; name the file")

// configuredRules returns the rules of the file that --config names.
func (c *mirrorCommand) configuredRules() ([]mirror.Rule, error) {
	data, err := text.ReadFile(c.config, maxConfigMiB)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	rules, err := c.parseConfig(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.config, err)
	}
	return rules, nil
}

func (c *mirrorCommand) parseConfig(data []byte) ([]mirror.Rule, error) {
	entries, err := mirror.ParseConfig(data)
	if err != nil {
		return nil, err
	}
	var rules []mirror.Rule
	var lines []int // the line of each rule's entry
	for _, entry := range entries {
		more, err := c.entryRules(entry)
		if err != nil {
			return nil, err
		}
		rules, lines = append(rules, more...), append(lines, slices.Repeat([]int{entry.Line}, len(more))...)
	}
	if i, err := mirror.CheckRules(rules, c.shard); err != nil {
		return nil, strict.ErrorAt(lines[i], "%w", err)
	}
	return rules, nil
}

// entryRules returns the rules of one entry. An error names the line that causes it.
func (c *mirrorCommand) entryRules(entry mirror.Entry) ([]mirror.Rule, error) {
	settings, err := entry.Settings(new(ruleFlags).configKeys())
	if err != nil {
		return nil, err
	}
	rules, err := c.rulesWith(settings)
	if err != nil {
		// To find the line at fault, search for the shortest list of leading settings that gives
		// the same error. Its last setting is the cause.
		blamed := sort.Search(len(settings), func(i int) bool {
			_, early := c.rulesWith(settings[:i+1])
			return early != nil && early.Error() == err.Error()
		})
		if blamed == len(settings) {
			return nil, strict.ErrorAt(entry.Line, "%w", err)
		}
		return nil, strict.ErrorAt(settings[blamed].Line, "%s: %w", settings[blamed].Key, err)
	}
	if rules[0].Source.Location == "" || rules[0].Destination.Location == "" {
		return nil, strict.ErrorAt(entry.Line, "an entry needs both a source and a destination, which may be the same")
	} else if rules[0].Source.Location == store.Stdio {
		return nil, strict.ErrorAt(entry.Line, "%w", errConfigStdin)
	}
	return rules, nil
}

// rulesWith applies a config entry's settings on top of the command line's flags, and returns
// the resulting mirror rules.
func (c *mirrorCommand) rulesWith(settings []mirror.Setting) ([]mirror.Rule, error) {
	var f ruleFlags
	keys := f.configKeys()
	f = c.rule // this must follow configKeys, which resets the fields to their defaults
	for _, setting := range settings {
		if err := setting.Apply(keys); err != nil {
			return nil, err
		}
	}
	return c.rulesOf(&f)
}

// configKeys returns a flag set with one flag for each key that an entry of the mirror config
// may have. It includes every flag that ruleFlags.register declares, so a new flag there
// becomes a config key too.
func (f *ruleFlags) configKeys() *pflag.FlagSet {
	keys := pflag.NewFlagSet("entry", pflag.ContinueOnError)
	keys.SortFlags = false
	keys.StringVar(&f.source, "source", "", "")
	keys.StringVar(&f.destination, "destination", "", "")
	keys.StringVar(&f.RTKVersion, "rtk-version", "", "")
	keys.StringSliceVar(&f.RTKSHA256, "rtk-sha256", nil, "")
	f.register(keys)
	keys.VisitAll(func(key *pflag.Flag) {
		if once, ok := key.Value.(singleValue); ok {
			key.Value = once.Value // an entry may replace the value that the command line gave
		}
	})
	return keys
}
