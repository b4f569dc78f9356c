package rootfs

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/cache"
)

const (
	// indexFormat is the version of the format in which the disk cache and a ScanStore hold an
	// index.
	indexFormat = "3"
	// oldIndexFormat is the format of earlier releases, which is still read but no longer
	// written. Such an index records only usualNames, lacks the Trace field, and holds passwd
	// and group files unredacted.
	oldIndexFormat = "2"
	// maxSharedSize limits the size of one scan in a ScanStore. The scan of a typical layer
	// takes a few KiB.
	maxSharedSize = 1 << 20
)

// ScanStore keeps scans for other machines. A key names a format and a layer, and
// a value is JSON of at most 1 MiB. The methods are called concurrently. An
// implementation must be comparable, as a pointer is.
type ScanStore interface {
	// Get returns false for a scan that the store lacks or cannot get.
	Get(ctx context.Context, key string) ([]byte, bool)
	// Put is given each scan that was used and did not come from Get. It replaces
	// any value that the key has.
	Put(key string, value []byte)
	// Reject reports that the store's scan of a layer contradicts the layer itself.
	// A call of Put with the right one follows.
	Reject(layer v1.Hash)
}

func indexKey(format string, layer v1.Descriptor) string { return format + "/" + layer.Digest.String() }

// indexOnDisk returns a layer's index from the disk cache, or nil.
func (b *Base) indexOnDisk(l *baseLayer) *index {
	if !b.usesDisk(l) {
		return nil
	}
	return storedIndex(l, TrustDisk, func(key string) ([]byte, bool) { return cache.Dir(b.cache.Dir).Get(cache.Scans, key) })
}

// sharedIndex returns a layer's index from b.Shared, or nil.
func (b *Base) sharedIndex(ctx context.Context, l *baseLayer) *index {
	if b.Shared == nil || l.plan != nil {
		return nil
	}
	x := storedIndex(l, TrustShared, func(key string) ([]byte, bool) {
		data, ok := b.Shared.Get(ctx, key)
		return data, ok && len(data) <= maxSharedSize
	})
	if x != nil {
		x.sharedBy = b.Shared
	}
	return x
}

// storedIndex looks a layer's index up with the given function, first in the current format
// and then in the old one. It returns nil if neither is there and valid.
func storedIndex(l *baseLayer, trust Trust, get func(key string) ([]byte, bool)) *index {
	for _, format := range []string{indexFormat, oldIndexFormat} {
		if data, ok := get(indexKey(format, l.desc)); ok {
			if x := decodeIndex(data, format, l.scan); x != nil {
				x.trust = trust
				return x
			}
		}
	}
	return nil
}

// share sends a layer's index to the shared cache, unless it came from such a cache or was
// sent before. If the cache already has a scan that contradicts it, share reports that one as
// wrong. A Base that cannot download shares nothing, so that it causes no request.
func (b *Base) share(ctx context.Context, l *baseLayer) {
	x := l.index
	if b.Shared == nil || b.open == nil || l.plan != nil || x.sharedBy != nil || slices.Contains(x.sharedWith, b.Shared) {
		return
	}
	x.sharedWith = append(x.sharedWith, b.Shared)
	if theirs := b.sharedIndex(ctx, l); theirs != nil && x.contradicts(theirs) {
		b.Shared.Reject(l.desc.Digest)
	}
	if data := x.encode(); data != nil && len(data) <= maxSharedSize {
		b.Shared.Put(indexKey(indexFormat, l.desc), data)
	}
}

// encode serializes the index as JSON. It returns nil if JSON would alter the index, as it
// would a file name that is not UTF-8.
func (x *index) encode() []byte {
	stored := *x
	stored.Trace = x.Trace.limited(maxStoredTraced)
	data, err := json.Marshal(&stored)
	if err != nil || bytes.Contains(data, []byte(`\ufffd`)) {
		return nil
	}
	return data
}

// decodeIndex parses a cached index. A cache may be damaged or forged, so it returns nil for
// anything that a real scan could not have produced.
func decodeIndex(data []byte, format string, from *scan) *index {
	x := new(index)
	if json.Unmarshal(data, x) != nil {
		return nil
	}
	isOld := format == oldIndexFormat
	x.isOld = isOld
	for n := range x.Root.all() {
		if n == nil || len(n.Others) > maxOthers || n.Entry != nil && !n.Entry.plausible() {
			return nil
		}
		x.size += nodeFootprint + 2*len(n.Others)
		n.Crowded = n.Crowded || isOld
		e := n.Entry
		if e == nil {
			continue
		} else if isOld && e.Type == tar.TypeLink {
			return nil // the old format left some hard links within a layer unresolved
		} else if isOld && e.Type == tar.TypeReg {
			e.Inspected, e.Accounts = true, redactAccounts(e.Accounts)
		}
		e.from = from
		x.size += e.footprint()
	}
	if x.size += x.Trace.footprint(); x.size > maxIndexSize {
		return nil
	}
	x.forgetAccountDigests()
	return x
}

// plausible reports whether an entry from a cached index has a valid mode and link length. For
// a folder, it also checks that the entry can be written as a tar header, since the new layer
// may have to repeat it.
func (e *Entry) plausible() bool {
	if e.Mode&^0o7777 != 0 || len(e.Link) > maxLinkSize {
		return false
	}
	return !e.IsDir() || tar.NewWriter(io.Discard).WriteHeader(folderHeader("/dir", e)) == nil
}

// RedactScan returns a value of a [ScanStore] without the password hashes and
// personal details that an earlier release put into it. Call it before storing
// an old value again. The result is still a valid scan, for that release too.
func RedactScan(key string, value []byte) []byte {
	if !strings.HasPrefix(key, oldIndexFormat+"/") || !bytes.Contains(value, []byte(`"Text"`)) {
		return value
	}
	var document any
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	if decoder.Decode(&document) != nil {
		return []byte("null")
	}
	for todo := []any{document}; len(todo) > 0; todo = todo[1:] {
		object, _ := todo[0].(map[string]any)
		if table, ok := object["Text"].(string); ok {
			object["Text"] = redactAccounts(table)
			delete(object, "Digest")
		}
		for _, member := range object {
			todo = append(todo, member)
		}
	}
	redacted, _ := json.Marshal(document) // it came from JSON
	return redacted
}
