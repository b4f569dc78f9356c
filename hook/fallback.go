package hook

import (
	"context"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/rtk"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
)

// fallBack adds the self-check where the command's shell may lack this rtk.
func (d *decider) fallBack(ctx context.Context) (bool, error) {
	const step = "fall back"
	if !d.needsSelfCheck() {
		d.decision.Command = d.rewrite
		if d.settings.Fallback == settings.Never {
			return d.stop(step, "switched off")
		}
		return d.stop(step, "not needed: the command runs here, with this rtk")
	}
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	version, err := d.rtk.Version(ctx)
	if err != nil {
		return false, err
	}
	if d.decision.Command, err = rtk.SelfCheck(version, d.rewrite, d.call.Command); err != nil {
		return d.stop(step, "impossible: "+err.Error())
	}
	return d.stop(step, "the original runs unless the backend has rtk "+version)
}

func (d *decider) needsSelfCheck() bool {
	if d.call.Backend == hermes.Runbox { // its containers come and go, from an image that has no rtk by default
		return true
	}
	if d.settings.Fallback == settings.Auto {
		// Only an agent that keeps the hook's own PATH is known to find this rtk.
		return !d.isHere || !d.rtk.OnPath || d.agent.Login != "" || d.ruling.SelfCheck
	}
	return d.settings.Fallback == settings.Always
}
