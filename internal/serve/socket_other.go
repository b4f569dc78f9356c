//go:build !linux

package serve

import (
	"errors"
	"net/netip"
)

// socketOwner is implemented only for Linux.
func socketOwner(_, _ netip.AddrPort) (int, error) { return 0, errors.ErrUnsupported }
