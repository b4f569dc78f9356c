package container

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/internal/scancache"
)

// scanner scans and builds layers for all the Injectors that keep their scans
// in the same registry cache, or in none.
type scanner struct {
	layers *rootfs.Cache    // the Pool's, so that no layer is scanned twice
	shared *scancache.Cache // nil if the scans stay on this machine
	fetch  sync.Once
}

// scanner returns the scanner for a cache reference, which may be empty.
func (p *Pool) scanner(cacheRef string) (*scanner, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.scanners[cacheRef]; s != nil {
		return s, nil
	}
	shared, err := scancache.Open(p.opts.Client, cacheRef, p.opts.ReadOnly)
	if err != nil {
		return nil, invalidf("%w", err)
	}
	s := &scanner{layers: &p.layers, shared: shared}
	p.scanners[cacheRef] = s
	return s, nil
}

// scanStore returns the scan cache in the registry, or nil if scans are not shared.
func (s *scanner) scanStore() rootfs.ScanStore {
	if s.shared == nil {
		return nil
	}
	return s.shared
}

// startFetch begins to download the shared scans, unless that has begun already.
func (s *scanner) startFetch(ctx context.Context) {
	s.fetch.Do(func() { s.shared.Start(ctx) })
}

// allScanners returns the scanners in the order of their cache references.
func (p *Pool) allScanners() (all []*scanner) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, cacheRef := range slices.Sorted(maps.Keys(p.scanners)) {
		all = append(all, p.scanners[cacheRef])
	}
	return all
}

// FetchScans starts to download the scans that the Pool's Injectors share through
// registries, which would otherwise wait until the first twin is made. Call it
// after opening the source and the destination, whose logins it may use. The
// context must last as long as the Pool is in use.
func (p *Pool) FetchScans(ctx context.Context) {
	for _, s := range p.allScanners() {
		s.startFetch(ctx)
	}
}

// SaveScans writes new scans to the registries that share them. It returns a
// notice for each cache that had wrong scans, and for each that it could not update.
// Such a failure only costs other machines time, and the next call tries again.
func (p *Pool) SaveScans(ctx context.Context) (notices []error) {
	for _, s := range p.allScanners() {
		notices = append(notices, s.shared.Save(ctx)...)
	}
	return notices
}

// HoldsScans reports whether the Pool keeps scans under a tag of a repository.
func (p *Pool) HoldsScans(repository store.Ref, tag string) bool {
	return slices.ContainsFunc(p.allScanners(), func(s *scanner) bool { return s.shared.IsAt(repository, tag) })
}

// Scanned returns the compressed size of all the layers that were read to scan them.
func (p *Pool) Scanned() int64 { return p.layers.Scanned() }
