package serve

import (
	"fmt"
	"log/slog"
	"os"
	"sync"
)

// watched is a value that is read again when its files change, so that a
// renewed certificate or a removed user needs no restart.
type watched[T any] struct {
	log   *slog.Logger
	read  func() (T, error)
	files []string

	mu    sync.Mutex
	stamp string
	value T
	err   error
}

func watch[T any](log *slog.Logger, read func() (T, error), files ...string) (*watched[T], error) {
	w := &watched[T]{log: log, read: read, files: files}
	w.stamp = w.stat()
	w.value, w.err = read()
	return w, w.err
}

func (w *watched[T]) stat() (stamp string) {
	for _, file := range w.files {
		if info, err := os.Stat(file); err == nil {
			stamp += fmt.Sprintln(info.ModTime().UnixNano(), info.Size())
		}
	}
	return stamp
}

// get returns the value, read again if the files have changed. If they cannot be read
// now, it returns the last good value together with the error.
func (w *watched[T]) get() (T, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	stamp := w.stat()
	changed := stamp != w.stamp
	if !changed && w.err == nil {
		return w.value, nil
	}
	value, err := w.read()
	if w.stamp, w.err = stamp, err; err == nil {
		w.value = value
		w.log.Info("reloaded", "files", w.files)
	} else if changed {
		w.log.Error("cannot reload", "files", w.files, "error", err.Error())
	}
	return w.value, w.err
}
