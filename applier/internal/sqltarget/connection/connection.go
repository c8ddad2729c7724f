// Package connection is a session's use of its connection to the target. One call runs at a time, of which a write may
// run in the background. A watcher looks into a call that gets no answer, and the failure of a statement gets its cause and cure.
package connection

import (
	"context"
	"sync/atomic"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/schema"
)

// Conn is for one goroutine, beside its background job and [Conn.Watch].
type Conn struct {
	ctx    context.Context
	engine dialect.Conn
	traits *dialect.Traits
	// job gives the result of the background job. It is nil if there is none.
	job chan error
	// prefetched are tables that were described ahead of their first rows.
	prefetched map[schema.Name]*catalog.Table

	// These tell the watcher whether a call is under way. The session is idle while it waits for the feed.
	calls         atomic.Uint64
	idle, working atomic.Bool
}

// New takes an engine's connection, which its caller closes. The context bounds every call.
func New(ctx context.Context, engine dialect.Conn, traits *dialect.Traits) *Conn {
	return &Conn{ctx: ctx, engine: engine, traits: traits, prefetched: map[schema.Name]*catalog.Table{}}
}

// Context returns the one that bounds the calls.
func (c *Conn) Context() context.Context { return c.ctx }

// SetContext gives the later calls another.
func (c *Conn) SetContext(ctx context.Context) { c.ctx = ctx }

// Traits returns the constant facts of the connection.
func (c *Conn) Traits() *dialect.Traits { return c.traits }

// Engine returns the engine's connection, for what does no I/O. Anything else goes through [Conn.Do] or [Call].
func (c *Conn) Engine() dialect.Conn { return c.engine }

// DDLCommits reports whether each statement of DDL commits the open transaction.
// An engine says so by being a [dialect.DDLCommitter].
func (c *Conn) DDLCommits() bool {
	_, commits := c.engine.(dialect.DDLCommitter)
	return commits
}

// Launch runs a job on the connection in the background, after the one before it. The job may call only [Conn.Write].
func (c *Conn) Launch(job func() error) error {
	if err := c.Await(); err != nil {
		return err
	}
	result := make(chan error, 1)
	c.job = result
	c.working.Store(true)
	go func() {
		err := job()
		c.working.Store(false)
		result <- err
	}()
	return nil
}

// Await frees the connection, and returns the error of the background job.
func (c *Conn) Await() error {
	if c.job == nil {
		return nil
	}
	err := <-c.job
	c.job = nil
	return err
}

// Do runs a call once the connection is free. It neither sends the rows that are held nor begins a transaction.
func (c *Conn) Do(call func(context.Context, dialect.Conn) error) error {
	if err := c.Await(); err != nil {
		return err
	}
	defer c.calls.Add(1)
	return call(c.ctx, c.engine)
}

// Call is [Conn.Do] for a call with a result.
func Call[T any](c *Conn, call func(context.Context, dialect.Conn) (T, error)) (result T, err error) {
	err = c.Do(func(ctx context.Context, engine dialect.Conn) error {
		result, err = call(ctx, engine)
		return err
	})
	return result, err
}

// Read runs a query as [Conn.Do] would.
func (c *Conn) Read(sql string) ([][]string, error) {
	return Call(c, func(ctx context.Context, engine dialect.Conn) ([][]string, error) { return engine.Query(ctx, sql) })
}

// Write sends writes as they are. The connection must be free, or the caller be its background job.
func (c *Conn) Write(writes ...*rowbatch.Write) error {
	if len(writes) == 0 {
		return nil
	}
	defer c.calls.Add(1)
	return c.engine.Write(c.ctx, writes)
}

// Send is [Conn.Write] for statements.
func (c *Conn) Send(statements ...string) error {
	return c.Write(rowbatch.Statements(statements...)...)
}

// Describe returns nil for a table that doesn't exist. It needn't wait for the rows that are held, since DDL never is.
func (c *Conn) Describe(name schema.Name) (*catalog.Table, error) {
	if found := c.prefetched[name]; found != nil {
		return found, nil
	}
	found, err := c.DescribeAll(name)
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

// DescribeAll looks up several tables at once.
func (c *Conn) DescribeAll(names ...schema.Name) ([]*catalog.Table, error) {
	return Call(c, func(ctx context.Context, engine dialect.Conn) ([]*catalog.Table, error) {
		return engine.Describe(ctx, names...)
	})
}

// Prefetch looks up tables for [Conn.Describe], which gives the same answers until [Conn.ForgetPrefetched].
func (c *Conn) Prefetch(names []schema.Name) error {
	all, err := c.DescribeAll(names...)
	for i, found := range all {
		c.prefetched[names[i]] = found
	}
	return err
}

// ForgetPrefetched makes [Conn.Describe] ask the target again.
func (c *Conn) ForgetPrefetched() { clear(c.prefetched) }

// Namespaces returns those that have a table of a name, as far as the user may see.
func (c *Conn) Namespaces(local string) ([]string, error) {
	return Call(c, func(ctx context.Context, engine dialect.Conn) ([]string, error) { return engine.Namespaces(ctx, local) })
}
