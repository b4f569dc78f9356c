package layer

import "fmt"

// Limits on a scan, which bound its memory and time whatever a layer holds.
// They are listed in docs/limits.md.
const (
	maxIndexSize   = 32 << 20   // of recorded paths
	maxLayerLinks  = 1_000_000  // 40 MiB of hashes at most
	maxLinkSize    = 4095       // of a link's target, as in Linux
	maxDetours     = 10_000_000 // steps that the entries' own names do not account for
	maxContentSize = 8 << 30    // of recorded files
)

func (u *unpacker) checkLimits() error {
	switch {
	case u.size > maxIndexSize:
		return fmt.Errorf("its paths that bear on rtk take over %d MiB to record, which is the limit", maxIndexSize>>20)
	case len(u.links) > maxLayerLinks:
		return fmt.Errorf("it has over %d links, which is the limit", maxLayerLinks)
	case u.detours > maxDetours:
		return fmt.Errorf("its links and whiteouts take over %d steps to follow, which is the limit", maxDetours)
	case u.content > maxContentSize:
		return fmt.Errorf("its files that bear on rtk hold over %d GiB, which is the limit", maxContentSize>>30)
	}
	return nil
}
