package cli

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/rtk-inject/rtk-inject/internal/scancache"
)

// longScan is the number of bytes of layers that a run must download for scanning before it
// suggests --cache-ref.
const longScan = 16 << 20

// cacheRef is the value of --cache-ref. It names a registry repository in which scans of
// layers are cached for other machines.
type cacheRef string

func (r *cacheRef) register(flags *pflag.FlagSet) {
	flags.Var(r, "cache-ref", "keep layer scans in `REPO[:TAG]` too, for other machines; TAG is "+scancache.DefaultTag+" by default")
	onlyOnce(flags, "cache-ref")
	withVariables(flags, "cache-ref")
}

func (r *cacheRef) String() string { return string(*r) }
func (*cacheRef) Type() string     { return "string" }

// Set validates and stores the flag's value. An empty value turns the cache off, even if the
// environment variable names one.
func (r *cacheRef) Set(value string) error {
	if _, err := scancache.ParseRef(value); value != "" && err != nil {
		return errors.Unwrap(err)
	}
	*r = cacheRef(value)
	return nil
}

// suggestCacheRef tells the user about --cache-ref if the run has downloaded many bytes of
// layers only to scan them.
func (c *console) suggestCacheRef(scanned int64) {
	if scanned >= longScan {
		c.note("read %s of layers to scan them; --cache-ref REPO would spare other machines that", byteSize(scanned))
	}
}
