package sqltarget

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"rowrelay/applier"
	"rowrelay/schema"
)

const (
	// flushSize bounds the records that are held in memory, and is the size at
	// which a transaction is worth committing though more is waiting.
	flushSize = 4 << 20
	// recordSize is what a record counts for, besides its rows.
	recordSize = 64
	// maxCreated bounds the tables that a transaction creates, since each takes many locks.
	maxCreated = 200
)

// session is one connection's work. One goroutine runs it, beside at most one
// flight of writes.
type session struct {
	*target
	ctx    context.Context
	conn   Conn
	traits *Traits
	// committing is the connection if its DDL commits, and otherwise nil.
	committing Fingerprinter
	owner      applier.Owner
	feed       applier.Feed

	tables map[schema.TableID]*table
	held   map[schema.Name]*table // by folded name
	// unsaved tables have entries that the next commit stores. Those in chores
	// may have work due after it.
	unsaved, chores map[schema.TableID]bool
	ledgers         ledgers

	// stored is the checkpoint as of the last commit, and now that of the next.
	stored, now checkpoint
	// resumed is the checkpoint that the session started from.
	resumed checkpoint
	// torn says that the open source transaction has written where readers expect
	// whole transactions, so that nothing may be committed before its end.
	torn bool
	// leftOut has the tables that were stale where the feed started, and is true for those that still are.
	leftOut map[schema.TableID]bool
	// undelivered says that a Commit has been taken since the feed was last told.
	undelivered bool
	epoch       uint64

	begun               bool
	queue               queue
	pending             []*sink
	truncated           []*Write
	unflushed, gathered int
	touched             map[schema.TableID]bool
	flight              chan error
	before, after       []schema.Value
	// described are tables that were looked up ahead of their first rows.
	described map[schema.Name]*Found
	loaders   loaders

	// counting guards substituted while loaders run.
	counting    sync.Mutex
	substituted map[substitution]int
	notes       notes

	// mergeDue says that a copy has ended in staging since the last chores.
	mergeDue bool
	// waiting is why copies can't be merged yet, and retry when to try again.
	waiting error
	retry   time.Time
	// staged is what the feed was last told, and nil before that.
	staged []schema.TableID

	// seq is the last record taken. Those past sentAfter may have writes that are yet to be
	// sent, and those past committedAfter may be uncommitted.
	seq, sentAfter, committedAfter uint64
	search                         search

	nextCheck time.Time

	// regimes are by the tables' names. Each is settled before its table is written.
	regimes map[schema.Name]*regime
	asked   sourceTriggers
	guards  guards
	// surveyed says that the triggers of the tables that are still to be copied have been looked at.
	surveyed bool

	// These tell the watcher whether a call is under way. The session is idle while it waits for the feed.
	calls        atomic.Uint64
	idle, flying atomic.Bool
	// loading has the loaders that are writing.
	loading atomic.Pointer[[]Conn]
}

func newSession(ctx context.Context, t *target, conn Conn, owner applier.Owner) *session {
	committing, _ := conn.(Fingerprinter)
	return &session{
		target: t, ctx: ctx, conn: conn, traits: conn.Traits(), committing: committing, owner: owner,
		touched: map[schema.TableID]bool{}, substituted: map[substitution]int{}, described: map[schema.Name]*Found{}, notes: notes{},
		regimes: map[schema.Name]*regime{},
		asked:   sourceTriggers{answers: map[schema.TableID]*answer{}, written: map[schema.TableID]bool{}},
	}
}

func (s *session) run() error {
	s.asked.source = s.feed.Source()
	defer s.asked.source.Close()
	if err := s.claim(); err != nil {
		return err
	}
	err := s.follow()
	for s.replays(err) {
		err = s.rewind()
		if err == nil {
			err = s.follow()
		}
	}
	if t := s.outgrown(err); t != nil {
		return s.askForPack(t.ID, err)
	}
	return err
}

// replays reports whether an error is met by applying the records since the checkpoint again.
func (s *session) replays(err error) bool {
	if errors.Is(err, errReplay) || s.trips(err) {
		return true
	}
	failed := s.refusal(err)
	return failed != nil && s.outgrown(err) == nil && s.narrow(failed)
}

// rewind forgets the records that aren't committed.
func (s *session) rewind() error {
	if err := s.rollback(); err != nil {
		return err
	}
	s.loaders.close()
	clear(s.touched)
	s.unflushed, s.gathered, s.mergeDue, s.waiting = 0, 0, false, nil
	s.seq, s.sentAfter, s.committedAfter = 0, 0, 0
	return nil
}

// follow applies the feed from the checkpoint, until something fails.
func (s *session) follow() error {
	if err := s.start(); err != nil {
		return err
	}
	for {
		batch, err := s.next()
		if err == nil {
			err = s.applyBatch(batch)
		}
		if err != nil {
			return err
		}
	}
}

func (s *session) start() error {
	if err := s.load(); err != nil {
		return err
	}
	if err := s.evictLoaders(); err != nil {
		return err
	}
	s.reportStaged()
	s.resumed, s.undelivered = s.stored, true
	var from *schema.Position
	if s.stored.Seq > 0 {
		from = new(s.stored.Position)
	}
	if err := s.feed.Start(from); err != nil {
		return err
	}
	s.findLeftOut()
	if err := s.resume(); err != nil {
		return err
	}
	if err := s.checkTables(); err != nil {
		return err
	}
	return s.finish()
}

func (s *session) applyBatch(batch applier.Batch) error {
	if s.epoch = batch.Epoch; s.epoch != s.now.aheadEpoch {
		s.now.hoisted = 0
	}
	if batch.Records[0].Seq <= s.now.Seq {
		s.forgetHistory()
	}
	if err := s.followSourceTriggers(batch.Records); err != nil {
		return err
	}
	if err := s.describeAhead(batch.Records); err != nil {
		return err
	}
	defer clear(s.described)
	for records := s.skipApplied(batch.Records); len(records) > 0; {
		end := slices.IndexFunc(records, func(r schema.Record) bool { return r.Op == schema.Commit }) + 1
		whole := end > 0
		if !whole {
			end = len(records)
		}
		// A large transaction starts afresh, so that it can be rolled back alone.
		if s.now.ahead == 0 && s.undelivered && (!whole || s.traits.MaxTables > 0 && len(s.touched) >= s.traits.MaxTables) {
			if err := s.finish(); err != nil {
				return err
			}
		}
		if err := s.applyPart(records[:end]); err != nil {
			return err
		}
		// A copy is merged before readers see any later transaction, and a refusal holds up no earlier one.
		if whole && (s.mergeDue || s.now.Seq == s.search.commitAt) {
			if err := s.finish(); err != nil {
				return err
			}
		}
		records = records[end:]
	}
	switch {
	case s.now.ahead == 0 && s.undelivered && (s.gathered >= flushSize || !s.feed.Ready()):
		return s.finish()
	case s.unflushed >= flushSize:
		return s.flush()
	}
	return nil
}

// forgetHistory is for a log that starts again before the checkpoint, as after a
// restore. Its numbers then mean other records than those that the target has noted.
func (s *session) forgetHistory() {
	s.now, s.resumed = checkpoint{}, checkpoint{}
	for _, t := range s.all() {
		e := t.entry
		e.Begun, e.BegunAfter = schema.Position{}, 0
		s.keep(e)
	}
}

// skipApplied leaves out what an earlier session committed of the first transaction.
func (s *session) skipApplied(records []schema.Record) []schema.Record {
	for len(records) > 0 && s.resumed.ahead > 0 {
		if seq := records[0].Seq; s.epoch == s.resumed.aheadEpoch && seq > s.resumed.Seq && seq <= s.resumed.ahead && records[0].Op != schema.Commit {
			s.pass(&records[0])
			records = records[1:]
		} else {
			s.resumed.ahead = 0
		}
	}
	return records
}

// applyPart applies records of one source transaction.
func (s *session) applyPart(records []schema.Record) error {
	if err := s.hoist(records); err != nil {
		return err
	}
	for i := range records {
		record := &records[i]
		if record.Op != schema.Truncate {
			if err := s.endTruncation(); err != nil {
				return err
			}
		}
		s.seq = record.Seq
		s.pass(record)
		if record.Op == schema.Commit {
			s.checkTraced()
			s.now = checkpoint{Position: schema.Position{Epoch: s.epoch, Seq: record.Seq}}
			s.torn, s.undelivered = false, true
			break
		}
		apply := s.apply
		if s.search.covers(record.Seq) {
			apply = s.applyAlone
		}
		if err := apply(record); err != nil {
			return err
		}
		size := recordSize + len(record.Before) + len(record.After)
		s.unflushed, s.gathered = s.unflushed+size, s.gathered+size
		s.now.ahead, s.now.aheadEpoch = record.Seq, s.epoch
		if record.Op == schema.CopyBegin && len(s.touched) >= maxCreated && !s.torn {
			if err := s.commit(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *session) apply(record *schema.Record) (err error) {
	if s.alreadyHas(record) {
		return nil
	}
	id := record.Table.ID
	t := s.tables[id]
	if t == nil || t.sink == nil || !t.sink.pending {
		s.touched[id] = true
	}
	if record.Op == schema.CopyBegin {
		return s.beginCopy(record)
	}
	if record.Op == schema.Cascade && t == nil {
		return s.cascadeUnseen(id)
	}
	if record.Op == schema.Cascade && s.isStale(id) {
		return s.cascadeStale(id)
	}
	if t == nil {
		return needsCopy("the target has no record of it", id)
	}
	s.torn = s.torn || t.Copy != running
	if record.Op == schema.Define {
		return s.define(t, record.Table)
	}
	if record.Op == schema.CopyEnd {
		return s.endCopy(t)
	}
	if record.Table.Version != t.Definition.Version && record.Op != schema.Truncate {
		if record, err = upgrade(record, t.Definition); err != nil {
			return err
		}
	}
	switch record.Op {
	case schema.Truncate:
		return s.truncate(t)
	case schema.Cascade:
		return s.cascade(t, record)
	}
	return s.applyRow(t, record)
}
