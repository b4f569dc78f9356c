package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/rtk-inject/rtk-inject/internal/hook/savings"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

func runSavings(inv *invocation) error {
	report, err := savings.Gather(context.Background(), os.Getenv)
	if err != nil {
		return err
	}
	if inv.isSet("json") {
		return json.NewEncoder(inv.stdout).Encode(report)
	}
	table := newTable(inv.stdout)
	fmt.Fprintln(table, "PLACE\tCOMMANDS\tBEFORE\tAFTER\tSAVED")
	for _, p := range append(report.Places, savings.Place{Name: "in all", Figures: report.Total}) {
		share := 100 * float64(p.Saved) / float64(max(p.Before, 1))
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d (%.0f%%)\n", text.Escape(p.Name), p.Commands, p.Before, p.After, p.Saved, share)
	}
	fmt.Fprintln(table)
	for _, place := range report.Unseen {
		fmt.Fprintln(table, text.Escape("Not seen: "+place.Name+": "+place.Reason))
	}
	fmt.Fprintln(table, report.Note)
	return table.Flush()
}
