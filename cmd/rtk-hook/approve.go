package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/hook/publishguard"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

func runApprove(inv *invocation) error {
	if inv.isSet("list") {
		return inv.listApprovals()
	}
	// The two operands may also come as one, DESTINATION@DIGEST, as `rtk-inject add` prints them.
	destination, digest, _ := strings.Cut(strings.Join(inv.operands, "@"), "@")
	if destination == "" {
		return usagef("name the destination and the digest that `rtk-inject add --dry-run` printed")
	}
	destination, err := publishguard.Destination(destination)
	if inv.isSet("revoke") {
		digest = ""
	} else if err == nil {
		err = publishguard.CheckDigest(digest)
	}
	if err != nil {
		return usagef("%w; take it from `rtk-inject add --dry-run`", err)
	}
	if !text.IsTerminal(inv.stdin) {
		return errors.New("standard input is not a terminal; only a person may approve a push, so run this yourself at a terminal")
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	earlier, err := publishguard.Approve(ctx, os.Getenv, destination, digest)
	switch {
	case err != nil:
		return err
	case earlier == "" && digest == "":
		return fmt.Errorf("%s has no approval; see `rtk-hook approve --list`", destination)
	case earlier != "" && earlier != digest:
		fmt.Fprintf(inv.stdout, "revoked %s@%s\n", destination, earlier)
	}
	if digest != "" {
		fmt.Fprintf(inv.stdout, "approved %s@%s\n", destination, digest)
		fmt.Fprintf(inv.stderr, "next: push it with `rtk-inject add ... --expect-digest %s`\n", digest)
	}
	return nil
}

func (inv *invocation) listApprovals() error {
	if len(inv.operands) > 0 || inv.isSet("revoke") {
		return usagef("--list takes nothing else")
	}
	all, err := publishguard.Approvals(os.Getenv)
	if err != nil {
		return err
	}
	table := newTable(inv.stdout)
	for _, a := range all {
		fmt.Fprintf(table, "%s\t%s\t%s\n", a.Destination, a.Digest, a.Time.Format(time.RFC3339))
	}
	return table.Flush()
}
