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
	"rowrelay/internal/lineage"
	"rowrelay/schema"
)

const (
	// format is the version of the bookkeeping tables and of the JSON in them.
	format = 1
	// prefix starts the name of all that rowrelay keeps for itself.
	prefix = "_rowrelay_"
	// Mark is in the comment of each table that rowrelay makes. It tells that table from a later one of its name.
	Mark = lineage.Mark
)

// checkpoint is what moves by compare-and-set.
type checkpoint struct {
	// Position is the end of the last whole source transaction.
	schema.Position
	// ahead is the last record taken of the transaction after it, or 0. That is
	// committed only if all up to it went to tables that are being copied.
	ahead      uint64
	aheadEpoch uint64
	// hoisted is the last record of that transaction whose DDL was made ahead of it, or 0.
	// The entries can't always tell, since a later record may have deleted one.
	hoisted uint64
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
	// Incarnation is the table that holds the rows. It comes first, so that it can be read without the definition.
	// It is zero if an earlier release wrote the entry, and during the session's own DDL: the table found next is then taken.
	Incarnation incarnation `json:"incarnation,omitzero"`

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
	// Marked says that rowrelay gave the table the [Mark], which earlier releases didn't.
	Marked bool `json:"marked,omitempty"`
	// ByValue says that no column of the user's has a value's text in place of the value, as earlier releases wrote some.
	ByValue bool `json:"by_value,omitempty"`

	Copy   copyState `json:"copy,omitempty"`
	Staged bool      `json:"staged,omitempty"`
	// Filled says that some copy has reached the visible table whole.
	Filled bool `json:"filled,omitempty"`
	// Begun is the last CopyBegin, and BegunAfter the Commit before it.
	Begun      schema.Position `json:"begun"`
	BegunAfter uint64          `json:"begun_after"`

	// Checked has the user's demands on the table, as they were when the staged copy began. Its values have met them.
	Checked map[schema.ColumnID]demand `json:"checked,omitempty"`

	// Pairings are those of a merge that changes the key, which DDL that commits may spread over sessions.
	Pairings [][]schema.ColumnID `json:"pairings,omitempty"`

	// Only says that tables which inherit from it are mirrored too, so that their rows don't count as its own.
	Only bool `json:"only,omitempty"`
	// Triggers is the verdict under which the table was last written.
	Triggers verdict `json:"triggers,omitzero"`

	// TooWide says that the server has refused the table's width, so that its next copy gets a pack.
	TooWide bool `json:"too_wide,omitempty"`

	// Indexes are those that rowrelay has made, or has given up on.
	Indexes []schema.Index `json:"indexes,omitempty"`
	// FormerTypes are the user-defined types that only earlier definitions needed.
	FormerTypes []schema.Name `json:"former_types,omitempty"`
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

func (s *session) entryColumns() string {
	short, long := s.traits.ShortText+" NOT NULL", s.traits.LongText+" NOT NULL"
	return "table_id bigint NOT NULL, namespace " + long + ", name " + long + ", place " + short + ", sole int, state " + long +
		", PRIMARY KEY (log, target, table_id), UNIQUE (place, sole)"
}

func (s *session) createLedgerSQL(name schema.Name, columns string) string {
	short := s.traits.ShortText + " NOT NULL"
	columns = "log " + short + ", target " + short + ", " + columns
	return "CREATE TABLE IF NOT EXISTS " + s.traits.Quote(name) + " (" + columns + ")" + s.traits.TableOptions
}

func (s *session) createLedger() error {
	const checkpointKey = "PRIMARY KEY (log, target)"
	long := s.traits.LongText + " NOT NULL"
	for _, ledger := range [][3]string{
		{"tables", s.entryColumns(), "PRIMARY KEY (log, target, table_id), ADD UNIQUE (place, sole)"},
		{"checkpoints", "format int NOT NULL, pipeline " + long + ", fence bigint NOT NULL, epoch bigint NOT NULL, seq bigint NOT NULL, " +
			"ahead_epoch bigint NOT NULL, ahead_seq bigint NOT NULL, hoisted_seq bigint NOT NULL, intent " + long + ", " + checkpointKey, checkpointKey},
	} {
		name := s.ledgerName(ledger[0])
		found, err := s.describe(name)
		if err == nil && found == nil {
			err = s.createShared(name, ledger[1])
		}
		if err != nil {
			return err
		}
		// pg_dump drops the keys first, and adds them once every table has its rows.
		if found != nil && len(found.Unique) == 0 {
			return fmt.Errorf("table %s has no key, so a restore of the target seems to be under way; if none is, run: ALTER TABLE %s ADD %s",
				name, s.traits.Quote(name), ledger[2])
		}
	}
	return nil
}

// createShared creates a table that others may be creating too. No lock is held yet by
// which a frozen session could be found, so each statement commits by itself.
func (s *session) createShared(name schema.Name, columns string) error {
	err := s.conn.EnsureNamespace(s.ctx, name.Namespace)
	action, right := "create the namespace of", ToCreateNamespace
	if err == nil {
		action, right = "create", ToCreate
		err = s.write(raw(s.createLedgerSQL(name, columns)))
	}
	if err == nil {
		return nil
	}
	if cause := s.conn.Classify(err); cause == Duplicate || cause == Taken {
		return fmt.Errorf("another pipeline is creating %s: %s", name, reply(err))
	}
	return s.explainDDL(&statementError{err}, action, name, right)
}

// endPlain commits a transaction that doesn't move the checkpoint.
func (s *session) endPlain() error {
	err := s.exec(Commit)
	s.begun = false
	return err
}

// number reads a value of an integer column that is NOT NULL.
func number(text string) uint64 {
	n, _ := strconv.ParseUint(text, 10, 64)
	return n
}

func (s *session) moveCheckpoint() *Write {
	sql := fmt.Sprintf("UPDATE %s SET epoch = %d, seq = %d, ahead_epoch = %d, ahead_seq = %d, hoisted_seq = %d, intent = %s WHERE %s",
		s.checkpoints(), s.now.Epoch, s.now.Seq, s.now.aheadEpoch, s.now.ahead, s.now.hoisted, s.jsonLiteral(s.now.intent), s.mine())
	return &Write{SQL: sql + s.asStored(), Must: true}
}

// asStored is the further condition that the checkpoint is as this session last committed it.
func (s *session) asStored() string {
	if !fenced {
		return ""
	}
	return fmt.Sprintf(" AND fence = %d AND epoch = %d AND seq = %d AND ahead_seq = %d",
		s.owner.Fence, s.stored.Epoch, s.stored.Seq, s.stored.ahead)
}

// load reads the checkpoint and the entries.
func (s *session) load() error {
	rows, err := s.query("SELECT epoch, seq, ahead_epoch, ahead_seq, hoisted_seq, intent FROM " + s.checkpoints() + " WHERE " + s.mine())
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		return errFenced
	}
	row := rows[0]
	position := schema.Position{Epoch: number(row[0]), Seq: number(row[1])}
	s.stored = checkpoint{position, number(row[3]), number(row[2]), number(row[4]), row[5]}
	s.now = s.stored
	if rows, err = s.query("SELECT state FROM " + s.entries() + " WHERE " + s.mine()); err != nil {
		return s.explainDDL(err, "read", s.ledgerName("tables"), ToWrite)
	}
	s.forgetEntries()
	for _, row := range rows {
		var e entry
		if err := json.Unmarshal([]byte(row[0]), &e); err != nil || e.Definition == nil {
			return s.damaged()
		}
		s.keep(e)
		s.ledgers.posted[e.ID] = e.Name.Namespace
	}
	clear(s.unsaved)
	return s.resolveIntent()
}

func (s *session) forgetEntries() {
	s.tables, s.held = map[schema.TableID]*table{}, map[schema.Name]*table{}
	s.unsaved, s.chores = map[schema.TableID]bool{}, map[schema.TableID]bool{}
	s.ledgers.readable, s.ledgers.posted = map[string]bool{}, map[schema.TableID]string{}
	if s.ledgers.hosts == nil {
		s.ledgers.hosts = map[string]bool{}
	}
}

func (s *session) damaged() error {
	forget := "DELETE FROM " + s.entries() + " WHERE " + s.mine() + "; DELETE FROM " + s.checkpoints() + " WHERE " + s.mine()
	return fault.Setup(errors.New("the target's bookkeeping is damaged"), "run: "+forget+", then start with existing: replace")
}

// keep takes entries in place of those with their ids, to be stored by the next commit.
func (s *session) keep(entries ...entry) {
	s.collect()
	for _, e := range entries {
		t := cmp.Or(s.tables[e.ID], &table{})
		if s.holder(t.Name) == t {
			delete(s.held, s.foldName(t.Name))
		}
		e.FormerTypes = s.formerTypes(&t.entry, &e)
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

// saveEntries deletes before it inserts, since tables may have traded names.
func (s *session) saveEntries() []string {
	var deletes, inserts []string
	for _, id := range slices.Sorted(maps.Keys(s.unsaved)) {
		deletes = append(deletes, fmt.Sprintf("DELETE FROM %s WHERE %s AND table_id = %d", s.entries(), s.mine(), id))
		if t := s.tables[id]; t != nil {
			row := ledgerRow{log: s.owner.Log, target: s.owner.Target, id: id, name: t.Name, place: s.placeOf(t.Name), shared: t.Shared}
			inserts = append(inserts, s.insertRow(s.traits.Namespace, row, encode(t.entry)))
		}
		unpost, post := s.repost(id)
		deletes, inserts = append(deletes, unpost...), append(inserts, post...)
	}
	clear(s.unsaved)
	return append(deletes, inserts...)
}

// ledgerRow is a row of the table of entries, without its state.
type ledgerRow struct {
	log, target string
	id          schema.TableID
	name        schema.Name
	place       string
	shared      bool
}

func (s *session) insertRow(namespace string, row ledgerRow, state string) string {
	sole, text := "1", s.conn.Literal
	if row.shared {
		sole = "NULL"
	}
	values := []string{
		text(row.log), text(row.target), fmt.Sprint(row.id), text(row.name.Namespace), text(row.name.Local),
		text(row.place), sole, s.jsonLiteral(state),
	}
	const columns = "log, target, table_id, namespace, name, place, sole, state"
	return "INSERT INTO " + s.entriesIn(namespace) + " (" + columns + ") VALUES (" + list(values) + ")"
}

func encode[T entry | intent | deed](value T) string {
	data, _ := json.Marshal(value) // none of these types has anything that JSON refuses
	return string(data)
}

func (s *session) dropSpare(role string, id schema.TableID) string {
	return "DROP TABLE IF EXISTS " + s.traits.Quote(s.spareName(role, id))
}

// dropSpares drops all that a staged copy may have.
func (s *session) dropSpares(id schema.TableID) []string {
	return []string{s.dropSpare("staging", id), s.dropSpare("aside", id), s.dropSpare("twin", id)}
}
