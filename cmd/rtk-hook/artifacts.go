package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/hook/output"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

func runArtifacts(inv *invocation) error {
	action := inv.operands[0]
	validFlags := map[string]string{"list": "json", "show": "lines grep", "prune": "older-than all"}[action]
	for _, name := range slices.Sorted(maps.Keys(inv.values)) {
		if !shell.OneOf(name, validFlags) {
			return usagef("--%s does not apply to `artifacts %s`", name, action)
		}
	}
	if action != "show" && len(inv.operands) > 1 {
		return usagef("unexpected argument %q", inv.operands[1])
	}
	// An error in the settings matters only to prune, which takes its limits from them.
	s, err := settings.Load(os.Getenv, nil)
	switch store := output.Open(os.Getenv, s); {
	case action == "list":
		return inv.listArtifacts(store)
	case action == "show":
		return inv.showArtifact(store)
	case err != nil:
		return err
	default:
		return inv.pruneArtifacts(store)
	}
}

func (inv *invocation) listArtifacts(store output.Store) error {
	entries, err := store.List()
	if err != nil {
		return err
	}
	if inv.isSet("json") {
		for _, e := range entries {
			if err := json.NewEncoder(inv.stdout).Encode(e); err != nil {
				return err
			}
		}
		return nil
	}
	if len(entries) == 0 {
		fmt.Fprintf(inv.stderr, "no artifacts in %s\n", store.Dir)
		return nil
	}
	table := newTable(inv.stdout)
	fmt.Fprintln(table, "ID\tSAVED\tBYTES\tPATH")
	for _, e := range entries {
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", e.ID, e.Time.Format(time.RFC3339), e.Size, e.Path)
	}
	return table.Flush()
}

func (inv *invocation) showArtifact(store output.Store) (err error) {
	if len(inv.operands) < 2 {
		return usagef("name an artifact by its id or path; `rtk-hook artifacts list` shows them")
	}
	var selection output.Selection
	if text, given := inv.values["lines"]; given {
		if selection.First, selection.Last, err = output.ParseRange(text); err != nil {
			return usagef("--lines: %w", err)
		}
	}
	if text, given := inv.values["grep"]; given {
		if selection.Pattern, err = regexp.Compile(text); err != nil {
			return usagef("--grep: %w", err)
		}
	}
	entry, err := store.Find(inv.operands[1])
	if err != nil {
		return err
	}
	shown, err := entry.Show(inv.stdout, selection)
	if err == nil && shown == 0 {
		fmt.Fprintf(inv.stderr, "no line of %s is selected\n", entry.ID)
	}
	return err
}

func (inv *invocation) pruneArtifacts(store output.Store) (err error) {
	if text, given := inv.values["older-than"]; given {
		store.MaxAge, err = time.ParseDuration(text)
		if days, daysErr := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); daysErr == nil && strings.HasSuffix(text, "d") {
			store.MaxAge, err = time.Duration(days)*24*time.Hour, nil
		}
		if err != nil || store.MaxAge < 0 {
			return usagef("--older-than takes an age such as 90m, 12h or 3d, not %q", text)
		}
	}
	if inv.isSet("all") {
		store.MaxSize = -1
	}
	removed, err := store.Prune("")
	var size int64
	for _, e := range removed {
		size += e.Size
	}
	fmt.Fprintf(inv.stdout, "artifacts removed: %d (%d bytes)\n", len(removed), size)
	return err
}
