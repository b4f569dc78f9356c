//go:build e2e && bench

package bench

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// setting is the network between a tool and the registries.
type setting struct {
	title    string
	delay    time.Duration // added to each request
	megabits int64         // a second, each way; 0 for no limit
	tokens   bool
	// connectionMegabits caps what each connection downloads in a second; 0 for no cap.
	connectionMegabits int64
}

var (
	realLink   = setting{"30 ms a request, 200 Mbit/s, token auth", 30 * time.Millisecond, 200, true, 0}
	cappedLink = setting{"30 ms a request, 80 Mbit/s for each connection, token auth", 30 * time.Millisecond, 0, true, 80}
	fastLink   = setting{"30 ms a request, no limit on bandwidth, no login", 30 * time.Millisecond, 0, false, 0}
	local      = setting{title: "No network in between"}
)

// needs returns how long the link takes to carry so many bytes one way.
func (s setting) needs(bytes int64) time.Duration {
	if s.megabits == 0 {
		return 0
	}
	return time.Duration(bytes * 8000 / s.megabits)
}

// direction is one way of the link. All connections to all registries share it.
type direction struct {
	bytes atomic.Int64

	mu   sync.Mutex
	free time.Time // when all that was sent so far has been carried
}

const (
	packet = 32 << 10
	// catchUp is how far the link may run ahead after a late wake-up, which would
	// otherwise lower its rate.
	catchUp = 5 * time.Millisecond
)

// carry counts n bytes, and returns once the link has carried them.
func (d *direction) carry(s *setting, n int) {
	d.bytes.Add(int64(n))
	if s.megabits == 0 {
		return
	}
	d.mu.Lock()
	if earliest := time.Now().Add(-catchUp); d.free.Before(earliest) {
		d.free = earliest
	}
	d.free = d.free.Add(s.needs(int64(n)))
	wait := time.Until(d.free)
	d.mu.Unlock()
	time.Sleep(wait)
}

// link is what the proxies' connections go through.
type link struct {
	setting  atomic.Pointer[setting]
	down, up direction
}

type linkListener struct {
	net.Listener
	link *link
}

func (l linkListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return linkConn{conn, l.link, new(direction)}, err
}

type linkConn struct {
	net.Conn
	link *link
	own  *direction // this connection's downloads
}

func (c linkConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p[:min(len(p), packet)])
	if n > 0 {
		c.link.up.carry(c.link.setting.Load(), n)
	}
	return n, err
}

func (c linkConn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		n := min(len(p)-written, packet)
		s := c.link.setting.Load()
		c.link.down.carry(s, n)
		c.own.carry(&setting{megabits: s.connectionMegabits}, n)
		n, err = c.Conn.Write(p[written : written+n])
		written += n
	}
	return written, err
}
