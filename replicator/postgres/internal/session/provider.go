package session

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator/internal/readers"
	"rowrelay/replicator/postgres/internal/advice"
)

// Provider finds a connection for a short query from outside a capture. While a capture runs, that is its
// shared one, which spares the source another. Any goroutine may use a provider.
type Provider struct {
	config *pgx.ConnConfig

	// mu is held for reading while the capture's connection is in use.
	mu sync.RWMutex
	// shared is nil unless a capture is attached.
	shared *Shared
	pool   *readers.Pool
	// ctx is the capture's, since a query that another context cut short would close the connection.
	ctx context.Context
}

// NewProvider returns one that has no capture attached.
func NewProvider(config *pgx.ConnConfig) *Provider { return &Provider{config: config} }

// Attach offers a capture's connection. [Shared.Unlocked] must not be in use until Detach.
func (p *Provider) Attach(ctx context.Context, shared *Shared, pool *readers.Pool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ctx = ctx
	p.shared = shared
	p.pool = pool
}

// Detach returns when nobody uses the capture's connection through the provider any more.
func (p *Provider) Detach() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shared = nil
}

// IsScarce reports whether a capture runs that has no connection to spare.
func (p *Provider) IsScarce() bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.shared != nil && p.pool.Spare() == 0
}

// With uses the running capture's connection, or else a new one. Queries must take the context that use is given.
func (p *Provider) With(ctx context.Context, use func(context.Context, *pgx.Conn) error) error {
	p.mu.RLock()
	if p.shared != nil {
		defer p.mu.RUnlock()
		return p.shared.With(func(conn *pgx.Conn) error { return use(p.ctx, conn) })
	}
	p.mu.RUnlock()
	conn, err := pgdb.Connect(ctx, p.config)
	if err != nil {
		return err
	}
	defer pgdb.Close(conn)
	return use(ctx, conn)
}

// TryWith uses the running capture's connection if that takes no wait, and reports whether it has.
func (p *Provider) TryWith(use func(*pgx.Conn)) bool {
	if !p.mu.TryRLock() {
		return false
	}
	defer p.mu.RUnlock()
	if p.shared == nil || !p.shared.mu.TryLock() {
		return false
	}
	defer p.shared.mu.Unlock()
	use(p.shared.conn)
	return true
}

// Explain adds the cure to a refusal that is due to a setting which only an administrator can change. It returns other errors as they are.
func (p *Provider) Explain(ctx context.Context, err error) error {
	const (
		outOfMemory    = "53200"
		limitExceeded  = "53400"
		snapshotTooOld = "72000"
	)
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	if !refused || fault.Of(err) != nil {
		return err
	}
	switch {
	case refusal.Code == limitExceeded && strings.Contains(refusal.Message, "temp_file_limit"):
		return fault.Setup(err, fmt.Sprintf("run: ALTER ROLE %s IN DATABASE %s SET temp_file_limit = -1",
			pgdb.Quote(p.config.User), pgdb.Quote(p.config.Database)))
	case refusal.Code == outOfMemory && strings.Contains(refusal.Hint, "max_locks_per_transaction"):
		cure := p.hosting(ctx).SetAndRestart("max_locks_per_transaction", "1024")
		return fault.Setup(err, "a query locks each partition and each of its indexes, so "+cure)
	case refusal.Code == snapshotTooOld:
		return fault.Setup(err, p.hosting(ctx).SetAndRestart("old_snapshot_threshold", "-1"))
	}
	return err
}

// hosting only words a cure, so a failure gives the zero value.
func (p *Provider) hosting(ctx context.Context) advice.Hosting {
	var hosting advice.Hosting
	_ = p.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		hosting = advice.HostingOf(ctx, conn)
		return nil
	})
	return hosting
}
