package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// The modification time of a file in the store is the time of its last use. A sweep
// removes the files that are too old and that no record refers to. An expired twin
// is therefore removed in stages, from its tag down to its blobs, one stage in each
// sweep. A client that has just fetched its manifest has time to fetch the rest.
const (
	// MinStoreAge is the smallest Config.StoreMaxAge. It is longer than any build.
	MinStoreAge   = time.Hour
	sweepInterval = time.Hour
	// touchInterval is the least time between two updates of a file's modification time, so
	// that not every request writes to the disk.
	touchInterval = time.Minute

	trackedStamp = "tracked" // this file's time is when the store began to record uses
	sweptStamp   = "swept"   // this file's time is that of the last sweep
)

var (
	// tempPattern matches the names of our temporary files, and renameio's.
	tempPattern   = text.Pattern(`^(?:\.[0-9a-f]{64,128}(?:\.json)?)?[0-9]+$`)
	storedPattern = text.Pattern(`^[0-9a-f]{64,128}(?:\.json)?$`)
)

// touch marks a file as used just now, and reports whether it exists.
func touch(path string) bool {
	info, err := os.Stat(path)
	if err == nil && time.Since(info.ModTime()) > touchInterval {
		// Unlike os.Chtimes, this works on a file that another replica's user owns.
		return !errors.Is(unix.Utimes(path, nil), fs.ErrNotExist)
	}
	return err == nil
}

func olderThan(path string, age time.Duration) bool {
	info, err := os.Stat(path)
	return err == nil && time.Since(info.ModTime()) > age
}

func createNew(path string) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o660)
	if err != nil {
		return err
	}
	return f.Close()
}

// removeLeftovers removes the temporary files of killed processes. It spares those
// under an hour old, which a replica may still be writing.
func (d *diskStore) removeLeftovers() {
	entries, _ := os.ReadDir(d.tempDir())
	for _, entry := range entries {
		path := filepath.Join(d.tempDir(), entry.Name())
		if tempPattern().MatchString(entry.Name()) && olderThan(path, time.Hour) {
			_ = os.Remove(path)
		}
	}
}

// keepSweeping regularly removes what is older than StoreMaxAge, until ctx ends.
func (s *Server) keepSweeping(ctx context.Context) {
	for {
		s.store.removeLeftovers()
		if s.store.claimSweep(s.StoreMaxAge) {
			removed, err := s.store.sweep(ctx, s.StoreMaxAge)
			if err == nil {
				s.Log.Info("swept the store", "removed", removed)
			} else if ctx.Err() == nil {
				s.Log.Warn("cannot sweep the store", "error", err)
			}
		}
		if flight.Sleep(ctx, sweepInterval/6) != nil {
			return
		}
	}
}

// claimSweep reports whether a sweep is due, and returns true to only one replica.
// Earlier releases did not record uses, so no sweep is due until the store has
// recorded them for the whole of maxAge.
func (d *diskStore) claimSweep(maxAge time.Duration) bool {
	stamp := filepath.Join(d.dir, sweptStamp)
	last, err := os.Stat(stamp)
	if err != nil || time.Since(last.ModTime()) < sweepInterval || !olderThan(filepath.Join(d.dir, trackedStamp), maxAge) {
		return false
	}
	claim := filepath.Join(d.tempDir(), strconv.FormatInt(last.ModTime().UnixNano(), 10))
	return createNew(claim) == nil && touch(stamp)
}

// sweep removes the old files that no record refers to. If it cannot read every
// record, it removes nothing.
func (d *diskStore) sweep(ctx context.Context, maxAge time.Duration) (removed int, err error) {
	defer touch(filepath.Join(d.dir, sweptStamp))
	var old []string
	needed := map[string]bool{}
	for _, folder := range []string{"repositories", "blobs"} {
		err := filepath.WalkDir(filepath.Join(d.dir, folder), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && storedPattern().MatchString(entry.Name()) {
				if olderThan(path, maxAge) {
					old = append(old, path)
				}
				if folder == "repositories" {
					err = d.noteNeeds(path, needed)
				}
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return context.Cause(ctx)
		})
		if err != nil {
			return 0, err
		}
	}
	for _, path := range old {
		if ctx.Err() == nil && !needed[path] && d.removeUnused(path, maxAge) {
			removed++
		}
	}
	return removed, context.Cause(ctx)
}

// noteNeeds reads a record, and marks the files that it refers to as needed.
func (d *diskStore) noteNeeds(path string, needed map[string]bool) error {
	data, err := text.ReadFile(path, maxRecordMiB)
	var r record
	if err != nil {
		return err
	} else if err := json.Unmarshal(data, &r); r.Version > recordVersion {
		return fmt.Errorf("%s is from a newer rtk-inject, so it may need files that this one does not know of", path)
	} else if err != nil || r.Content.Digest.Hex == "" {
		return nil // a damaged record needs nothing, and a tag list has no content
	}
	need := func(key string) {
		if key != r.Key {
			needed[d.recordPath(&repository{name: r.Repository}, key)] = true
		}
	}
	needed[d.contentPath(r.file().Digest)] = true
	need(manifestKey(r.Content.Digest))
	for _, part := range r.Parts {
		need(part)
	}
	if r.Key != manifestKey(r.Content.Digest) {
		return nil
	}
	raw, err := text.ReadFile(d.contentPath(r.Content.Digest), oci.MaxManifestSize>>20)
	if err != nil {
		return err
	}
	if m, err := oci.ParseManifest(r.Content.MediaType, raw); err == nil {
		for _, child := range m.Manifests {
			need(manifestKey(child.Digest))
		}
		for _, blob := range m.Blobs() {
			need(blobKey(blob.Digest))
		}
	}
	return nil
}

// removeUnused removes a file unless it was used lately. It moves the file aside and
// then checks its time again. So a replica that uses it at the same moment has either
// updated that time, and the file is put back, or has seen that it is missing.
func (d *diskStore) removeUnused(path string, maxAge time.Duration) bool {
	aside := filepath.Join(d.tempDir(), "."+filepath.Base(path)+"0")
	if !olderThan(path, maxAge) || os.Rename(path, aside) != nil {
		return false
	}
	if !olderThan(aside, maxAge) {
		_ = os.Rename(aside, path)
		return false
	}
	return os.Remove(aside) == nil
}
