package sqltarget

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"rowrelay/internal/fault"
	"rowrelay/schema"
)

const (
	// format is the version of the bookkeeping tables and of the JSON in them.
	format = 1
	// prefix starts the name of all that rowrelay keeps for itself.
	prefix = "_rowrelay_"
)

var errFenced = errors.New("another node has taken over this target")

// checkpoint is what moves by compare-and-set.
type checkpoint struct {
	// Position is the end of the last whole source transaction.
	schema.Position
	// ahead is the last record taken of the transaction after it, or 0. That is
	// committed only if all up to it went to tables that are being copied.
	ahead      uint64
	aheadEpoch uint32
	// intent is DDL that may or may not have run, in JSON.
	intent string
}

type copyState string

const (
	settled copyState = ""
	running copyState = "running"
	ended   copyState = "ended" // in staging, to be merged
)

// entry is what the target stores about a table.
type entry struct {
	ID schema.TableID `json:"id"`
	// Definition is the last one applied.
	Definition *schema.Table `json:"definition"`
	// Shape is the one that the visible table has, while only staging has Definition.
	Shape *schema.Table `json:"shape,omitempty"`
	// Name is the table's name here, and Wanted what the options called it then.
	Name   schema.Name `json:"name"`
	Wanted schema.Name `json:"wanted"`
	// Parked says that the table has made way for another.
	Parked bool `json:"parked,omitempty"`
	// Made says that rowrelay made the table. Shared says that it has rows of others.
	Made    bool `json:"made,omitempty"`
	Shared  bool `json:"shared,omitempty"`
	Dropped bool `json:"dropped,omitempty"`

	Copy   copyState `json:"copy,omitempty"`
	Staged bool      `json:"staged,omitempty"`
	// Filled says that some copy has reached the visible table whole.
	Filled bool `json:"filled,omitempty"`
	// Begun is the last CopyBegin, and BegunAfter the Commit before it.
	Begun      schema.Position `json:"begun"`
	BegunAfter uint64          `json:"begun_after"`

	// Indexes are those that rowrelay has made, or has given up on.
	Indexes []schema.Index `json:"indexes,omitempty"`
	// Owed are statements that must run before any row is written.
	Owed []string `json:"owed,omitempty"`
	// Gone deletes the entry.
	Gone bool `json:"gone,omitempty"`
}

func (e *entry) shape() *schema.Table { return cmp.Or(e.Shape, e.Definition) }

type table struct {
	entry
	sink *sink
}

func (s *session) checkpoints() string { return s.traits.Quote(s.ledgerName("checkpoints")) }

func (s *session) entries() string { return s.traits.Quote(s.ledgerName("tables")) }

func (s *session) ledgerName(local string) schema.Name {
	return schema.Name{Namespace: s.traits.Namespace, Local: prefix + local}
}

// spareName names a table that serves one of the owner's for a while.
func (s *session) spareName(role string, id schema.TableID) schema.Name {
	return s.ledgerName(fmt.Sprintf("%s_%s_%d", role, s.digest(), id))
}

// digest is a short text that stands for the owner, and for any further facts.
func (s *session) digest(facts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", s.owner.Log, s.owner.Target, facts))
	return fmt.Sprintf("%x", sum[:6])
}

func (s *session) ownedBy(log, target string) string {
	return "log = " + s.conn.Literal(log) + " AND target = " + s.conn.Literal(target)
}

func (s *session) mine() string { return s.ownedBy(s.owner.Log, s.owner.Target) }

func (s *session) createLedger() error {
	short, long := s.traits.ShortText+" NOT NULL", s.traits.LongText+" NOT NULL"
	for _, ledger := range [][2]string{
		{"tables", "table_id bigint NOT NULL, namespace " + long + ", name " + long + ", shared int NOT NULL, state " + long +
			", PRIMARY KEY (log, target, table_id)"},
		{"checkpoints", "format int NOT NULL, pipeline " + long + ", fence bigint NOT NULL, epoch bigint NOT NULL, seq bigint NOT NULL, " +
			"ahead_epoch bigint NOT NULL, ahead_seq bigint NOT NULL, intent " + long + ", PRIMARY KEY (log, target)"},
	} {
		name := s.ledgerName(ledger[0])
		found, err := s.describe(name)
		if err == nil && found == nil {
			if err = s.ensureNamespace(name); err == nil {
				err = s.exec("CREATE TABLE IF NOT EXISTS " + s.traits.Quote(name) + " (log " + short + ", target " + short + ", " + ledger[1] + ")" + s.traits.TableOptions)
			}
		}
		if failed, ok := errors.AsType[*statementError](err); ok && s.conn.Classify(err) == Duplicate {
			return fmt.Errorf("another pipeline is creating %s: %s", name, failed.Error())
		}
		if err != nil {
			return s.explainDDL(err, "create", name, ToCreate)
		}
	}
	return s.endPlain()
}

// endPlain commits a transaction that doesn't move the checkpoint.
func (s *session) endPlain() error {
	err := s.exec("COMMIT")
	s.begun = false
	return err
}

// claim makes this session the only one that writes for the owner. It looks at
// the fence before it takes the lock, so that an old leader can't oust a new one.
func (s *session) claim() error {
	if err := s.createLedger(); err != nil {
		return err
	}
	if _, err := s.checkFence(); err != nil {
		return err
	}
	if err := s.endPlain(); err != nil {
		return err
	}
	if err := s.lock(); err != nil {
		return err
	}
	exists, err := s.checkFence()
	if err != nil {
		return err
	}
	pipeline := s.conn.Literal(s.owner.Pipeline)
	sql := fmt.Sprintf("UPDATE %s SET fence = %d, pipeline = %s WHERE %s", s.checkpoints(), s.owner.Fence, pipeline, s.mine())
	if !exists {
		sql = fmt.Sprintf("INSERT INTO %s (log, target, format, pipeline, fence, epoch, seq, ahead_epoch, ahead_seq, intent) VALUES (%s, %s, %d, %s, %d, 0, 0, 0, 0, '')",
			s.checkpoints(), s.conn.Literal(s.owner.Log), s.conn.Literal(s.owner.Target), format, pipeline, s.owner.Fence)
	}
	if err := s.exec(sql); err != nil {
		return s.explainDDL(err, "write", s.ledgerName("checkpoints"), ToWrite)
	}
	return s.endPlain()
}

func (s *session) lock() error {
	if !fenced {
		return nil
	}
	return s.conn.Lock(s.ctx, prefix+s.digest(s.traits.Namespace))
}

func (s *session) checkFence() (exists bool, err error) {
	rows, err := s.query("SELECT format, fence FROM " + s.checkpoints() + " WHERE " + s.mine())
	if err != nil || len(rows) == 0 {
		return false, s.explainDDL(err, "read", s.ledgerName("checkpoints"), ToWrite)
	}
	if stored := number(rows[0][0]); stored != format {
		return true, fault.Setup(fmt.Errorf("the target's bookkeeping has format %d, and this release reads format %d", stored, format),
			"run the release of rowrelay that wrote it, or a later one")
	}
	if fenced && number(rows[0][1]) > s.owner.Fence {
		return true, errFenced
	}
	return true, nil
}

// number reads a value of an integer column that is NOT NULL.
func number(text string) uint64 {
	n, _ := strconv.ParseUint(text, 10, 64)
	return n
}

func (s *session) moveCheckpoint() *Write {
	sql := fmt.Sprintf("UPDATE %s SET epoch = %d, seq = %d, ahead_epoch = %d, ahead_seq = %d, intent = %s WHERE %s",
		s.checkpoints(), s.now.Epoch, s.now.Seq, s.now.aheadEpoch, s.now.ahead, s.conn.Literal(s.now.intent), s.mine())
	if fenced {
		sql += fmt.Sprintf(" AND fence = %d AND epoch = %d AND seq = %d AND ahead_seq = %d", s.owner.Fence, s.stored.Epoch, s.stored.Seq, s.stored.ahead)
	}
	return &Write{SQL: sql, Must: true}
}

// load reads the checkpoint and the entries.
func (s *session) load() error {
	rows, err := s.query("SELECT epoch, seq, ahead_epoch, ahead_seq, intent FROM " + s.checkpoints() + " WHERE " + s.mine())
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		return errFenced
	}
	row := rows[0]
	s.stored = checkpoint{schema.Position{Epoch: uint32(number(row[0])), Seq: number(row[1])}, number(row[3]), uint32(number(row[2])), row[4]}
	s.now = s.stored
	if rows, err = s.query("SELECT state FROM " + s.entries() + " WHERE " + s.mine()); err != nil {
		return s.explainDDL(err, "read", s.ledgerName("tables"), ToWrite)
	}
	s.tables, s.held = map[schema.TableID]*table{}, map[schema.Name]*table{}
	s.unsaved, s.chores = map[schema.TableID]bool{}, map[schema.TableID]bool{}
	for _, row := range rows {
		var e entry
		if err := json.Unmarshal([]byte(row[0]), &e); err != nil || e.Definition == nil {
			return s.damaged()
		}
		s.keep(e)
	}
	clear(s.unsaved)
	return s.resolveIntent()
}

func (s *session) damaged() error {
	return fault.Setup(errors.New("the target's bookkeeping is damaged"),
		"run: "+s.releaseSQL(s.owner.Log, s.owner.Target)+", then start with existing: replace")
}

// keep takes entries in place of those with their ids, to be stored by the next commit.
func (s *session) keep(entries ...entry) {
	s.collect()
	for _, e := range entries {
		t := cmp.Or(s.tables[e.ID], &table{})
		if s.holder(t.Name) == t {
			delete(s.held, s.foldName(t.Name))
		}
		t.entry, t.sink = e, nil
		s.unsaved[e.ID], s.chores[e.ID] = true, true
		if e.Gone {
			delete(s.tables, e.ID)
		} else {
			s.tables[e.ID], s.held[s.foldName(e.Name)] = t, t
		}
	}
}

// all returns the tables in the order of their ids.
func (s *session) all() []*table {
	return slices.SortedFunc(maps.Values(s.tables), func(a, b *table) int { return cmp.Compare(a.ID, b.ID) })
}

func (s *session) saveEntries() (statements []string) {
	for _, id := range slices.Sorted(maps.Keys(s.unsaved)) {
		statements = append(statements, fmt.Sprintf("DELETE FROM %s WHERE %s AND table_id = %d", s.entries(), s.mine(), id))
		if t := s.tables[id]; t != nil {
			shared, name, text := 0, s.foldName(t.Name), s.conn.Literal
			if t.Shared {
				shared = 1
			}
			statements = append(statements, fmt.Sprintf("INSERT INTO %s (log, target, table_id, namespace, name, shared, state) VALUES (%s, %s, %d, %s, %s, %d, %s)",
				s.entries(), text(s.owner.Log), text(s.owner.Target), id, text(name.Namespace), text(name.Local), shared, text(encode(t.entry))))
		}
	}
	clear(s.unsaved)
	return statements
}

func encode[T entry | intent](value T) string {
	data, _ := json.Marshal(value) // neither type has anything that JSON refuses
	return string(data)
}

// checkUnclaimed refuses a table that another owner has, unless both share it.
func (s *session) checkUnclaimed(name schema.Name) error {
	folded := s.foldName(name)
	rows, err := s.query(fmt.Sprintf("SELECT t.log, t.target, c.pipeline, t.shared FROM (SELECT log, target, shared FROM %s WHERE namespace = %s AND name = %s AND NOT (%s)) AS t "+
		"JOIN %s AS c ON c.log = t.log AND c.target = t.target",
		s.entries(), s.conn.Literal(folded.Namespace), s.conn.Literal(folded.Local), s.mine(), s.checkpoints()))
	for _, row := range rows {
		if row[3] == "0" || !s.shares() {
			return fault.Setup(fmt.Errorf("table %s belongs to target %s of pipeline %s", name, row[1], row[2]),
				"give this pipeline another namespace or table name, or remove that one; if its data folder is gone, run: "+s.releaseSQL(row[0], row[1]))
		}
	}
	return err
}

func (s *session) releaseSQL(log, target string) string {
	return "DELETE FROM " + s.entries() + " WHERE " + s.ownedBy(log, target) + "; DELETE FROM " + s.checkpoints() + " WHERE " + s.ownedBy(log, target)
}

// release gives up the owner's tables, whatever the fence.
func (s *session) release() error {
	if found, err := s.describe(s.ledgerName("checkpoints")); found == nil {
		return err
	}
	if err := s.lock(); err != nil {
		return err
	}
	if err := s.load(); err != nil {
		if errors.Is(err, errFenced) {
			return nil // there is no checkpoint
		}
		return err
	}
	for _, t := range s.all() {
		if t.Staged {
			t.Owed = append(t.Owed, s.dropSpare("staging", t.ID))
		}
		if err := s.exec(t.Owed...); err != nil {
			return s.explainDDL(err, "tidy up after", t.Name, ToAlter)
		}
	}
	if err := s.exec("DELETE FROM "+s.entries()+" WHERE "+s.mine(), "DELETE FROM "+s.checkpoints()+" WHERE "+s.mine()); err != nil {
		return err
	}
	return s.endPlain()
}

func (s *session) dropSpare(role string, id schema.TableID) string {
	return "DROP TABLE IF EXISTS " + s.traits.Quote(s.spareName(role, id))
}
