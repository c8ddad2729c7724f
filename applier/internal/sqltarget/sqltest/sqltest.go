// Package sqltest is for the tests of package sqltarget and its parts. It spells tables and records briefly,
// and wires the parts to a SQLite file.
package sqltest

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/parts"
	"rowrelay/applier/sqlite"
	"rowrelay/schema"
	"rowrelay/testenv"
)

// Target is one owner's parts, on a SQLite file.
type Target struct {
	*parts.Parts
	Feed   *Feed
	Source *Source

	t       *testing.T
	options applier.DatabaseOptions
	// db is the user's own way into the file.
	db  *sql.DB
	seq uint64
}

// Owner is the owner that [Open] writes as.
var Owner = applier.Owner{Log: "log1", Pipeline: "shop", Target: "copy", Fence: 1}

// Must ends the test if there is an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Fails ends the test unless there is an error whose text has all these words.
func Fails(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("want an error that mentions %q", words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("want %q in: %v", word, err)
		}
	}
}

// NeedsCopy ends the test unless an error asks for a copy of just these tables, for a reason that has some words.
func NeedsCopy(t *testing.T, err error, reason string, tables ...schema.TableID) {
	t.Helper()
	needs, is := errors.AsType[*applier.NeedsCopy](err)
	if !is || !slices.Equal(needs.Tables, tables) || !strings.Contains(needs.Reason, reason) {
		t.Fatalf("want a copy of %v since %q, got: %v", tables, reason, err)
	}
}

// Open returns [Owner]'s parts on a new file, which it has claimed. It sets the options' URL.
func Open(t *testing.T, options applier.DatabaseOptions) *Target {
	path := filepath.Join(t.TempDir(), "copy.db")
	options.URL = "sqlite:" + path
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)")
	Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return (&Target{t: t, options: options, db: db}).Start(Owner)
}

// Connect returns an owner's parts on a new connection to the same file. They have neither claimed nor loaded anything.
func (x *Target) Connect(owner applier.Owner) *Target {
	x.t.Helper()
	file, err := sqlite.NewDialect(x.options.URL)
	Must(x.t, err)
	conn, err := file.Open(x.t.Context())
	Must(x.t, err)
	x.t.Cleanup(conn.Close)
	next := &Target{Feed: &Feed{Warnings: map[string]string{}}, Source: &Source{}, t: x.t, options: x.options, db: x.db, seq: x.seq}
	next.Parts = parts.New(x.t.Context(), conn, parts.Config{
		Dialect: file, Options: x.options, Owner: owner, Feed: next.Feed, Source: next.Source,
	})
	return next
}

// Start is [Target.Connect] that claims the file and loads the entries, as a session does.
func (x *Target) Start(owner applier.Owner) *Target {
	x.t.Helper()
	next := x.Connect(owner)
	Must(x.t, next.Store.Claim())
	Must(x.t, next.Store.Load())
	next.Commit()
	return next
}

// Commit commits all that is held.
func (x *Target) Commit() {
	x.t.Helper()
	Must(x.t, x.Store.Commit())
}

// Table returns the owner's table for a definition, or nil.
func (x *Target) Table(definition *schema.Table) *bookkeeping.Table {
	return x.Store.Tables().Get(definition.ID)
}

// Next numbers a record as the next one that is taken.
func (x *Target) Next(record schema.Record) *schema.Record {
	x.seq++
	record.Seq = x.seq
	x.Tx.Advance(x.seq)
	return &record
}

// Apply takes records that change rows, and commits nothing.
func (x *Target) Apply(records ...schema.Record) {
	x.t.Helper()
	for _, record := range records {
		sink, err := x.Binder.Sink(x.Table(record.Table))
		Must(x.t, err)
		Must(x.t, x.Tx.ApplyRow(sink, x.Next(record)))
	}
}

// Load commits a whole copy with rows as [Row] takes them, but doesn't merge it.
func (x *Target) Load(definition *schema.Table, rows ...string) {
	x.t.Helper()
	Must(x.t, x.Copier.Begin(x.Next(BeginCopy(definition))))
	for _, row := range rows {
		x.Apply(Read(definition, row))
	}
	x.Copier.End(x.Table(definition))
	x.Commit()
}

// Copy is [Target.Load] that merges.
func (x *Target) Copy(definition *schema.Table, rows ...string) {
	x.t.Helper()
	x.Load(definition, rows...)
	Must(x.t, x.Merger.MergeEnded())
}

// Exec runs statements as the user. The parts must have no open transaction.
func (x *Target) Exec(statements ...string) {
	x.t.Helper()
	for _, statement := range statements {
		_, err := x.db.Exec(statement)
		Must(x.t, err)
	}
}

// Has checks the rows that a query gives the user, in order, with their values joined by "|".
func (x *Target) Has(query string, want ...string) {
	x.t.Helper()
	got, err := testenv.QueryRows(x.db, query)
	Must(x.t, err)
	if !slices.Equal(got, want) {
		x.t.Fatalf("%s\n got %q\nwant %q", query, got, want)
	}
}

// Feed has those methods of [applier.Feed] that the parts call.
type Feed struct {
	applier.Feed
	LeftOut  []schema.TableID
	Warnings map[string]string
	Notes    []applier.Note
}

// LeavesOut answers from LeftOut.
func (f *Feed) LeavesOut(table schema.TableID) bool { return slices.Contains(f.LeftOut, table) }

// Warn sets Warnings.
func (f *Feed) Warn(key, text string) { f.Warnings[key] = text }

// Note adds to Notes.
func (f *Feed) Note(note applier.Note) error {
	f.Notes = append(f.Notes, note)
	return nil
}

// Source is an [applier.Source] whose tables all have the same triggers.
type Source struct {
	Mirrored []*schema.Table
	List     schema.TriggerList
	// Err is what it fails with, if anything.
	Err error
}

// Tables returns Mirrored.
func (s *Source) Tables() []*schema.Table { return s.Mirrored }

// Triggers returns List and Err.
func (s *Source) Triggers(context.Context, schema.TriggerQuery) (schema.TriggerList, error) {
	return s.List, s.Err
}

// Close does nothing.
func (s *Source) Close() {}
