package publishguard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// checkLimit is the time allowed for all the checks of one command. It must be shorter
// than the 10 seconds after which an agent gives up on the hook and runs the command.
const checkLimit = 7 * time.Second

// A Guard is the publish guard. It stops an agent's commands from publishing a repository
// or an image without the owner's approval.
type Guard struct {
	Getenv     func(string) string
	Dir        string // the agent's working directory
	Registries []string
	OpenReady  settings.OpenReady
	// SettingsErr is the error from reading the settings, if there was one. In that case
	// every registry counts as public, and no approval is accepted.
	SettingsErr error
}

// Judge returns an error if the command must not run. If the command publishes only what
// the owner has approved, Judge returns a question for a human to confirm. If it
// publishes nothing, both results are empty.
func (g Guard) Judge(ctx context.Context, command string) (question string, refusal error) {
	defer func() {
		if cause := recover(); cause != nil {
			question, refusal = "", cannotCheck(fmt.Errorf("internal error, please report it: %v", cause))
		}
	}()
	finder := Finder{Registries: g.Registries, Getenv: g.Getenv}
	if g.SettingsErr != nil {
		finder.Registries = []string{"all"}
	}
	attempts := finder.Find(command)
	if len(attempts) == 0 {
		return "", nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, checkLimit, fmt.Errorf("no answer within %s", checkLimit))
	defer cancel()
	var approved []string
	for _, a := range attempts {
		digest, err := g.approved(ctx, a)
		if err != nil {
			return "", fmt.Errorf("%s, and %w", a, err)
		}
		approved = append(approved, a.Destination+" ("+digest+")")
	}
	return "the owner has approved " + strings.Join(approved, " and ") + ", but a human must still confirm the publication", nil
}

// String says what the attempt would do.
func (a Attempt) String() string {
	verb := "would"
	if a.Refusal != "" && a.Refusal != refusalNoDigest && a.Refusal != refusalPublicCache {
		verb = "could"
	}
	switch a.Kind {
	case Repository:
		return fmt.Sprintf("this %s make %.200s public", verb, cmp.Or(a.Destination, "a repository"))
	case Image:
		return fmt.Sprintf("this %s push %.200s to a public registry", verb, cmp.Or(a.Destination, "an image"))
	}
	return "this would change an approval"
}

// approved returns the digest that the owner has approved for an attempt, or an error
// that says what is missing.
func (g Guard) approved(ctx context.Context, a Attempt) (digest string, err error) {
	switch {
	case a.Kind == SelfApproval:
		return "", errors.New("only the owner may do that, at a terminal of their own; ask them")
	case g.SettingsErr != nil:
		return "", cannotCheck(g.SettingsErr)
	case a.Refusal != "":
		return "", errors.New(a.Refusal)
	case a.Kind == Image:
		return a.Digest, g.image(a)
	}
	if g.Dir, err = filepath.Abs(g.Dir); err != nil {
		return "", cannotCheck(err)
	}
	return g.repository(ctx, a)
}

func (g Guard) image(a Attempt) error {
	approve := "the owner runs `" + shell.Join("rtk-hook", "approve", a.Destination, cmp.Or(a.Digest, "DIGEST")) + "` at a terminal"
	if a.Digest == "" {
		return fmt.Errorf("it is not bound to a digest. Next: get DIGEST from the same command with --dry-run; %s; then push with --expect-digest DIGEST", approve)
	}
	if err := CheckDigest(a.Digest); err != nil {
		return fmt.Errorf("%w; take it from `rtk-inject add --dry-run`", err)
	}
	all, err := Approvals(g.Getenv)
	switch i := indexOf(all, a.Destination); {
	case err != nil:
		return cannotCheck(err)
	case i < 0:
		return fmt.Errorf("there is no approval for it. Next: %s", approve)
	case all[i].Digest != a.Digest:
		return fmt.Errorf("the approval is for another digest, %s. Next: %s", all[i].Digest, approve)
	}
	return nil
}

func cannotCheck(cause error) error { return fmt.Errorf("the check could not run: %w", cause) }
