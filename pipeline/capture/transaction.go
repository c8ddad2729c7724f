package capture

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"rowrelay/pipeline/backfill"
	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/state"
	"rowrelay/pipeline/transform"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// transaction implements a session's [replicator.Log] and [replicator.Prepared]. It appends the
// source's records, and gathers what they change in the state, which is stored with their commit.
type transaction struct {
	ctx       context.Context
	options   Options
	appender  *changelog.Appender
	source    replicator.Source
	scheduler *backfill.Scheduler
	copies    *backfill.Progress
	// onChanges is called after a transaction with row changes, with the time of its commit at the source.
	onChanges func(committed time.Time)

	lastTableID schema.TableID
	// committed is the last record of the last transaction.
	committed atomic.Uint64
	// lastChange is a record after which the log has no change of a row.
	lastChange uint64
	// position is the source's, as of the last commit that had one.
	position []byte

	// The rest is about the open transaction.
	defined map[schema.TableID]*schema.Table
	// effects are what its commit changes in the state, in order.
	effects []func(*state.Edit)
	// prepared takes its changes, if they are held.
	prepared *changelog.Prepared
	// unkeyed are the tables of which a change can't be followed by its primary key.
	unkeyed    []schema.TableID
	changes    int64
	sourceTime time.Time
}

func newTransaction(
	ctx context.Context, options Options, source replicator.Source, position []byte, copies *backfill.Progress, onChanges func(time.Time),
) *transaction {
	t := &transaction{
		ctx:         ctx,
		options:     options,
		appender:    options.Log.Appender(),
		source:      source,
		copies:      copies,
		onChanges:   onChanges,
		lastTableID: options.State.Source().LastTableID,
		lastChange:  options.State.End(),
		position:    slices.Clone(position),
		defined:     map[schema.TableID]*schema.Table{},
	}
	t.committed.Store(t.lastChange)
	return t
}

func (t *transaction) onCommit(effect func(*state.Edit)) { t.effects = append(t.effects, effect) }

func (t *transaction) NewTableID() schema.TableID {
	t.lastTableID++
	return t.lastTableID
}

func (t *transaction) Table(id schema.TableID) *schema.Table {
	if table := t.defined[id]; table != nil {
		return table
	}
	return t.options.State.Table(id)
}

func (t *transaction) Committed() uint64 { return t.committed.Load() }

func (t *transaction) Durable() []byte { return t.appender.Position() }

func (t *transaction) Define(table *schema.Table) error {
	previous := t.Table(table.ID)
	table.Version = 1
	if previous != nil {
		table.Version = previous.Version + 1
	}
	t.defined[table.ID] = table
	record := &schema.Record{Op: schema.Define, Table: table}
	seq, err := t.appender.Append(t.ctx, record)
	t.scheduler.Observe(record, seq)
	t.onCommit(func(e *state.Edit) { e.Define(previous, table, t.pointAt(seq)) })
	return err
}

func (t *transaction) Append(record *schema.Record) error {
	record = transform.Withhold(record)
	if t.prepared != nil {
		return t.prepared.Append(t.ctx, record)
	}
	seq, err := t.appender.Append(t.ctx, record)
	t.scheduler.Observe(record, seq)
	switch record.Op {
	case schema.CopyBegin:
		t.beginCopy(record.Table, seq)
	case schema.Read: // which concerns the scheduler alone
	case schema.CopyEnd:
		t.endCopy(record.Table, seq)
	default:
		t.noteChange(record, seq)
	}
	return err
}

func (t *transaction) beginCopy(table *schema.Table, seq uint64) {
	t.options.OnConnected()
	t.onCommit(func(e *state.Edit) { e.BeginCopy(table, t.pointAt(seq), t.lastChange) })
}

func (t *transaction) endCopy(table *schema.Table, seq uint64) {
	rows := t.copies.Rows(table.ID)
	t.onCommit(func(e *state.Edit) { e.EndCopy(table.ID, seq, rows) })
	if rows > 0 {
		t.options.Health.Logger().Info(fmt.Sprintf("read %d rows of %s", rows, table.Name))
	}
}

func (t *transaction) noteChange(record *schema.Record, seq uint64) {
	t.changes++
	t.sourceTime = record.Origin.Time
	t.lastChange = seq
	t.noteUnkeyed(record)
	if record.Op == schema.Truncate {
		table := record.Table
		t.onCommit(func(e *state.Edit) { e.FollowTruncate(table, seq) })
	}
}

// pointAt is for a record of the open transaction.
func (t *transaction) pointAt(seq uint64) state.Point {
	point := state.Point{Seq: seq, Time: time.Now().UTC().Truncate(time.Microsecond)}
	if len(t.position) > 0 {
		point.Place, _ = t.source.Locate(t.position) // which the source has just made
	}
	return point
}

func (t *transaction) Stale(id schema.TableID, reason string) {
	t.copyAgain(id, reason, (*state.Edit).MarkStale)
}

func (t *transaction) MarkIncomplete(id schema.TableID, reason string) {
	t.copyAgain(id, reason, (*state.Edit).MarkIncomplete)
}

func (t *transaction) copyAgain(id schema.TableID, reason string, mark func(*state.Edit, schema.TableID, string)) {
	t.scheduler.Invalidate(id)
	table := t.Table(id)
	if table == nil {
		return
	}
	after := t.appender.Last()
	t.onCommit(func(e *state.Edit) {
		t.options.OnUnlogged(e, table, after)
		t.logNewCopy(table, reason)
		mark(e, id, reason)
	})
}

func (t *transaction) logNewCopy(table *schema.Table, reason string) {
	t.options.Health.Logger().Info(fmt.Sprintf("%s needs a new copy: %s", table.Name, reason))
}

func (t *transaction) SetExclusions(record []byte) {
	kept := append([]byte{}, record...)
	t.onCommit(func(e *state.Edit) { e.Put(t.options.State.Keys().Exclusions(), kept) })
}

func (t *transaction) Commit(position []byte) error {
	if t.prepared != nil {
		if err := t.prepared.Close(t.ctx); err != nil {
			return err
		}
	}
	keys, restarts := t.scheduler.Commit()
	for _, restart := range restarts {
		t.logNewCopy(restart.Table, restart.Reason)
		t.onCommit(func(e *state.Edit) { e.RestartCopy(restart.Table.ID, restart.Reason) })
	}
	commit := changelog.Commit{Position: position, Changes: t.changes, Keys: keys}
	if len(t.effects) > 0 {
		commit.Edit = t.applyEffects
	}
	seq, err := t.appender.Commit(t.ctx, commit)
	t.committed.Store(seq)
	if err != nil {
		return err
	}
	if position != nil {
		t.position = append(t.position[:0], position...)
	}
	if t.changes > 0 {
		t.onChanges(t.sourceTime)
	}
	t.reset()
	return t.appender.AwaitSpace(t.ctx)
}

func (t *transaction) applyEffects(e *state.Edit) {
	for _, effect := range t.effects {
		effect(e)
	}
}

func (t *transaction) Rollback() error {
	t.appender.Rollback()
	t.scheduler.Rollback()
	t.reset()
	return nil
}

func (t *transaction) reset() {
	clear(t.defined)
	t.effects = nil
	t.prepared = nil
	t.unkeyed = nil
	t.changes = 0
}

func (t *transaction) Hold(id string) (err error) {
	t.prepared, err = t.options.Log.Prepare(t.ctx, id)
	return err
}

func (t *transaction) Release(id string) (known bool, err error) {
	known, err = t.options.Log.ReadPrepared(id, func(record *schema.Record) error {
		if t.Table(record.Table.ID).Version != record.Table.Version {
			t.Stale(record.Table.ID, "it was altered while a transaction on it was prepared")
			return nil
		}
		return t.Append(record)
	})
	if err != nil {
		return false, err
	}
	t.Discard(id)
	return known, nil
}

func (t *transaction) Discard(id string) {
	t.onCommit(func(e *state.Edit) { e.DropPrepared(t.options.State.Keys().Prepared(id)) })
}
