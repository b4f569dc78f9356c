package cli

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/rtk-inject/rtk-inject/internal/scancache"
)

// longScan is how much a run has to read before --cache-ref is worth a mention.
const longScan = 16 << 20

// cacheRef is the flag that keeps scans in a registry.
type cacheRef string

func (r *cacheRef) register(flags *pflag.FlagSet) {
	flags.Var(r, "cache-ref", "keep layer scans in `REPO[:TAG]` too, for other machines; TAG is "+scancache.DefaultTag+" by default")
	onlyOnce(flags, "cache-ref")
	withVariables(flags, "cache-ref")
}

func (r *cacheRef) String() string { return string(*r) }
func (*cacheRef) Type() string     { return "string" }

// Set takes the empty string for none, which overrides the variable.
func (r *cacheRef) Set(value string) error {
	if _, err := scancache.ParseRef(value); value != "" && err != nil {
		return errors.Unwrap(err)
	}
	*r = cacheRef(value)
	return nil
}

// suggestCacheRef names the flag after a run that has read much without it.
func (c *console) suggestCacheRef(scanned int64) {
	if scanned >= longScan {
		c.note("read %s of layers to scan them; --cache-ref REPO would spare other machines that", byteSize(scanned))
	}
}
