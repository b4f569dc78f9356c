package agent

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
)

// checkCodexTrust records in s whether the user has trusted our hooks. Codex skips a
// hook until then, and saves the user's answers under hooks.state in config.toml.
func checkCodexTrust(s *Status, configTOML agentconf.File) {
	const fix = "start Codex, open /hooks, and trust and enable rtk-hook there"
	config, _ := configTOML.Settings() // If the file does not parse, no hook counts as trusted.
	for _, h := range s.hooks {
		record := codexTrustRecord(config.Get("hooks.state"), h)
		switch hash := record.Get("trusted_hash").Str; {
		case record.Get("enabled").Type == gjson.False:
			s.Skipped[h.stage] = &agentconf.Obstacle{What: "the " + h.Event + " hook is disabled in Codex", Fix: fix}
		case hash == "":
			s.Skipped[h.stage] = &agentconf.Obstacle{What: "Codex skips the " + h.Event + " hook until you trust it", Fix: fix}
		case hash != codexHookHash(h):
			s.MayBeSkipped[h.stage] = &agentconf.Obstacle{
				What: "the " + h.Event + " hook seems to have changed since you trusted it; if so, Codex skips it", Fix: fix,
			}
		}
	}
}

// codexEventNames spells the event of each stage as Codex does in its trust records.
var codexEventNames = [...]string{Before: "pre_tool_use", After: "post_tool_use"}

// codexTrustRecord finds a hook's record, whose key is FILE:EVENT:GROUP:INDEX.
func codexTrustRecord(records gjson.Result, h installedHook) gjson.Result {
	position := fmt.Sprintf(":%s:%d:%d", codexEventNames[h.stage], h.Group, h.Index)
	for key, record := range records.Map() {
		if file, found := strings.CutSuffix(key, position); found && canonical(file) == canonical(h.file) {
			return record
		}
	}
	return gjson.Result{}
}

// codexHookHash computes the hash that Codex 0.177 saves for a trusted hook. Codex does
// not document it, so a different hash does not prove that the hook has changed.
func codexHookHash(h installedHook) string {
	definition := object{
		"event_name": codexEventNames[h.stage], "matcher": h.Matcher,
		"hooks": []object{{"type": "command", "command": h.Line, "timeout": h.Timeout, "async": false}},
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(rawjson.Encode(definition)))
}
