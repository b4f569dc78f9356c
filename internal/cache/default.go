package cache

import (
	"os"
	"path/filepath"
	"time"
)

// DefaultMaxSize is what a cache is trimmed to, unless the user says otherwise.
const DefaultMaxSize = 512 << 20

// Default returns rtk-inject's folder in the user's cache, or "" if there is none.
func Default() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "rtk-inject")
}

// Choose settles a library call's cache: none, the caller's folder, or else the
// default. Call done afterwards: it trims the default, which nobody else looks after.
func Choose(dir *string, none bool) (done func()) {
	if none {
		*dir = ""
	} else if *dir == "" {
		*dir = Default()
		began := time.Now()
		return func() { Dir(*dir).Trim(DefaultMaxSize, began) }
	}
	return func() {}
}
