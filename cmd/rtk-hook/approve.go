package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/rtk-inject/rtk-inject/internal/hook/publishguard"
)

func runApprove(inv *invocation) error {
	if inv.isSet("list") {
		return inv.listApprovals()
	}
	destination, digest, err := inv.approval()
	if err != nil {
		return usageError{err}
	}
	if file, ok := inv.stdin.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return errors.New("standard input is not a terminal; an approval is the owner's act, so run this yourself at one")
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

// approval reads the operands, which may be one line of `rtk-inject add`.
func (inv *invocation) approval() (destination, digest string, err error) {
	destination, digest, _ = strings.Cut(strings.Join(inv.operands, "@"), "@")
	if destination == "" {
		return "", "", errors.New("name the destination and the digest that `rtk-inject add --dry-run` printed")
	}
	if destination, err = publishguard.Destination(destination); err != nil || inv.isSet("revoke") {
		return destination, "", err
	}
	return destination, digest, publishguard.CheckDigest(digest)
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
