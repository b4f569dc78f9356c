package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/rtk-inject/rtk-inject/internal/hook/output"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/hook/setup"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

func runUninstall(inv *invocation) error {
	target, unlock, err := inv.lockedTarget()
	if err != nil {
		return err
	}
	defer unlock()
	plan, err := target.Uninstall()
	if err != nil {
		return err
	}
	if err := inv.carryOut(plan, "not installed in "+text.Escape(target.Home())); errors.Is(err, setup.ErrNotWritable) {
		return text.WithLines(err, "Nothing was changed. Remove the entries for rtk-hook from "+target.File()+" where it is managed, and then run this command again.")
	} else if err != nil {
		return err
	}
	if target, err := inv.target(); err == nil && !inv.isSet("dry-run") {
		if status := target.Status(); status.Installed != "" {
			inv.note("next", target.Agent.Title+" still calls rtk-hook, which is also installed "+status.Installed+"; remove it there too")
		}
	}
	return inv.purge()
}

// purge deletes the command output that was saved to disk when it was cut, if --purge is
// given. Otherwise it tells the user if any is left. All agents save to the same folder.
func (inv *invocation) purge() error {
	store := output.Open(os.Getenv, settings.Settings{})
	saved, _ := store.List() // If the folder cannot be read, output.Purge reports that.
	switch {
	case inv.isSet("purge") && !inv.isSet("dry-run"):
		removed, err := output.Purge(os.Getenv)
		fmt.Fprintf(inv.stdout, "saved outputs removed: %d\n", len(removed))
		return err
	case inv.isSet("purge"):
		inv.note("would remove", fmt.Sprintf("the saved outputs in %s (%d)", store.Dir, len(saved)))
	case len(saved) > 0:
		inv.note("next", fmt.Sprintf("%s still holds saved outputs of commands (%d); add --purge to remove them", store.Dir, len(saved)))
	}
	return nil
}
