//go:build chaos

package chaos

import (
	"context"
	"database/sql"
	"fmt"
	"sync"

	"rowrelay/testenv"
	"rowrelay/testenv/nodes"
)

// promise is what a reader of a database target may expect at the moment.
type promise int

const (
	// anyRows holds in a first copy, with a refused row, and while the campaign itself writes to the target.
	anyRows promise = iota
	// pastTables holds while tables are copied again: each is as the source once had it.
	pastTables
	// pastStates holds otherwise: all tables are as the source had them at one time, which never goes back.
	pastStates
)

// dbTarget is a database target, which rowrelay reaches through a proxy and the campaign directly.
type dbTarget struct {
	*testenv.Database
	settings nodes.Target
	proxy    *testenv.Proxy
	// own says that the user made its constrained tables.
	own    bool
	backup *dump

	mu      sync.Mutex
	promise promise
	// tick is that of the last state read under pastStates.
	tick int
}

func (d *dbTarget) String() string {
	return fmt.Sprintf("%s target %s", d.Server.Engine, d.settings.Name)
}

func (d *dbTarget) likeness() likeness {
	if d.own {
		return sourceColumns
	}
	return sameColumns
}

// expectOnly lowers the promise until the pipeline is next in step. No read is under way when it returns.
func (d *dbTarget) expectOnly(p promise) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.promise = min(d.promise, p)
	d.tick = 0
}

func (d *dbTarget) expectAll() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.promise = pastStates
}

// inspect reads the target once, and holds it to its promise. It reports whether it could.
func (d *dbTarget) inspect(ctx context.Context, source *shop) (checked bool, breach error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.promise == anyRows {
		return false, nil
	}
	got, ok := tryReadCore(ctx, d.DB)
	if !ok {
		return false, nil
	}
	for _, name := range coreTables {
		if _, had := source.tickOf(got, name); !had {
			return true, fmt.Errorf("%s shows a table that the source never had:\n%s", d, got.coreText(name))
		}
	}
	if d.promise == pastTables {
		return true, nil
	}
	tick, had := source.tickOf(got, coreTables...)
	if !had {
		return true, fmt.Errorf("%s shows tables that the source never had together:\n%s", d, got.coreText(coreTables...))
	}
	if tick < d.tick {
		return true, fmt.Errorf("%s went back from write %d to write %d", d, d.tick, tick)
	}
	d.tick = tick
	return true, nil
}

// tryReadCore gives no reason, since a read may lose a deadlock to a schema change.
func tryReadCore(ctx context.Context, db *sql.DB) (contents, bool) {
	got, err := readCore(ctx, db)
	return got, err == nil
}
