package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
)

// createPublications makes rowrelay's own, or takes over those of a log whose slot is gone.
func (k *keeper) createPublications(ctx context.Context, cat *catalog) error {
	if k.memo.Publication != "" {
		return nil
	}
	var script []string
	for name, operations := range map[string]string{k.memo.allOperations(): "insert, update, delete, truncate", k.memo.insertsOnly(): "insert, truncate"} {
		verb := "CREATE PUBLICATION %s WITH (publish = '%s', %s)"
		if cat.publications[name] != nil {
			verb = "ALTER PUBLICATION %s SET (publish = '%s', %s)"
		}
		script = append(script, fmt.Sprintf(verb, pgdb.Quote(name), operations, cat.publicationOptions()),
			"COMMENT ON PUBLICATION "+pgdb.Quote(name)+" IS "+pgdb.Literal(k.memo.mark()))
	}
	if err := k.alter(ctx, "0", script); err != nil {
		return fmt.Errorf("create the publications: %w", err)
	}
	return nil
}

// step is the statements that put one table where it belongs, in one transaction.
type step struct {
	table      *class
	statements []string
	// exclusive steps make the application wait while they wait for their lock.
	exclusive bool
}

// publish brings rowrelay's publications in step with the catalog. It reports
// whether all that it may do is done: a table that is locked is left for later.
func (k *keeper) publish(ctx context.Context) (done bool, err error) {
	for range 3 {
		v, err := k.watcher.look(ctx)
		if err != nil {
			return false, err
		}
		if v.catalog == k.inStep {
			return true, nil
		}
		steps := k.plan(v.catalog)
		k.failures = map[uint32]error{}
		locked, taken := false, 0
		for batch := range slices.Chunk(steps, 100) {
			n, err := k.take(ctx, batch)
			if err != nil {
				return false, err
			}
			taken += n
		}
		for _, failure := range k.failures {
			locked = locked || pgdb.Code(failure) != pgdb.InsufficientPrivilege
		}
		if taken == 0 {
			k.warn(v.catalog)
			if !locked {
				k.inStep = v.catalog
			}
			return !locked, nil
		}
	}
	return false, nil
}

// plan lists the steps to take. Those that save the application's updates from failing come first.
func (k *keeper) plan(cat *catalog) []step {
	all, inserts := cat.publications[k.memo.allOperations()], cat.publications[k.memo.insertsOnly()]
	if k.memo.Publication != "" || all == nil || inserts == nil {
		return append(k.extendingSteps(cat), k.identitySteps(cat)...)
	}
	var urgent, others []step
	for _, c := range cat.classes {
		var home *publication
		if u := cat.unit[c.oid]; u != nil && u.identifiable() {
			home = all
		} else if u != nil {
			home = inserts
		}
		s := step{table: c}
		for _, p := range []*publication{all, inserts} {
			if _, listed := p.Tables[c.oid]; listed != (p == home) {
				verb := map[bool]string{true: "DROP", false: "ADD"}[listed]
				s.statements = append(s.statements, fmt.Sprintf("ALTER PUBLICATION %s %s TABLE ONLY %s", pgdb.Quote(p.Name), verb, pgdb.QuoteName(c.name)))
			}
		}
		if _, listed := all.Tables[c.oid]; listed && s.statements != nil {
			urgent = append(urgent, s)
		} else if s.statements != nil {
			others = append(others, s)
		}
	}
	return slices.Concat(urgent, others, k.identitySteps(cat))
}

// extendingSteps add to another's publication the tables whose updates it is safe to publish.
func (k *keeper) extendingSteps(cat *catalog) (steps []step) {
	for _, u := range cat.units {
		if k.options.ExtendsPublication && k.memo.Publication != "" && u.published.ID == "" && u.identifiable() {
			statement := fmt.Sprintf("ALTER PUBLICATION %s ADD TABLE ONLY %s", pgdb.Quote(k.memo.Publication), pgdb.QuoteName(u.name))
			steps = append(steps, step{table: u.class, statements: []string{statement}})
		}
	}
	return steps
}

func (k *keeper) identitySteps(cat *catalog) []step {
	var steps []step
	for _, u := range cat.units {
		// With FULL, a column list in any publication would make the application's updates fail.
		if !k.options.FullReplicaIdentity || u.identifiable() || slices.ContainsFunc(u.members, cat.hasColumnList) {
			continue
		}
		// A step each, so that no partition stays locked while the next is waited for.
		for _, statement := range u.fullIdentitySQL() {
			steps = append(steps, step{table: u.class, statements: []string{statement}, exclusive: true})
		}
	}
	return steps
}

func (u *unit) fullIdentitySQL() []string {
	var statements []string
	for _, member := range u.members {
		if member.replicaIdentity != 'f' && !member.unlogged {
			statements = append(statements, "ALTER TABLE ONLY "+pgdb.QuoteName(member.name)+" REPLICA IDENTITY FULL")
		}
	}
	return statements
}

// take tries the steps together, and then one by one. It notes those that the server refuses.
func (k *keeper) take(ctx context.Context, steps []step) (taken int, err error) {
	var script []string
	for _, s := range steps {
		script = append(script, s.statements...)
	}
	if len(steps) > 1 && !slices.ContainsFunc(steps, func(s step) bool { return s.exclusive }) && k.alter(ctx, "100ms", script) == nil {
		return len(steps), nil
	}
	for _, s := range steps {
		// A publication's lock holds up no reader or writer, and autovacuum gives way to it after a second.
		patience := "1200ms"
		if s.exclusive {
			patience = "50ms"
		}
		err := k.alter(ctx, patience, s.statements)
		if err != nil && (pgdb.Code(err) == "" || k.isDisconnected()) {
			return 0, fmt.Errorf("publish %s: %w", s.table.name, err)
		}
		if err != nil {
			k.failures[s.table.oid] = err
		} else {
			taken++
		}
	}
	return taken, nil
}

// alter runs statements as one transaction.
func (k *keeper) alter(ctx context.Context, lockTimeout string, statements []string) error {
	script := "SET LOCAL lock_timeout = '" + lockTimeout + "'; " + strings.Join(statements, "; ")
	return k.with(func(conn *pgx.Conn) error { return conn.PgConn().Exec(ctx, script).Close() })
}
