// Package state is one pipeline's replicated state: its source, its tables' definitions, its targets,
// how far each table has come in each target, and the dead letters.
//
// It is read through [State.View] and changed through [State.Update]. What it shows is always on the disks of a quorum.
// It changes together with the log's visible end, so a reader always sees a record beside the state that
// the record was committed with, or a later one.
//
// lifecycle.go has a table's states and their transitions, and keys.go the stored format.
package state

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"rowrelay/pipeline/internal/kv"
	"rowrelay/pipeline/internal/notify"
	"rowrelay/schema"
	"rowrelay/wal"
)

// ErrNotFound is in the chain of an error about an unknown pipeline, target or dead letter.
var ErrNotFound = errors.New("there is no")

// Writer replicates a write, and returns once a quorum has it.
type Writer interface {
	Write(ctx context.Context, write wal.Write) error
}

// State is the leader's copy in memory. It is safe for concurrent use.
type State struct {
	// ctx is the run's. A write is never bound by a shorter one, since one that is cut short ends the run.
	ctx    context.Context
	writer Writer
	store  *wal.Store
	keys   Keys
	fail   func(error)
	// epochs don't change once the pipeline runs.
	epochs epochs

	// editing is held from when an edit is planned until it is installed. Its holder may read without mu.
	editing sync.Mutex
	changed notify.Signal

	mu sync.RWMutex
	// end is the log's last committed record. It is written under mu, and may be read without.
	end         atomic.Uint64
	source      Source
	definitions map[version]definition
	// tables has the latest definitions, those of dropped tables too.
	tables map[schema.TableID]*schema.Table
	// children has the tables that cascades lead to from each, in any definition that was seen since Load.
	children     map[schema.TableID][]schema.TableID
	targets      map[string]Target
	targetTables map[tableKey]TargetTable
	deadLetters  map[DeadLetterKey]DeadLetter

	// These are derived from the maps after each edit.
	wanted           []schema.TableID
	isCopying        bool
	hasPendingResend bool
}

// Load reads a pipeline's state, after dropping the transaction that an earlier run may have left open in its log.
// It can be updated for as long as ctx lasts. After a write whose outcome is unknown it calls fail, and has to be loaded again.
func Load(ctx context.Context, writer Writer, store *wal.Store, keys Keys, fail func(error)) (*State, error) {
	// Writes are applied in order, so this one also waits for any that an earlier run left in flight.
	if err := writer.Write(ctx, wal.Write{DropTails: []string{keys.Log()}}); err != nil {
		return nil, err
	}
	source, sourceErr := kv.Get[Source](store, keys.source())
	definitions, definitionErr := kv.List[definition](store, keys.definitions())
	targets, targetErr := kv.List[storedTarget](store, keys.targets())
	tables, tableErr := kv.List[TargetTable](store, keys.targetTables())
	deadLetters, deadLetterErr := kv.List[DeadLetter](store, keys.deadLetters())
	history, epochErr := kv.Get[epochs](store, keys.epochs())
	if err := errors.Join(sourceErr, definitionErr, targetErr, tableErr, deadLetterErr, epochErr); err != nil {
		return nil, err
	}

	s := &State{
		ctx:          ctx,
		writer:       writer,
		store:        store,
		keys:         keys,
		fail:         fail,
		epochs:       history,
		definitions:  map[version]definition{},
		tables:       map[schema.TableID]*schema.Table{},
		children:     map[schema.TableID][]schema.TableID{},
		targets:      map[string]Target{},
		targetTables: map[tableKey]TargetTable{},
		deadLetters:  map[DeadLetterKey]DeadLetter{},
	}
	all := s.newEdit()
	all.source = source
	all.definitions = definitions
	for _, target := range targets {
		all.targets[target.ID] = target.decoded()
	}
	for _, table := range tables {
		all.targetTables[tableKey{table.Target, table.Table}] = table.migrated()
	}
	for _, deadLetter := range deadLetters {
		all.PutDeadLetter(deadLetter)
	}
	s.Advance(s.Bounds().Committed, all)
	return s, nil
}

// View lets look read several things as of one moment. Look must not wait, nor call View or Update.
func (s *State) View(look func(View)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	look(View{s})
}

// Update plans an edit, and returns once that is durable and shown. Updates take turns.
func (s *State) Update(plan func(*Edit)) error {
	return s.UpdateWith(plan, func(e *Edit) error {
		if e.isEmpty() {
			return nil
		}
		if err := s.writer.Write(s.ctx, e.Encode()); err != nil {
			s.fail(err)
			return err
		}
		s.Advance(0, e)
		return nil
	})
}

// UpdateWith is Update for an edit that is written together with records of the log.
// Write returns once it has stored [Edit.Encode], and has passed the edit to [State.Advance].
func (s *State) UpdateWith(plan func(*Edit), write func(*Edit) error) error {
	s.editing.Lock()
	defer s.editing.Unlock()
	e := s.newEdit()
	plan(e)
	return write(e)
}

// Advance makes the log's records visible up to seq, and shows the edit that was written with them, if any.
func (s *State) Advance(seq uint64, e *Edit) {
	defer s.changed.Raise()
	s.mu.Lock()
	defer s.mu.Unlock()
	if e != nil {
		e.install()
	}
	s.end.Store(max(s.end.Load(), seq))
}

// Context returns the context of the pipeline's run.
func (s *State) Context() context.Context { return s.ctx }

// Fail ends the pipeline's run, after an error that leaves the state in doubt.
func (s *State) Fail(err error) { s.fail(err) }

// Changed is raised whenever the state or the log's end has changed. Others raise it too, for conditions that go with those.
func (s *State) Changed() *notify.Signal { return &s.changed }

// Keys returns the pipeline's keys.
func (s *State) Keys() Keys { return s.keys }

// Store is for reading the keys of which the state keeps no copy.
func (s *State) Store() *wal.Store { return s.store }

// Bounds returns the bounds of the pipeline's log.
func (s *State) Bounds() wal.Bounds { return s.store.Bounds(s.keys.Log()) }

// End returns the log's last visible record: a quorum has its commit on disk.
func (s *State) End() uint64 { return s.end.Load() }

// Source is [View.Source].
func (s *State) Source() (source Source) {
	s.View(func(v View) { source = v.Source() })
	return source
}

// Target is [View.Target].
func (s *State) Target(id string) (target Target) {
	s.View(func(v View) { target = v.Target(id) })
	return target
}

// Table is [View.Table].
func (s *State) Table(id schema.TableID) (table *schema.Table) {
	s.View(func(v View) { table = v.Table(id) })
	return table
}

// LiveTables is [View.LiveTables].
func (s *State) LiveTables() (tables []*schema.Table) {
	s.View(func(v View) { tables = v.LiveTables() })
	return tables
}

// TargetTable is [View.TargetTable].
func (s *State) TargetTable(target string, id schema.TableID) (table TargetTable) {
	s.View(func(v View) { table = v.TargetTable(target, id) })
	return table
}

// Holds reports whether a condition, such as [View.IsCopying], holds now.
func (s *State) Holds(condition func(View) bool) (holds bool) {
	s.View(func(v View) { holds = condition(v) })
	return holds
}

// Await returns once a condition on the state holds.
func (s *State) Await(ctx context.Context, condition func(View) bool) error {
	return s.changed.Await(ctx, func() bool { return s.Holds(condition) })
}

// Definition returns one version of a table's definition. It implements [schema.Definitions].
func (s *State) Definition(id schema.TableID, number uint32) (*schema.Table, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	table := s.definitions[version{id, number}].Table
	if table == nil {
		return nil, fmt.Errorf("version %d of table %d is not in the data folder", number, id)
	}
	return table, nil
}
