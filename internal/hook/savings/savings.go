// Package savings adds up the tokens that rtk reports as saved. It reads rtk's history
// on this machine, and the histories that Hermes's containers leave in their profiles.
package savings

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/hook/rtk"
)

// Note is printed with every report, so that nobody takes the figures for money saved.
const Note = "The figures are rtk's own estimate of output, in tokens. They are not money."

const gainLimit = time.Minute

// Figures holds the totals that `rtk gain` reports.
type Figures struct {
	Commands int64 `json:"commands"`
	Before   int64 `json:"tokensBefore"`
	After    int64 `json:"tokensAfter"`
	Saved    int64 `json:"tokensSaved"`
}

// A Place is where commands ran, with the history that rtk kept there.
type Place struct {
	Name    string `json:"place"`
	History string `json:"history"`
	Figures
}

// An Unseen is a place whose savings are not in the total.
type Unseen struct {
	Name   string `json:"place"`
	Reason string `json:"reason"`
}

// A Report holds the savings of each place, their total, and the places that could not
// be read.
type Report struct {
	Places []Place  `json:"places"`
	Total  Figures  `json:"total"`
	Unseen []Unseen `json:"unseen"`
	Note   string   `json:"note"`
}

// Gather runs `rtk gain` on each history database that it finds, and adds up the results.
// A database that cannot be read is listed in the report, and is not an error.
func Gather(ctx context.Context, getenv func(string) string) (Report, error) {
	program, err := rtk.Find(getenv)
	if err != nil {
		return Report{}, err
	}
	histories, unseen := find(getenv)
	report := Report{Places: []Place{}, Unseen: unseen, Note: Note}
	var counted []fs.FileInfo // Two profiles may share a history, which must count only once.
	for _, h := range histories {
		info, err := h.stat()
		if err == nil && slices.ContainsFunc(counted, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
			continue
		}
		var figures Figures
		if err == nil {
			figures, err = gain(ctx, program.Path, h)
		}
		if err != nil {
			report.Unseen = append(report.Unseen, Unseen{h.place, err.Error()})
			continue
		}
		counted = append(counted, info)
		report.Places = append(report.Places, Place{h.place, h.path(), figures})
		report.Total.add(figures)
	}
	return report, ctx.Err()
}

func (f *Figures) add(more Figures) {
	*f = Figures{f.Commands + more.Commands, f.Before + more.Before, f.After + more.After, f.Saved + more.Saved}
}

// gain runs `rtk gain` on a copy of a history. It uses a copy because rtk creates or
// upgrades any database that it opens.
func gain(ctx context.Context, program string, h history) (Figures, error) {
	scratch, err := os.MkdirTemp("", "rtk-hook-savings")
	if err != nil {
		return Figures{}, err
	}
	defer os.RemoveAll(scratch)
	copied := filepath.Join(scratch, "history.db")
	if err := h.copy("", copied); err != nil {
		return Figures{}, err
	}
	// SQLite's write-ahead log, if there is one, holds the most recent commands.
	if err := h.copy("-wal", copied); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Figures{}, err
	}

	ctx, cancel := context.WithTimeout(ctx, gainLimit)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, "gain", "--format", "json")
	cmd.Env = []string{"HOME=" + scratch, "RTK_DB_PATH=" + copied, "RTK_TELEMETRY_DISABLED=1"}
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = scratch, &stderr, time.Second
	out, err := cmd.Output()
	if err != nil {
		return Figures{}, fmt.Errorf("rtk gain on %s: %s", h.path(), cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
	}
	var answer struct {
		Summary *struct {
			Commands int64 `json:"total_commands"`
			Before   int64 `json:"total_input"`
			After    int64 `json:"total_output"`
			Saved    int64 `json:"total_saved"`
		}
	}
	if json.Unmarshal(out, &answer) != nil || answer.Summary == nil {
		return Figures{}, fmt.Errorf("rtk gain printed no summary, but %.60q", out)
	}
	return Figures(*answer.Summary), nil
}

// A history is one of the SQLite databases in which rtk records its savings. Its name is a
// path relative to the folder root. A container can write anything under that folder, so
// symlinks that lead out of it are not followed.
type history struct{ place, root, name string }

func (h history) path() string { return filepath.Join(h.root, h.name) }

func (h history) stat() (fs.FileInfo, error) {
	file, err := h.open("")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("rtk has left no history at %s", h.path())
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Stat()
}

func (h history) open(suffix string) (*os.File, error) {
	root, err := os.OpenRoot(h.root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	info, err := root.Stat(h.name + suffix)
	if err != nil {
		return nil, fmt.Errorf("in %s: %w", h.root, err)
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", h.path()+suffix)
	}
	return root.Open(h.name + suffix)
}

func (h history) copy(suffix, to string) error {
	from, err := h.open(suffix)
	if err != nil {
		return err
	}
	defer from.Close()
	out, err := os.Create(to + suffix)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, from)
	return errors.Join(err, out.Close())
}
