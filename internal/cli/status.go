package cli

import (
	"context"
	"math"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/mirror"
	"github.com/rtk-inject/rtk-inject/internal/status"
)

// defaultStatusJobs is the default of `status --jobs`. It is three times mirror's, because
// here a job is a single request, and even a small repository needs three: for its tag list, a
// twin and that twin's base.
const defaultStatusJobs = 3 * defaultJobs

type statusCommand struct {
	*app
	network networkFlags

	source, config string
	jobs           int
	json           bool
}

func newStatus(a *app) *cobra.Command {
	c := &statusCommand{app: a}
	cmd := &cobra.Command{
		Use:   "status REPO[:TAG]... | --config FILE",
		Short: "List the twins in repositories, and say which are out of date",
		Long: `Status lists every twin in the given repositories, layouts or archives, whatever
its name and its version of rtk. It writes nothing, reads no layer and needs no rtk.

  current   It is the twin of the image that its base's tag has now.
  stale     Its base's tag has moved to another image.
  orphaned  Its base's tag is gone.
  edited    It is no longer its base plus what its labels say.

A twin's base is looked for in the same repository, unless --source or the config
names another. The exit code is 3 if a twin is stale or edited.`,
		Example: `  # Twins that are beside their bases
  rtk-inject status registry.example.com/team/app registry.example.com/team/api

  # Twins whose bases are elsewhere
  rtk-inject status registry.example.com/agents/python --source python

  # Every destination of a mirror config
  rtk-inject status --config mirror.yaml --json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			least, most := 1, math.MaxInt
			if c.config != "" {
				least, most = 0, 0
			}
			if err := arguments(least, most)(cmd, args); err != nil {
				return usageError{err}
			} else if cmd.Flags().Changed("source") && (c.source == "" || c.config != "") {
				return usagef("--source needs a repository, and cannot go with --config, which names the sources")
			}
			return c.run(cmd.Context(), args)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&c.source, "source", "", "look for the bases in `REPO`")
	flags.StringVar(&c.config, "config", "", "list the destinations of the mirror config `FILE`")
	onlyOnce(flags, "source")
	onlyOnce(flags, "config")
	flags.BoolVar(&c.json, "json", false, "print one JSON object for each twin, in place of the table")
	flags.IntVarP(&c.jobs, "jobs", "j", defaultStatusJobs, "read `N` images at a time")
	c.network.register(flags)
	c.network.src.register(flags, "src", "source")
	c.network.dst.register(flags, "dst", "twins' registry")
	return cmd
}

func (c *statusCommand) run(ctx context.Context, args []string) error {
	if c.jobs < 1 {
		return usagef("--jobs must be 1 or more")
	}
	targets, err := c.namedTargets(args)
	if c.config != "" {
		targets, err = c.configuredTargets()
	}
	if err != nil {
		return usageError{err}
	}
	opts, err := c.network.options(ctx, c.app, append(args, c.source)...)
	if err != nil {
		return err
	}
	if c.source == "" && c.config == "" && opts.DestinationLogin == (authn.AuthConfig{}) {
		opts.DestinationLogin = opts.SourceLogin // twins and bases share a registry, so --src-username works too
	}
	client, err := store.NewClient(opts)
	if err != nil {
		return err
	}
	report := newStatusReport(c)
	err = status.Run(ctx, targets, status.Options{
		Client: client, CacheDir: c.cacheDir, Jobs: c.jobs,
		Found: report.add, BuiltOnTwin: report.addBuiltOnTwin, Failed: report.fail, Progress: report.showProgress,
	})
	report.endProgress()
	if err != nil {
		return err
	}
	return report.finish()
}

// namedTargets returns the repositories or images that the arguments of status name, without
// duplicates.
func (c *statusCommand) namedTargets(args []string) (targets []status.Target, _ error) {
	var rules []mirror.Rule
	if c.source != "" {
		source, err := store.ParseRef(c.source)
		if err != nil {
			return nil, err
		} else if source != (store.Ref{Kind: source.Kind, Location: source.Location}) {
			return nil, usagef("--source %s names one image; name the repository alone", source)
		}
		rules = []mirror.Rule{{Source: source}}
	}
	for _, arg := range args {
		ref, err := store.ParseRef(arg)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(targets, func(t status.Target) bool { return t.Ref == ref }) {
			targets = append(targets, status.Target{Ref: ref, Rules: rules})
		}
	}
	return targets, nil
}

// configuredTargets returns each destination of the config, with the rules that write to it.
func (c *statusCommand) configuredTargets() (targets []status.Target, _ error) {
	reader := &mirrorCommand{app: c.app, config: c.config, namesOnly: true}
	reader.rule.register(new(pflag.FlagSet)) // this sets the defaults
	rules, err := reader.configuredRules()
	if err != nil {
		return nil, err
	}
	position := map[store.Ref]int{}
	for _, rule := range rules {
		i, seen := position[rule.Destination]
		if !seen {
			i, position[rule.Destination] = len(targets), len(targets)
			targets = append(targets, status.Target{Ref: rule.Destination, Configured: true})
		}
		targets[i].Rules = append(targets[i].Rules, rule)
	}
	return targets, nil
}
