// Package bookkeeping keeps an owner's entries, one for each table, in the target's bookkeeping tables. It commits them in one
// transaction with the rows and the checkpoint, so that an entry describes its table, or else a stored [Intent] tells how to find out.
// docs/targets.md has the stored format.
package bookkeeping

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/checkpoint"
	"rowrelay/applier/internal/sqltarget/connection"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/applier/internal/sqltarget/txn"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// Noter receives the counts that are shown with a table.
type Noter interface {
	Note(note applier.Note) error
}

// Store is one owner's bookkeeping, on one connection.
type Store struct {
	tx     *txn.Tx
	names  *naming.Names
	mapper *layout.Mapper
	// feed is nil if the store only looks.
	feed Noter

	row      checkpoint.Row
	progress checkpoint.Progress
	tables   Tables
	notes    notes
	remote   remote
}

// New returns a store without entries. The mapper is the one whose substitutes are noted at each commit.
func New(tx *txn.Tx, names *naming.Names, options applier.Names, mapper *layout.Mapper, feed Noter) *Store {
	s := &Store{tx: tx, names: names, mapper: mapper, feed: feed, row: checkpoint.NewRow(names), notes: notes{}}
	s.tables = Tables{traits: tx.Traits(), options: options}
	s.remote.writable = map[string]bool{}
	s.forget()
	return s
}

// Of returns the store and the transaction of another owner, on the same connection.
func (s *Store) Of(other OwnerInfo) (*Store, *txn.Tx) {
	names := s.NamesOf(other)
	tx := s.tx.For(names)
	return New(tx, names, s.tables.options, s.mapper, nil), tx
}

// NamesOf returns another owner's names.
func (s *Store) NamesOf(other OwnerInfo) *naming.Names {
	return s.names.Of(applier.Owner{Log: other.Log, Pipeline: other.Pipeline, Target: other.Target}, other.Home)
}

// Names returns the owner's.
func (s *Store) Names() *naming.Names { return s.names }

// Info says who the owner is.
func (s *Store) Info() OwnerInfo {
	owner := s.names.Owner
	return OwnerInfo{Pipeline: owner.Pipeline, Log: owner.Log, Target: owner.Target, Home: s.names.Home}
}

// Tables returns the owner's.
func (s *Store) Tables() *Tables { return &s.tables }

// Progress returns the state of the checkpoint.
func (s *Store) Progress() *checkpoint.Progress { return &s.progress }

func (s *Store) forget() {
	s.tables.reset()
	s.remote.readable = map[string]bool{}
	s.remote.pointers = map[schema.TableID]string{}
}

// Load reads the checkpoint and the entries. It fails with [checkpoint.ErrTakenOver] if there is no checkpoint.
func (s *Store) Load() error {
	stored, err := s.row.Read(s.tx.Query)
	if err != nil {
		return err
	}
	if stored == nil {
		return checkpoint.ErrTakenOver
	}
	s.progress.Load(*stored)
	rows, err := s.tx.Query("SELECT state FROM " + s.names.Entries() + " WHERE " + s.names.Mine())
	if err != nil {
		return s.tx.Explain(err, "read", naming.EntriesOf(s.names.Home), dialect.ToWrite)
	}
	s.forget()
	for _, row := range rows {
		var e Entry
		if json.Unmarshal([]byte(row[0]), &e) != nil || e.Definition == nil {
			return s.damaged()
		}
		s.Keep(e)
		s.remote.pointers[e.ID] = e.Name.Namespace
	}
	clear(s.tables.unsaved)
	return s.resolveIntent(stored.Intent)
}

// resolveIntent adopts the entries of an earlier session's DDL, if that has run.
func (s *Store) resolveIntent(stored string) error {
	if stored == "" {
		return nil
	}
	var intent Intent
	if json.Unmarshal([]byte(stored), &intent) != nil || !s.tx.DDLCommits() {
		return s.damaged()
	}
	fingerprint, err := s.fingerprint(intent.Witness)
	if err == nil && fingerprint != intent.Fingerprint {
		s.Keep(intent.Entries...)
	}
	s.progress.SetIntent("")
	return err
}

func (s *Store) fingerprint(table schema.Name) (string, error) {
	return connection.Call(s.tx.Conn, func(ctx context.Context, conn dialect.Conn) (string, error) {
		return conn.(dialect.DDLCommitter).Fingerprint(ctx, table)
	})
}

// ExecIntended runs DDL that commits, after it has committed the [Intent] to. Its caller then keeps the entries.
// The DDL must change, create or remove the witness.
func (s *Store) ExecIntended(witness schema.Name, statements []string, entries []Entry) error {
	if err := s.tx.Await(); err != nil {
		return err
	}
	fingerprint, err := s.fingerprint(witness)
	if err != nil {
		return connection.OfStatement(err)
	}
	s.progress.SetIntent(Encode(Intent{witness, fingerprint, entries}))
	if err := s.Commit(); err != nil {
		return err
	}
	err = s.tx.Exec(statements...)
	s.progress.SetIntent("")
	// Left in place, the intent would take a cure made by hand for its own DDL.
	if err != nil && s.tx.Classify(err) != dialect.Outage {
		if err := s.Commit(); err != nil {
			return err
		}
	}
	return err
}

// ExecRepeatable runs DDL that no entry describes, and that is harmless to repeat. Its refusal leaves the transaction as it was.
func (s *Store) ExecRepeatable(statements ...string) error {
	if s.tx.DDLCommits() {
		if err := s.Commit(); err != nil {
			return err
		}
	}
	return s.tx.TryExec(statements...)
}

// DeleteAll returns the statements that delete the owner's entries and its checkpoint.
func (s *Store) DeleteAll() []string {
	return []string{"DELETE FROM " + s.names.Entries() + " WHERE " + s.names.Mine(), s.row.Delete()}
}

func (s *Store) damaged() error {
	cure := "run: " + strings.Join(s.DeleteAll(), "; ") + ", then start with existing: replace"
	return fault.Setup(errors.New("the target's bookkeeping is damaged"), cure)
}

// Keep takes entries in place of those with their ids, to be stored by the next commit.
func (s *Store) Keep(entries ...Entry) {
	s.tx.Collect() // since their sinks are given up
	for _, e := range entries {
		s.tables.put(e)
	}
}

// saveEntries deletes before it inserts, since tables may have traded names.
func (s *Store) saveEntries() []string {
	n := s.names
	var deletes, inserts []string
	for _, id := range slices.Sorted(maps.Keys(s.tables.unsaved)) {
		deletes = append(deletes, fmt.Sprintf("DELETE FROM %s WHERE %s AND table_id = %d", n.Entries(), n.Mine(), id))
		if t := s.tables.Get(id); t != nil {
			inserts = append(inserts, s.Insert(n.Home, s.rowOf(t, n.Owner.Log, n.Owner.Target), Encode(t.Entry)))
		}
		deletePointers, insertPointer := s.movePointer(id)
		deletes = append(deletes, deletePointers...)
		inserts = append(inserts, insertPointer...)
	}
	clear(s.tables.unsaved)
	return append(deletes, inserts...)
}

// LaunchCommit commits all that is held with the entries and the checkpoint, in the background, and then calls done.
func (s *Store) LaunchCommit(done func()) error {
	return s.tx.LaunchCommit(func() txn.Ending {
		next := s.progress.Next()
		counted := s.notes
		ending := txn.Ending{
			Statements: s.saveEntries(),
			Checkpoint: s.row.Move(s.progress.Stored(), next, s.jsonLiteral(next.Intent)),
			HasNotes:   func() bool { return len(counted) > 0 || s.mapper.HasSubstitutes() },
			Report:     func() error { return s.report(counted, next.Last()) },
			Done:       done,
		}
		s.notes = notes{}
		// This may come before the commit, since no later write can pass it: the next use of the connection waits for it, and gets
		// its error. And if the two ever differed, the next move of the checkpoint would fail its compare-and-set.
		s.progress.Commit()
		return ending
	})
}

// Commit is [Store.LaunchCommit] that waits.
func (s *Store) Commit() error {
	if err := s.LaunchCommit(func() {}); err != nil {
		return err
	}
	return s.tx.Await()
}

// Rollback drops all since the last commit. It leaves the entries in memory as they are.
func (s *Store) Rollback() error {
	if err := s.tx.Await(); err != nil {
		return err
	}
	s.progress.Rollback()
	s.mapper.TakeSubstitutes()
	clear(s.notes)
	return s.tx.Rollback()
}

// Abandon goes back to the last commit, entries and all.
func (s *Store) Abandon() error {
	if err := s.Rollback(); err != nil {
		return err
	}
	return s.Load()
}
