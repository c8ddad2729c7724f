package mysql

import (
	"sync"
	"sync/atomic"

	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/replicator/mysql/internal/position"
)

// progress is what the follower shows to other goroutines.
type progress struct {
	// history is the follower's, which a rollback replaces. Only some of its methods are for other goroutines.
	history atomic.Pointer[history.History]

	mu   sync.Mutex
	read binlog.Point
	// position is the last that the log was given, and lastCommit where a transaction last ended before it.
	position   []byte
	lastCommit binlog.Point
}

// setRead says how far the stream has been read.
func (p *progress) setRead(point binlog.Point) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.read = point
}

func (p *progress) lastRead() binlog.Point {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.read
}

// setLogged is called before the log is given a position.
func (p *progress) setLogged(encoded []byte, lastCommit binlog.Point) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.position = append(p.position[:0], encoded...)
	p.lastCommit = lastCommit
}

// logged is a [scan.Logged].
func (p *progress) logged() (binlog.GTIDSet, binlog.Point, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	at, err := position.Parse(p.position)
	return at.GTIDs, p.lastCommit, err
}
