// Package host installs a verified rtk on Linux machines, through the
// system's ssh or on this one, and can undo an install.
package host

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
)

// Local names this machine as a target.
const Local = "local"

// A Target is one account on one machine.
type Target struct {
	Name  string   // as the user wrote it, for messages
	Hosts []string // addresses or aliases, tried in order; none means this machine
	User  string   // if User, Port or Key is not set, ssh's own config applies
	Port  int
	Key   string
	// Bash means that the agent runs commands in bash, whatever the login shell.
	Bash bool
}

// ssh substitutes host and user names into a ProxyCommand, which a shell reads. So
// they may contain only characters that mean nothing to a shell or an option parser.
var (
	plainHost = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.+-]*$`)
	plainUser = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.+@-]*$`)
)

const targetForms = "write ssh://[USER@]HOST[:PORT], an alias of your SSH config, or local"

// ParseTarget reads ssh://[user@]host[:port], [user@]alias or local.
func ParseTarget(s string) (Target, error) {
	t := Target{Name: s}
	if s == Local {
		return t, nil
	}
	at := strings.LastIndex(s, "@")
	if at >= 0 && strings.Contains(strings.TrimPrefix(s[:at], "ssh://"), ":") {
		return t, fmt.Errorf("the target at %q has a password or an unknown scheme in it; %s", s[at+1:], targetForms)
	}
	var err error
	switch {
	case strings.HasPrefix(s, "ssh://"):
		err = t.parseURL(s)
	case at == 0:
		err = errors.New("the user is empty")
	default:
		t.User, t.Hosts = s[:max(at, 0)], []string{s[at+1:]}
	}
	if err = cmp.Or(err, t.validate()); err != nil {
		return t, fmt.Errorf("target %q: %w; %s", s, err, targetForms)
	}
	return t, nil
}

func (t *Target) parseURL(s string) error {
	u, err := url.Parse(s)
	switch {
	case err != nil:
		return errors.Unwrap(err)
	case strings.Trim(u.Path, "/") != "" || strings.ContainsAny(s, "?#"):
		return errors.New("it has a path, but the folder is chosen with --dir")
	case u.User != nil && u.User.Username() == "":
		return errors.New("the user is empty")
	}
	t.User, t.Hosts = u.User.Username(), []string{u.Hostname()}
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || port == 0 {
			return errors.New("the port is not from 1 to 65535")
		}
		t.Port = int(port)
	}
	return nil
}

// HermesTargets lists the machines on which a Hermes profile runs commands. Their
// addresses are validated later, by Dial, so that a bad one does not stop the others.
func HermesTargets(name string) ([]Target, error) {
	profile, err := hermes.Open(os.Getenv, name)
	if err != nil {
		return nil, err
	}
	found, err := profile.SSHTargets()
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("%s has no ssh backend and no targets of hermes-remote-tools; name a TARGET, or another profile", profile.ConfigFile())
	}
	var targets []Target
	for _, f := range found {
		t := Target{Name: cmp.Or(f.Name, f.Hosts[0]), Hosts: f.Hosts, User: f.User, Port: f.Port, Key: f.Key, Bash: true}
		if t.Port == 22 {
			t.Port = 0 // Hermes does not pass port 22 to ssh, so the SSH config's port applies
		}
		targets = append(targets, t)
	}
	return targets, err
}

func (t Target) validate() error {
	if t.User != "" && !plainUser.MatchString(t.User) {
		return fmt.Errorf("%q is not a valid user name", t.User)
	}
	for _, host := range t.Hosts {
		ip, err := netip.ParseAddr(host)
		if isIP := err == nil && (ip.Zone() == "" || plainHost.MatchString(ip.Zone())); !isIP && !plainHost.MatchString(host) {
			return fmt.Errorf("%q is not a valid host name, address or alias", host)
		}
	}
	return nil
}
