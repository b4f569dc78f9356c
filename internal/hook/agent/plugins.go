package agent

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
	"github.com/rtk-inject/rtk-inject/internal/shell"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// releasedFiles holds the SHA-256 of each file that an earlier release installed. Add
// a file's hash here when you change it after a release. Without that, an upgrade takes
// the old file for an edited one, and saves a needless copy.
var releasedFiles = []string{
	"ff3e2b9eee0cc83408b124434870718564760ee24addccb560067c1e9b382c27", // Hermes's __init__.py at 152967d
	"aa1577f07a6b2a1f6ef5307a6c1258900fa34189a84a95d6e1664ce800bb15f2", // Hermes's __init__.py at 3e7dd50
	"7b926762c881fbee04f4510033b1397e34bcaaaf56a566c6671b4c44dc812b20", // Hermes's plugin.yaml
	"bf1d36ab89399b43437478500f714a225c1d88dab049412d1384a17cdddbce97", // OpenCode's plugin, with an empty command
	"0a547aac3caf5abcf26ae0ae2187886fce9caa7ba2a02e31770ed48f548e3665", // SKILL.md
}

// An Origin says who wrote the present content of a file that install puts in place.
type Origin int

// The origins of a file.
const (
	ThisRelease Origin = iota
	EarlierRelease
	TheUser
)

// OriginOf compares a file's content with what this release would write, and with
// what earlier ones wrote. Line ends and a byte order mark do not count as an edit.
func OriginOf(content, current string) Origin {
	switch content = text.Decode([]byte(content)); {
	case content == current:
		return ThisRelease
	case slices.Contains(releasedFiles, fmt.Sprintf("%x", sha256.Sum256([]byte(content)))):
		return EarlierRelease
	}
	return TheUser
}

// foundPlugin records a plugin of ours, which runs the command that is saved in file.
func (s *Status) foundPlugin(where, file string, command []string, isOwn bool) {
	call, found := agentconf.FindCall(shell.Join(command...), nil)
	if !found && len(command) > 0 {
		call.Program = command[0]
	}
	if !call.IsGenerated() {
		s.Edited = append(s.Edited, file)
	}
	s.found(where, call, isOwn)
	s.BeforeCommand, s.AfterCommand = true, true
}

// checkPluginFile records whether a file of our plugin is edited, and whether it is too
// old to fold. current is the content that this release would write.
func (s *Status) checkPluginFile(path, content, current string) {
	if OriginOf(content, current) == TheUser && !slices.Contains(s.Edited, path) {
		s.Edited = append(s.Edited, path)
	}
	// An edited plugin cannot be dated by its hash. Instead, look for an identifier that was
	// added to the plugin together with folding.
	const foldingName = "SHORTEST_RESULT"
	if strings.Contains(current, foldingName) && !strings.Contains(content, foldingName) {
		s.PredatesFolding = true
	}
}
