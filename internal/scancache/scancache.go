// Package scancache keeps the scans of layers in a registry, as one OCI artifact,
// so that no machine reads a layer that another has read.
//
// [Open] a Cache, give it to an Injector, call [Cache.Start] once the run's other
// stores are open, and [Cache.Save] at the end. A failure to read the cache counts
// as a miss, and two writers that race may lose each other's scans. Both cost only time.
package scancache

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// DefaultTag is the cache's tag if the user names none. It is not "latest", so that the cache
// can share a repository with images.
const DefaultTag = twintag.ReservedPrefix + "cache"

// ErrTagTaken means that a twin was to be written to the cache's own tag.
var ErrTagTaken = errors.New("one tag cannot hold both a twin and the scan cache")

const (
	readTimeout  = 5 * time.Second
	writeTimeout = 15 * time.Second
	// The artifact is fetched again after a miss, and before a write, if the last
	// fetch is older than this.
	maxAgeForMiss  = time.Minute
	maxAgeForWrite = 2 * time.Second
)

// Cache keeps scans in a registry, and implements [rootfs.ScanStore]. It is safe for
// concurrent use. A nil Cache holds nothing.
type Cache struct {
	client   *store.Client
	ref      store.Ref
	readOnly bool
	saving   sync.Mutex

	mu          sync.Mutex
	ctx         context.Context // given to Start
	fetching    func() *snapshot
	fetchedAt   time.Time
	used        map[string]bool // the keys that Get has found since the last write
	unsaved     map[string][]byte
	unsavedSize int
	wrong       []string // the layers whose scans were found wrong since the last Save
}

// ParseRef reads REPO[:TAG], and fills in the tag.
func ParseRef(s string) (store.Ref, error) {
	ref, err := store.ParseRef(s)
	if err == nil && (ref.Kind != store.Registry || ref.Digest != (v1.Hash{})) {
		err = fmt.Errorf("want REGISTRY/REPOSITORY[:TAG], not %q", s)
	}
	if err != nil {
		return ref, fmt.Errorf("the scan cache: %w", err)
	}
	ref.Name = cmp.Or(ref.Name, DefaultTag)
	return ref, nil
}

// Open returns the cache at REPO[:TAG], or nil if ref is empty. It makes no request.
func Open(client *store.Client, ref string, readOnly bool) (*Cache, error) {
	if ref == "" {
		return nil, nil
	}
	parsed, err := ParseRef(ref)
	if err != nil {
		return nil, err
	}
	return &Cache{client: client, ref: parsed, readOnly: readOnly, used: map[string]bool{}, unsaved: map[string][]byte{}}, nil
}

// IsAt reports whether the cache is kept under a tag of a store.
func (c *Cache) IsAt(in store.Ref, tag string) bool {
	return c != nil && c.ref.SameStore(in) && c.ref.Name == tag
}

// Start begins to download the cache in the background. The context applies to this download
// and to every later one.
func (c *Cache) Start(ctx context.Context) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ctx = ctx
	c.refetch()
}

// refetch starts a fetch in the background. The caller must hold c.mu.
func (c *Cache) refetch() {
	ctx, previous := c.ctx, c.fetching
	c.fetchedAt, c.fetching = time.Now(), sync.OnceValue(func() *snapshot {
		var last snapshot
		if previous != nil {
			last = *previous()
		}
		return c.fetch(ctx, last)
	})
	go c.fetching()
}

// current returns a snapshot that is at most maxAge old, and fetches one if necessary.
func (c *Cache) current(ctx context.Context, maxAge time.Duration) (*snapshot, error) {
	c.mu.Lock()
	if time.Since(c.fetchedAt) > maxAge {
		c.refetch()
	}
	fetching := c.fetching
	c.mu.Unlock()
	return flight.AwaitValue(ctx, func() (*snapshot, error) { return fetching(), nil })
}

// Get returns the scan that has the given key, and waits for the cache to be downloaded if
// necessary. The scan comes from a registry, so the caller must validate it.
func (c *Cache) Get(ctx context.Context, key string) ([]byte, bool) {
	if c == nil {
		return nil, false
	}
	for _, maxAge := range []time.Duration{math.MaxInt64, maxAgeForMiss} {
		s, err := c.current(ctx, maxAge)
		if err != nil {
			break
		}
		if scan := s.scans[key]; scan != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.used[key] = true
			return scan, true
		}
	}
	return nil, false
}

// Put keeps a scan, which must be JSON, for the next Save. It replaces the scan that the artifact has under that key.
func (c *Cache) Put(key string, scan []byte) {
	if c == nil || c.readOnly || !(entry{key, scan}).storable() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unsavedSize < format.MaxSize {
		c.unsaved[key] = scan
		c.unsavedSize += len(key) + len(scan) // a replaced scan is still counted until the next write
	}
}

// Reject notes that the artifact's scan of a layer is wrong.
func (c *Cache) Reject(layer v1.Hash) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if name := oci.Short(layer); !slices.Contains(c.wrong, name) {
		c.wrong = append(c.wrong, name)
	}
}

// WrongScans describes the scans that were rejected since the last Save, or returns nil.
func (c *Cache) WrongScans() error {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.wrong) == 0 {
		return nil
	}
	which := "layer " + slices.Min(c.wrong)
	if len(c.wrong) > 1 {
		which += fmt.Sprintf(" and of %d more", len(c.wrong)-1)
	}
	return fmt.Errorf("the cache %s had a wrong scan of %s", c.ref, which)
}

// Save writes the artifact if Put has brought anything new, and returns warnings for
// the user. After a failure, the scans are kept for the next Save.
func (c *Cache) Save(ctx context.Context) (notices []error) {
	if c == nil {
		return nil
	}
	c.saving.Lock()
	defer c.saving.Unlock()
	wrong := c.WrongScans()
	err := c.save(ctx)
	switch {
	case wrong != nil && err == nil && !c.readOnly:
		notices = append(notices, fmt.Errorf("%w; it is now mended, but other twins that were made with it may be wrong", wrong))
	case wrong != nil:
		notices = append(notices, wrong)
	}
	if err != nil {
		return append(notices, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wrong = nil
	return notices
}

func (c *Cache) save(ctx context.Context) error {
	c.mu.Lock()
	unsaved, used := maps.Clone(c.unsaved), maps.Clone(c.used)
	c.mu.Unlock()
	if len(unsaved) == 0 {
		return nil
	}

	ctx, cancel := context.WithTimeoutCause(ctx, writeTimeout, fmt.Errorf("no answer in %s", writeTimeout))
	defer cancel()
	if err := c.write(ctx, unsaved, used); err != nil {
		return fmt.Errorf("the cache %s was not updated, which costs only time: %w", c.ref, cmp.Or(context.Cause(ctx), err))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.used)
	maps.DeleteFunc(c.unsaved, func(key string, scan []byte) bool { return bytes.Equal(scan, unsaved[key]) })
	c.unsavedSize = 0
	for key, scan := range c.unsaved {
		c.unsavedSize += len(key) + len(scan)
	}
	return nil
}

func (c *Cache) write(ctx context.Context, unsaved map[string][]byte, used map[string]bool) error {
	last, err := c.current(ctx, maxAgeForWrite)
	if err != nil {
		return err
	}
	entries, changed := last.merge(unsaved, used)
	if !changed {
		return nil
	} else if err := cmp.Or(last.readErr, last.writeErr); err != nil {
		return err
	}
	artifact, packed := format.Pack(entries)
	if err := store.NewWriter(last.repository).Write(ctx, artifact, c.ref.Name); err != nil {
		return err
	}
	written := *last
	written.setEntries(artifact.ID(), packed)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fetching = func() *snapshot { return &written }
	return nil
}

// String returns the cache's reference, with its tag.
func (c *Cache) String() string { return c.ref.String() }
