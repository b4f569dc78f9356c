package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/mirror"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/yamlconf/strict"
	"github.com/rtk-inject/rtk-inject/verify"
)

// The limits on the files that --config and --images name.
const (
	maxConfigMiB = 4
	maxListMiB   = 16
)

// ruleFlags holds the flags of mirror that make up a mirror.Rule. Each entry of a config file
// may override them.
type ruleFlags struct {
	mirror.Rule
	// These fields hold the text of their flags, which rulesOf parses into the Rule.
	source, destination, images, semver string
	include, exclude                    []string
	latest                              int
	image                               imageFlags
}

func (f *ruleFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.images, "images", "", "mirror the images that `FILE` lists, one on each line; - is standard input")
	onlyOnce(flags, "images")
	flags.StringArrayVar(&f.include, "include", nil, "select only the tags that match a `PATTERN`; repeatable")
	flags.StringArrayVar(&f.exclude, "exclude", nil, "leave out the tags that match `PATTERN`; repeatable")
	flags.StringVar(&f.semver, "semver", "", "select only the versions in `RANGE`, such as '>=3.10 <4'")
	flags.IntVar(&f.latest, "latest", 0, "of the selected tags, keep the `N` newest, judged by their names")
	flags.BoolVar(&f.SameTag, "same-tag", false, "give each twin the tag of its base, with no -rtk<version>")
	flags.BoolVar(&f.CopyBase, "copy-base", false, "also copy each tag untouched, with its digest")
	flags.BoolVar(&f.CopyTwins, "copy-twins", false, "copy the twins that the source already has, instead of making them again")
	flags.BoolVar(&f.CopySignatures, "copy-signatures", false, "also copy the signatures and other attachments of each image that is copied")
	flags.BoolVar(&f.Prune, "prune", false, "record the twins in the destination, and delete the recorded ones whose base tag is gone")
	flags.BoolVar(&f.PruneUnrecorded, "prune-unrecorded", false, "with --prune, also delete the orphaned twins that were never recorded")
	flags.StringSliceVar(&f.Retire, "retire", nil, "delete each twin with rtk `VERSION` that has a current successor; repeatable")
	flags.BoolVar(&f.NoClobber, "no-clobber", false, "refuse to move a tag that already points at another image")
	flags.BoolVar(&f.Verify, "verify", false, "write a twin only if it passes the checks of verify --base")
	flags.BoolVar(&f.Check, "check", false, "only report the twins that are missing or stale, and exit 3 if there are any")
	f.image.register(flags)
	f.image.registerVariant(flags)
	(*cacheRef)(&f.CacheRef).register(flags)
}

// rulesOf validates the flags and converts them to one mirror rule or, for a list of images,
// to one rule for each repository. It does not check that a source and a destination were
// given.
func (c *mirrorCommand) rulesOf(f *ruleFlags) (_ []mirror.Rule, err error) {
	rule := f.Rule
	rule.Prune, rule.Check = f.Prune && !c.neverPrune, f.Check || c.rule.Check
	if rule.Filter, err = mirror.NewFilter(f.include, f.exclude, f.semver, f.latest); err != nil {
		return nil, err
	}
	if c.namesOnly {
		rule.Image.Variant, rule.RTKVersion = f.image.Variant, strings.TrimPrefix(rule.RTKVersion, "v")
	} else if rule.Image, err = f.image.options(c.app); err != nil {
		return nil, err
	} else if err := c.resolveVersions(&rule); err != nil {
		return nil, err
	}
	if f.images != "" {
		return c.listedRules(rule, f)
	}
	if rule.Source, err = parseRepository(f.source, mirror.CheckSource); err != nil {
		return nil, err
	}
	rule.Destination, err = parseRepository(f.destination, mirror.CheckDestination)
	return []mirror.Rule{rule}, err
}

// resolveVersions normalizes the versions of rtk that a rule adds and retires. If a config
// entry sets the version or its digests, it also checks that a trusted digest is known for
// that release.
func (c *mirrorCommand) resolveVersions(rule *mirror.Rule) (err error) {
	rtk := verify.Options{Version: cmp.Or(rule.RTKVersion, c.rtk.Version), SHA256: c.rtk.SHA256, ChecksumFiles: c.rtk.ChecksumFiles}
	if rule.RTKSHA256 != nil {
		rtk.SHA256 = rule.RTKSHA256
	}
	if rule.RTKVersion != "" || rule.RTKSHA256 != nil {
		if _, err := verify.Open(rtk); err != nil {
			return err
		}
	}
	rule.Retire = slices.Clone(rule.Retire) // other entries share the command line's list
	for i, version := range rule.Retire {
		if version == "" {
			return errors.New("the version to retire is empty")
		} else if rule.Retire[i], err = verify.ParseVersion(version); err != nil {
			return err
		}
	}
	rule.RTKVersion, err = verify.ParseVersion(rtk.Version)
	return err
}

func (c *mirrorCommand) listedRules(rule mirror.Rule, f *ruleFlags) ([]mirror.Rule, error) {
	name, list, err := f.images, []byte(nil), error(nil)
	switch {
	case f.source != "":
		return nil, errors.New("an entry has a source or a list of images, not both")
	case f.destination == "":
		return nil, errors.New("a list of images needs a destination, which is the prefix of their repositories")
	case name != store.Stdio:
		list, err = text.ReadFile(name, maxListMiB)
	case c.config != "":
		return nil, errConfigStdin
	default:
		name, list = "standard input", c.piped
	}
	if err != nil {
		return nil, err
	}
	rules, err := rule.ForImages(list, f.destination)
	if _, inList := errors.AsType[*strict.Error](err); inList {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return rules, err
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

// parse returns the mirror rules that the arguments, the flags and the config file describe.
// It reports wrong usage before any request is made.
func (c *mirrorCommand) parse(ctx context.Context, args []string) ([]mirror.Rule, error) {
	switch {
	case slices.Contains(args, ""):
		return nil, usagef("SRC_REPO or DST_REPO is empty")
	case c.config != "" && c.rule.images != "":
		return nil, usagef("--images cannot be combined with --config; use the key images in the config instead")
	case c.rule.images != "":
		c.rule.destination = args[0]
	case c.config == "":
		c.rule.source, c.rule.destination = args[0], args[1]
	}
	if err := c.takeStdin(ctx); err != nil {
		return nil, err
	}
	rules, err := c.rulesOf(&c.rule)
	if err == nil && c.config != "" {
		rules, err = c.configuredRules()
	} else if err == nil {
		_, err = mirror.CheckRules(rules, c.shard)
	}
	if err != nil {
		return nil, usageError{err}
	}
	if c.rule.PruneUnrecorded && !c.neverPrune && !slices.ContainsFunc(rules, func(r mirror.Rule) bool { return r.Prune }) {
		return nil, usagef("--prune-unrecorded works only together with --prune")
	}
	return rules, nil
}

// takeStdin reserves standard input if the source or the list of images is "-", and reads the list.
func (c *mirrorCommand) takeStdin(ctx context.Context) (err error) {
	if !isStdio(cmp.Or(c.rule.images, c.rule.source)) {
		return nil
	} else if err := c.network.claimStdin(c.app, "or a list"); err != nil || c.rule.images == "" {
		return err
	}
	c.piped, err = flight.AwaitValue(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(c.stdin, maxListMiB<<20+1)) })
	if len(c.piped) > maxListMiB<<20 {
		return usagef("the list on standard input is larger than the limit of %d MiB", maxListMiB)
	}
	return err
}
