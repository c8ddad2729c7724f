package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"

	"rowrelay/cluster"
	"rowrelay/schema"
	"rowrelay/wal"
)

// ledger is the leader's view of one pipeline's replicated state. It never
// runs ahead of what a quorum has on disk, and it changes together with the
// visible end of the log, so a feed always filters records by the state that
// they were committed with, or a later one.
type ledger struct {
	term  *cluster.Term
	store *wal.Store
	keys  keys
	// epochs don't change once the ledger is loaded.
	epochs epochs
	// fail ends the pipeline after a write whose outcome is unknown. The next one loads a new ledger.
	fail context.CancelCauseFunc

	// editing is held from when an edit is planned until it is installed. Its
	// holder may read all but visible without mu.
	editing sync.Mutex

	mu          sync.RWMutex
	visible     uint64
	tail        tail
	source      sourceRecord
	definitions map[version]definition
	tables      map[schema.TableID]*schema.Table // the latest definitions, dropped ones too
	// children are the tables that cascades have led to from each, in any definition that this ledger has seen.
	children map[schema.TableID][]schema.TableID
	targets  map[string]targetRecord
	replicas map[replicaKey]replica
	letters  map[letterKey]letter
	wanted   []schema.TableID
	// copying says that some table is wanted, or under way.
	copying bool
	// owing says that some table waits to be sent to an event target again.
	owing bool

	recent  recent
	changed signal
}

// tail is the start of a large transaction that has no commit yet. Databases may
// begin to write it, in a transaction that they give up if the tail is dropped.
type tail struct {
	// end is its last record that is on disk, with nothing but row changes before it.
	end uint64
	// drops counts the tails that were dropped.
	drops uint64
}

func loadLedger(ctx context.Context, term *cluster.Term, store *wal.Store, k keys, fail context.CancelCauseFunc) (*ledger, error) {
	// Writes are applied in order, so this one also waits out any that an earlier run left in flight.
	if err := term.Write(ctx, wal.Write{DropTails: []string{k.log()}}); err != nil {
		return nil, err
	}
	l := &ledger{
		term: term, store: store, keys: k, fail: fail,
		definitions: map[version]definition{}, tables: map[schema.TableID]*schema.Table{}, children: map[schema.TableID][]schema.TableID{},
		targets: map[string]targetRecord{}, replicas: map[replicaKey]replica{}, letters: map[letterKey]letter{},
	}
	source, sourceErr := get[sourceRecord](store, k.source())
	definitions, definitionErr := list[definition](store, k.definitions())
	targets, targetErr := list[targetRecord](store, k.targets())
	replicas, replicaErr := list[replica](store, k.copies())
	letters, letterErr := list[letter](store, k.letters())
	history, epochErr := get[epochs](store, k.epochs())
	if err := errors.Join(sourceErr, definitionErr, targetErr, replicaErr, letterErr, epochErr); err != nil {
		return nil, err
	}
	all := l.newEdit()
	all.definitions = definitions
	all.source, l.epochs = source, history
	for _, target := range targets {
		all.targets[target.ID] = target
	}
	for _, r := range replicas {
		all.replicas[replicaKey{r.Target, r.Table}] = r.migrated()
	}
	for _, one := range letters {
		all.letters[one.key()] = one
	}
	l.advance(store.Bounds(k.log()).Committed, all)
	return l, nil
}

// update plans an edit, and returns once it is durable and installed.
func (l *ledger) update(ctx context.Context, plan func(*edit)) error {
	l.editing.Lock()
	defer l.editing.Unlock()
	e := l.newEdit()
	if plan(e); e.isEmpty() {
		return nil
	}
	if err := l.term.Write(ctx, e.encode()); err != nil {
		l.fail(err)
		return err
	}
	l.advance(0, e)
	return nil
}

// advance makes records visible up to seq, and installs the edit that was written with them, if any.
func (l *ledger) advance(seq uint64, e *edit) {
	defer l.changed.raise()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.visible = max(l.visible, seq)
	if e != nil {
		e.install()
	}
}

// extendTail has no effect for a tail that has been dropped since.
func (l *ledger) extendTail(to tail) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if to.drops == l.tail.drops {
		l.tail = to
	}
}

// dropTail is called before any record takes the place of the tail's.
func (l *ledger) dropTail() (drops uint64) {
	defer l.changed.raise()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tail = tail{drops: l.tail.drops + 1}
	return l.tail.drops
}

func (l *ledger) read(look func()) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	look()
}

func (l *ledger) visibleEnd() (seq uint64) {
	l.read(func() { seq = l.visible })
	return seq
}

func (l *ledger) target(id string) (record targetRecord) {
	l.read(func() { record = l.targets[id] })
	return record
}

func (l *ledger) replica(target string, table schema.TableID) (r replica) {
	l.read(func() { r = l.replicas[replicaKey{target, table}] })
	return r
}

func (l *ledger) sourceState() (record sourceRecord) {
	l.read(func() { record = l.source })
	return record
}

// liveTables returns the definitions in force, by id. The caller holds mu or editing.
func (l *ledger) liveTables() []*schema.Table {
	tables := slices.DeleteFunc(slices.Collect(maps.Values(l.tables)), func(t *schema.Table) bool { return t.Dropped })
	slices.SortFunc(tables, func(a, b *schema.Table) int { return cmp.Compare(a.ID, b.ID) })
	return tables
}

func (l *ledger) definition(id schema.TableID, number uint32) (table *schema.Table, err error) {
	l.read(func() { table = l.definitions[version{id, number}].Table })
	if table == nil {
		return nil, fmt.Errorf("version %d of table %d is not in the data folder", number, id)
	}
	return table, nil
}

// pack compresses a batch, once: Raft, the network and the log carry these bytes.
func pack(batch []byte) []byte { return s2.Encode(nil, batch) }

// records appends those of the entry that holds record after+1, from that one
// on, and returns the entry with its data unpacked.
func (l *ledger) records(dst []schema.Record, log string, after uint64) ([]schema.Record, wal.Entry, error) {
	entry, err := l.store.ReadOpen(log, after)
	start := len(dst)
	if err == nil {
		dst, err = l.unpack(dst, &entry)
	}
	if err != nil {
		return nil, entry, fmt.Errorf("read the log after record %d: %w", after, err)
	}
	return slices.Delete(dst, start, start+int(after+1-entry.First)), entry, nil
}

func (l *ledger) unpack(dst []schema.Record, entry *wal.Entry) (_ []schema.Record, err error) {
	if entry.Data, err = s2.Decode(nil, entry.Data); err != nil {
		return nil, err
	}
	return schema.Decode(slices.Grow(dst, int(entry.Last-entry.First+1)), entry.Data, entry.First, l.definition)
}
