package hermes

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// Local is the backend that runs commands on Hermes's own machine.
const Local = "local"

// Terminal returns a terminal setting, such as "docker_image", from the profile's files,
// or "" if it is not set. It ignores this process's TERMINAL_* variables, because they may
// belong to another profile.
func (p *Profile) Terminal(key string) string {
	variable := "TERMINAL_" + strings.ToUpper(key)
	if key == "backend" {
		variable = "TERMINAL_ENV"
	}
	for _, s := range []scope{p.enforced, p.own} {
		value := s.config.Get("terminal", key).String()
		if key == "backend" {
			value = cmp.Or(value, s.config.Get("terminal", "env_type").String())
		}
		if value = cmp.Or(value, s.dotenv[variable]); value != "" {
			return p.expand(value)
		}
	}
	return ""
}

// Backend returns the name of the profile's terminal backend in lower case, or "" if the
// setting is malformed. certain is false if this process's TERMINAL_ENV disagrees with
// the profile's files.
func (p *Profile) Backend() (name string, certain bool) {
	if v := p.Config("terminal"); v.Exists() && !v.IsMap() {
		return "", false
	}
	if v := p.Config("terminal", "backend"); v.Exists() && !v.IsScalar() {
		return "", false
	}
	inFiles := strings.ToLower(p.Terminal("backend"))
	inProcess := strings.ToLower(strings.TrimSpace(p.getenv("TERMINAL_ENV")))
	name = cmp.Or(inFiles, inProcess, Local)
	if strings.ContainsAny(name, "${} \t\n") {
		return "", false
	}
	return name, inProcess == "" || inProcess == cmp.Or(inFiles, Local)
}

// expand replaces each ${NAME} with that variable's value. As in Hermes, a reference to
// an unset variable stays as it is.
func (p *Profile) expand(s string) string {
	before, rest, opened := strings.Cut(s, "${")
	name, after, closed := strings.Cut(rest, "}")
	if !opened || !closed {
		return s
	}
	return before + cmp.Or(p.enforced.dotenv[name], p.own.dotenv[name], p.getenv(name), "${"+name+"}") + p.expand(after)
}

// An SSHTarget is a machine on which a profile runs commands.
type SSHTarget struct {
	Name  string   // its name in hermes-remote-tools; "" for the ssh backend
	Hosts []string // addresses of the one machine, to try in order
	User  string   // "" if not set
	Port  int      // 0 if not set
	Key   string   // the path of a private key, or ""
}

// SSHTargets lists the profile's ssh backend, if that is its backend, and then
// the targets of the hermes-remote-tools plugin.
func (p *Profile) SSHTargets() ([]SSHTarget, error) {
	var targets []SSHTarget
	if backend, _ := p.Backend(); backend == "ssh" {
		target, err := p.sshTarget("", strings.Fields(p.Terminal("ssh_host")), func(key string) string {
			return p.Terminal("ssh_" + key)
		})
		if err != nil {
			return nil, fmt.Errorf("%s: the ssh backend %w", p.ConfigFile(), err)
		}
		targets = append(targets, target)
	}
	remote := p.PluginSetting("hermes-remote-tools", "targets")
	for _, name := range remote.Keys() {
		target, err := p.sshTarget(name, remote.Get(name, "host").Strings(), func(key string) string {
			return p.expand(remote.Get(name, key).String())
		})
		if err != nil {
			return nil, fmt.Errorf("%s: the remote target %q %w", p.ConfigFile(), name, err)
		}
		targets = append(targets, target)
	}
	return targets, nil
}

func (p *Profile) sshTarget(name string, hosts []string, get func(key string) string) (SSHTarget, error) {
	target := SSHTarget{Name: name, User: get("user"), Key: shell.ExpandTilde(p.getenv, get("key"))}
	for _, host := range hosts {
		target.Hosts = append(target.Hosts, p.expand(host))
	}
	if len(hosts) == 0 {
		return target, errors.New("has no host; set one")
	}
	if text := get("port"); text != "" {
		port, err := strconv.ParseUint(text, 10, 16)
		if err != nil || port == 0 {
			return target, fmt.Errorf("has the port %q; use a number from 1 to 65535", text)
		}
		target.Port = int(port)
	}
	return target, nil
}

// Runbox is the name of a Hermes plugin, and of its tool, which runs commands in a separate
// container for each chat. The hook treats those containers as a backend of this name.
const Runbox = "runbox"

// UsesRunbox reports whether the profile has the runbox plugin enabled.
func (p *Profile) UsesRunbox() bool {
	lists := func(key string) bool { return slices.Contains(p.Config("plugins", key).Strings(), Runbox) }
	return lists("enabled") && !lists("disabled")
}
