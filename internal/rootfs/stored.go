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
	// indexFormat versions an index in the disk cache and in a ScanStore.
	indexFormat = "3"
	// oldIndexFormat is read, and no longer written. It has only the usual names,
	// no trace, and whole passwd and group files.
	oldIndexFormat = "2"
	// maxSharedSize bounds a value of a ScanStore. A real layer's has some KiB.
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

// storedIndex returns the first valid index that get has for a layer, trying the
// current format first.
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

// share gives a layer's index to b.Shared, unless it came from a store or was given
// before, and reports a wrong scan that it finds there. A Base that cannot download
// shares nothing, so that it causes no request.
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

// encode returns nil for an index that JSON cannot hold unchanged, such as one
// with a name that is not UTF-8.
func (x *index) encode() []byte {
	stored := *x
	stored.Trace = x.Trace.limited(maxStoredTraced)
	data, err := json.Marshal(&stored)
	if err != nil || bytes.Contains(data, []byte(`\ufffd`)) {
		return nil
	}
	return data
}

// decodeIndex returns nil unless data is an index that a scan could have made.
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

// plausible reports whether e is within a scan's limits and, if it is a folder,
// whether a tar header can repeat it.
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
