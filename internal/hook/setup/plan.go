package setup

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
)

const (
	// BackupSuffix is added to a settings file's name for the backup that install makes.
	BackupSuffix = ".rtk-hook.bak"
	// editedSuffix is added to a plugin file's name for the copy that keeps the user's edits.
	editedSuffix = ".edited"
)

// A Plan lists the changes to make, in order. Nothing is written until Apply.
type Plan struct {
	Changes []Change
	home    string // the agent's folder, which is never removed
}

// A Change creates, updates or removes one file. Nil content means that the file does not exist.
type Change struct {
	Path     string
	Old, New []byte
	// EditsOf is set if the change saves a copy of a file that the user has edited. It
	// is the path of that file.
	EditsOf string
}

// Diff shows the change as a unified diff. It returns nil for a backup or another copy.
func (c Change) Diff() []byte {
	if strings.HasSuffix(c.Path, BackupSuffix) || c.EditsOf != "" {
		return nil
	}
	return diff.Diff(c.Path, c.Old, c.Path, c.New)
}

// Verb says what the change does: create, update or remove.
func (c Change) Verb() string {
	switch {
	case c.Old == nil:
		return "create"
	case c.New == nil:
		return "remove"
	}
	return "update"
}

// put plans to write content to path, or to remove the file if content is nil.
func (p *Plan) put(path string, content []byte) error {
	old, err := agentconf.ReadFile(path)
	if err == nil {
		p.change(path, old, content)
	}
	return err
}

// change adds a step that replaces a file's content, unless the old and the new content
// are the same.
func (p *Plan) change(path string, old, content []byte) {
	if !same(old, content) {
		p.Changes = append(p.Changes, Change{Path: path, Old: old, New: content})
	}
}

func same(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }

// saveEdits plans to copy each of the edited files before the plan changes it. An
// earlier copy is never overwritten.
func (p *Plan) saveEdits(edited []string) {
	var copies []Change
	for _, c := range p.Changes {
		if c.Old == nil || !slices.Contains(edited, c.Path) {
			continue
		}
		path := c.Path + editedSuffix
		for n := 2; exists(path); n++ {
			path = fmt.Sprintf("%s%s.%d", c.Path, editedSuffix, n)
		}
		copies = append(copies, Change{Path: path, New: c.Old, EditsOf: c.Path})
	}
	p.Changes = append(copies, p.Changes...)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// An edit is a change to the text of a settings file.
type edit struct {
	// change is given text with LF line ends and no byte order mark.
	change func(text string) (string, error)
	// dropsBOM removes the file's byte order mark, for an agent that cannot read one.
	dropsBOM bool
}

// applyTo returns a file's content after the edit. CRLF line ends are kept, and so is a
// byte order mark unless dropsBOM is set.
func (e edit) applyTo(data []byte) ([]byte, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("not UTF-8 text; save it as UTF-8")
	}
	text, hasBOM := strings.CutPrefix(string(data), "\ufeff")
	crlf := strings.Contains(text, "\r\n") && strings.Count(text, "\r\n") == strings.Count(text, "\n")
	if crlf {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	edited, err := e.change(text)
	if err != nil || edited == text && (!hasBOM || !e.dropsBOM) {
		return data, err
	}
	if crlf {
		edited = strings.ReplaceAll(edited, "\n", "\r\n")
	}
	if hasBOM && !e.dropsBOM {
		edited = "\ufeff" + edited
	}
	return []byte(edited), nil
}

// install plans to back up a settings file and then add the hook to it. If the file
// already has the hook, an existing backup is not overwritten, because it holds the
// settings from before the first install.
func (p *Plan) install(path string, add, remove edit) error {
	old, err := agentconf.ReadFile(path)
	if err != nil {
		return err
	}
	edited, err := add.applyTo(old)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if old != nil && string(edited) != string(old) {
		without, err := remove.applyTo(old)
		hasHook := err != nil || string(without) != string(old)
		isWhollyOurs := hasHook && len(without) == 0
		if !hasHook || !isWhollyOurs && !exists(path+BackupSuffix) {
			if err := p.put(path+BackupSuffix, old); err != nil {
				return err
			}
		}
	}
	p.change(path, old, edited)
	return nil
}

// uninstall plans to take the hook out of a settings file. If the hook is the only difference
// between the file and its backup, the backup is restored byte for byte.
func (p *Plan) uninstall(path string, add, remove edit) error {
	old, err := agentconf.ReadFile(path)
	if err != nil {
		return err
	}
	edited, err := remove.applyTo(old)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	backup, err := agentconf.ReadFile(path + BackupSuffix)
	if err != nil || string(edited) == string(old) {
		return err
	}
	// Installing into the backup and uninstalling again shows what the file would hold
	// now if the user had not changed it. A backup that cannot be edited is not restored.
	without, _ := remove.applyTo(backup)
	with, _ := add.applyTo(backup)
	undone, err := remove.applyTo(with)
	switch {
	case backup != nil && (err != nil || string(undone) != string(edited)): // The user has changed the file since.
		p.change(path, old, edited)
		return nil
	case backup != nil && string(without) == string(backup):
		edited = backup
	case slices.Contains([]string{"", "{}"}, strings.TrimSpace(string(edited))) && !isLink(path):
		edited = nil // Only the hook was in the file, so delete it.
	}
	p.change(path, old, edited)
	p.change(path+BackupSuffix, backup, nil)
	return nil
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}
