package layer

import "github.com/rtk-inject/rtk-inject/internal/rootfs"

// These names have moved to package rootfs, and go once their last users have followed.
type (
	Base  = rootfs.Base
	Item  = rootfs.Item
	Layer = rootfs.Layer
)

// These names have moved too.
var (
	Document     = rootfs.Document
	ErrMissing   = rootfs.ErrMissing
	LeadsNowhere = rootfs.LeadsNowhere
)
