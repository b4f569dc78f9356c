package rootfs

import (
	"runtime"
	"sync"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/semaphore"

	"github.com/rtk-inject/rtk-inject/internal/flight"
)

// A Cache keeps the most recently used scans in memory, up to these limits.
const maxCachedScans, maxCachedSize = 4096, 24 << 20

// Cache remembers scans and compressed executables, in memory and on disk. It
// is safe for concurrent use, and the zero Cache uses no disk.
type Cache struct {
	// Dir is the folder of the disk cache.
	Dir string

	once sync.Once
	// These semaphores limit the work of all scans together: the number of open downloads, the
	// bytes of files that are held in memory, and the bytes of listings that are being indexed.
	downloads, buffers, indexing *semaphore.Weighted
	// packing limits how many calls of Pack run at once, because each needs a compressor.
	packing *semaphore.Weighted

	mu        sync.Mutex
	scans     *simplelru.LRU[v1.Hash, *scan]
	scansSize int
	scanned   atomic.Int64

	deflated flight.Group[digest.Digest, []byte]
	layers   flight.Group[string, *Layer]
	spooled  flight.Group[string, segment]
}

// init makes the zero Cache usable, and returns it.
func (c *Cache) init() *Cache {
	c.once.Do(func() {
		c.downloads = semaphore.NewWeighted(cacheDownloads)
		c.buffers = semaphore.NewWeighted(maxELFSize)
		c.packing = semaphore.NewWeighted(int64(min(4, runtime.GOMAXPROCS(0))))
		c.indexing = semaphore.NewWeighted(indexingBudget)
		c.scans, _ = simplelru.NewLRU(maxCachedScans, func(_ v1.Hash, s *scan) { c.scansSize -= s.size }) // the size is valid
	})
	return c
}

// Scanned returns the compressed size of all the layers that were downloaded to scan them.
func (c *Cache) Scanned() int64 { return c.scanned.Load() }

// scanOf returns the in-memory scan of a layer. If the Cache has none, it adds an empty one
// for the caller to fill.
func (c *Cache) scanOf(layer v1.Hash) *scan {
	c.init().mu.Lock()
	defer c.mu.Unlock()
	s, ok := c.scans.Get(layer)
	if !ok {
		s = newScan(layer)
		c.scans.Add(layer, s)
	}
	return s
}

// resize notes how much memory a scan now takes, and forgets the least recently
// used scans to make room.
func (c *Cache) resize(s *scan, size int) {
	c.init().mu.Lock()
	defer c.mu.Unlock()
	if cached, _ := c.scans.Get(s.layer); cached != s {
		return
	}
	c.scansSize, s.size = c.scansSize+size-s.size, size
	for c.scansSize > maxCachedSize && c.scans.Len() > 1 {
		c.scans.RemoveOldest()
	}
}
