package cli

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/pflag"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/host"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/transport"
)

// hostCommand holds the flags shared by install, status and undo, which manage rtk on machines
// and not in images.
type hostCommand struct {
	*app
	network    networkFlags
	dialer     host.Dialer
	installDir host.Place

	profiles []string
	jobs     int
	json     bool
}

// A hostJob is what install, status or undo does on one target.
type hostJob func(*host.Host) (host.Report, error)

func (c *hostCommand) register(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringArrayVar(&c.profiles, "hermes-profile", nil, "also work on the SSH targets of the Hermes profile `NAME`; repeatable")
	flags.StringVar(&c.dialer.ConfigFile, "ssh-config", "", "have ssh read `FILE` in place of ~/.ssh/config")
	flags.DurationVar(&c.dialer.ConnectTimeout, "connect-timeout", 10*time.Second, "give up on an address after this long")
	flags.IntVar(&c.jobs, "jobs", 8, "work on `N` targets at once; with 1, ssh may ask for passwords")
	flags.BoolVar(&c.json, "json", false, "print one JSON object for each target")
	withVariables(flags, "connect-timeout")
}

func (c *hostCommand) registerInstallDir(flags *pflag.FlagSet, action string) {
	flags.Func("dir", action+" `DIR` on the target (default: /usr/local/bin if writable or with --sudo, else ~/.local/bin)", c.setDir)
	flags.BoolVar(&c.installDir.Sudo, "sudo", false, "write through sudo, which over SSH must need no password")
}

func (c *hostCommand) setDir(dir string) error {
	c.installDir.Dir = dir
	return host.CheckDir(dir)
}

// registerStallTimeout declares --stall-timeout for status and undo. They download nothing, so
// they lack the other network flags.
func (c *hostCommand) registerStallTimeout(flags *pflag.FlagSet) {
	flags.DurationVar(&c.network.StallTimeout, "stall-timeout", transport.DefaultStallTimeout, "give up on a target that is silent for this long")
	withVariables(flags, "stall-timeout")
}

// parse checks the flags and returns the targets, before any of them is contacted.
func (c *hostCommand) parse(args []string) ([]host.Target, error) {
	switch {
	case len(args) == 0 && len(c.profiles) == 0:
		return nil, usagef("name a TARGET, or pass --hermes-profile")
	case c.jobs < 1 || c.dialer.ConnectTimeout <= 0 || c.network.StallTimeout <= 0:
		return nil, usagef("--jobs, --connect-timeout and --stall-timeout must be above zero")
	}
	var targets []host.Target
	for _, arg := range args {
		t, err := host.ParseTarget(arg)
		if err != nil {
			return nil, usageError{err}
		}
		targets = append(targets, t)
	}
	for _, name := range c.profiles {
		found, err := host.HermesTargets(name)
		if err != nil {
			return nil, err
		}
		targets = append(targets, found...)
	}
	return targets, nil
}

// visit runs the job on all targets in parallel. A failure on one does not stop the others.
func (c *hostCommand) visit(ctx context.Context, targets []host.Target, job hostJob) []hostResult {
	dialer := c.dialer
	dialer.StallTimeout, dialer.Log, dialer.Progress = c.network.StallTimeout, slog.New(c.console), c.console.progress
	// With two prompts at once, the user could type one host's password for another.
	dialer.Prompt = text.IsTerminal(c.stdin) && min(c.jobs, len(targets)) == 1

	results, _ := flight.Map(ctx, targets, c.jobs, func(ctx context.Context, target host.Target) (hostResult, error) {
		if dialer.Prompt {
			defer c.console.flush() // so that no progress bar covers the next prompt
		}
		return visitHost(ctx, dialer, target, job), nil // a failure is recorded in the hostResult
	})
	return results
}

func visitHost(ctx context.Context, dialer host.Dialer, target host.Target, job hostJob) hostResult {
	result := hostResult{Target: target.Name}
	host, err := dialer.Dial(ctx, target)
	if err != nil {
		return result.failed(ctx, err)
	}
	defer host.Close()
	result.Reachable, result.Address = true, host.Address
	result.Report, err = job(host)
	for _, skipped := range host.Skipped {
		result.Warnings = append(result.Warnings, fmt.Sprintf("used %s: %s", host.Address, text.Line(skipped)))
	}
	if err != nil {
		return result.failed(ctx, err)
	}
	return result
}
