package twintag

import "strings"

// ReservedPrefix starts each tag under which rtk-inject keeps data of its own,
// such as the scan cache and the record of `mirror --prune`.
const ReservedPrefix = "rtk-inject-"

// IsReserved reports whether a tag starts with ReservedPrefix. Such a tag holds rtk-inject's
// own data, and must never be treated as an image.
func IsReserved(tag string) bool { return strings.HasPrefix(tag, ReservedPrefix) }
