package serve

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
)

const (
	// A build is "crawling" if it downloads fewer bytes than this during a buildQueue's window
	// of time.
	crawlBytes = 256 << 10
	// maxTurns is how many times a build is attempted if it keeps being cancelled for slow
	// downloads.
	maxTurns = 2
)

var errCrawling = errors.New("upstream sent the base too slowly, and other builds were waiting")

// buildQueue limits how many builds run at once. It also keeps one slow upstream
// from occupying every slot.
type buildQueue struct {
	all    *lane
	byHost map[string]*lane
	window time.Duration
}

// lane is a semaphore for builds, with a count of the builds that are waiting for it.
type lane struct {
	slots
	waiting atomic.Int32
}

// newBuildQueue returns a queue with the given number of slots. If there are several
// upstream hosts, each may use all slots but one.
func newBuildQueue(size int, hosts []string, window time.Duration) *buildQueue {
	q := &buildQueue{all: &lane{slots: make(slots, size)}, byHost: map[string]*lane{}, window: window}
	for _, host := range hosts {
		q.byHost[host] = &lane{}
	}
	if len(q.byHost) > 1 {
		size = max(1, size-1)
	}
	for _, l := range q.byHost {
		l.slots = make(slots, size)
	}
	return q
}

// A buildFunc builds a twin. It must read the base from src, which measures its progress.
type buildFunc func(ctx context.Context, src store.Source) (*record, error)

// run waits for a free slot, and then builds a twin. If the build's downloads are very slow
// while other builds are waiting, it is cancelled and goes to the back of the queue.
func (q *buildQueue) run(ctx context.Context, repo *repository, build buildFunc) (twin *record, err error) {
	for range maxTurns {
		if twin, err = q.takeTurn(ctx, repo, build); !errors.Is(err, errCrawling) {
			break
		}
	}
	return twin, err
}

func (q *buildQueue) takeTurn(ctx context.Context, repo *repository, build buildFunc) (*record, error) {
	own := q.byHost[repo.host()]
	for _, l := range []*lane{own, q.all} {
		l.waiting.Add(1)
		err := l.acquire(ctx)
		l.waiting.Add(-1)
		if err != nil {
			return nil, err
		}
		defer l.release()
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	src := &meteredSource{Source: repo}
	go func() {
		for flight.Sleep(ctx, max(q.window/5, time.Millisecond)) == nil {
			if src.crawlingFor() > q.window && own.waiting.Load()+q.all.waiting.Load() > 0 {
				cancel(errCrawling)
			}
		}
	}()
	twin, err := build(ctx, src)
	if err != nil && errors.Is(context.Cause(ctx), errCrawling) {
		return nil, fromUpstream(errCrawling, "", "the base in time")
	}
	return twin, err
}

// meteredSource is a Source that records when its downloads last made progress.
type meteredSource struct {
	store.Source

	mu         sync.Mutex
	open       int // downloads under way
	received   int // bytes since the last progress
	progressed time.Time
}

// crawlingFor returns the time since the last progress, or 0 if nothing is being downloaded.
func (m *meteredSource) crawlingFor() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.open == 0 {
		return 0
	}
	return time.Since(m.progressed)
}

// note adds to the number of open downloads (1 or -1) and to the bytes received. It counts as
// progress when a download begins or ends, and whenever crawlBytes have arrived.
func (m *meteredSource) note(opened, received int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.open, m.received = m.open+opened, m.received+received
	if opened != 0 || m.received >= crawlBytes {
		m.received, m.progressed = 0, time.Now()
	}
}

func (m *meteredSource) Manifest(ctx context.Context, desc v1.Descriptor) ([]byte, error) {
	m.note(1, 0)
	defer m.note(-1, 0)
	return m.Source.Manifest(ctx, desc)
}

func (m *meteredSource) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	m.note(1, 0)
	ended := sync.OnceFunc(func() { m.note(-1, 0) })
	body, err := m.Source.Blob(ctx, desc)
	if err != nil {
		ended()
		return nil, err
	}
	return flight.Meter(body, func(n int) { m.note(0, n) }, ended), nil
}
