package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hook/doctor"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

func runDoctor(inv *invocation) error {
	program, err := self()
	if err != nil {
		return err
	}
	var printErr error
	healthy := true
	d := doctor.Doctor{Self: program}
	err = d.Examine(context.Background(), inv.values["profile"], func(report doctor.Report) {
		healthy = healthy && report.Healthy()
		if inv.isSet("json") {
			printErr = errors.Join(printErr, json.NewEncoder(inv.stdout).Encode(report))
		} else {
			printErr = errors.Join(printErr, printReport(inv.stdout, report))
		}
	})
	if err = errors.Join(err, printErr); err == nil && !healthy {
		return exitStatus(exitFinding)
	}
	return err
}

func printReport(w io.Writer, report doctor.Report) error {
	fmt.Fprintln(w, text.Escape(strings.TrimSuffix(report.Agent+", profile "+report.Profile, ", profile ")))
	table := newTable(w)
	for _, check := range report.Checks {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", text.Escape(check.Name), check.State, text.Escape(check.Detail))
		for _, fix := range check.Fix {
			fmt.Fprintf(table, "\t\t  > %s\n", text.Escape(fix))
		}
	}
	return table.Flush()
}
