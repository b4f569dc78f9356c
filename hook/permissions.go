package hook

import (
	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/hook/rtk"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// consultAgent reads the agent's permission rules and its other hooks. If they forbid
// a rewrite of the script, the ruling's Objection says why.
func (d *decider) consultAgent(script *shell.Script) (agent.Ruling, error) {
	site := d.site()
	ruling, err := d.agent.Judge(site, script)
	if err != nil {
		return ruling, err
	}
	if ruling.Objection == "" {
		ruling.Objection = d.agent.CompetingHook(site, agent.Before)
	}
	if ruling.Objection != "" {
		d.note("permissions", "leave it alone: "+ruling.Objection)
	}
	return ruling, nil
}

func (d *decider) site() agent.Site {
	return agent.Site{Getenv: d.getenv, Dir: d.call.Dir, Profile: d.profile, Args: proc.CallerArgs, Session: d.session}
}

// offer stores a finished rewrite in the decision, unless it is too long or the agent's
// permission rules would treat it differently from the original.
func (d *decider) offer(command string, ruling agent.Ruling) {
	var objection string
	switch script, err := shell.Parse(command); {
	case len(command) > rtk.MaxCommand:
		objection = "together with its self-check it is longer than 32 KiB"
	case err != nil:
		objection = "it does not parse as bash"
	case ruling.Check != nil:
		objection = ruling.Check(script)
	}
	if objection != "" {
		d.note("permissions", "drop the rewrite: "+objection)
		return
	}
	d.decision.Command, d.decision.Allowed = command, ruling.Allow
	if ruling.Allow {
		d.note("permissions", "allow: the original would run without a prompt")
	} else {
		d.note("permissions", "left to the agent: it asks about the rewrite only if it would ask about the original")
	}
}
