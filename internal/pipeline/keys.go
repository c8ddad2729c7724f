package pipeline

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"rowrelay/internal/config"
	"rowrelay/schema"
	"rowrelay/wal"
)

// stateFormat is the version of a pipeline's keys and entries.
const stateFormat = 1

const (
	specPrefix = "pipeline/"
	// removedPrefix remembers names, so that a node's file doesn't bring a removed pipeline back.
	removedPrefix = "removed/"
)

// spec is a pipeline's entry in the replicated state.
type spec struct {
	Format int             `json:"format"`
	Log    keys            `json:"log"`
	Config config.Pipeline `json:"config"`
	Mode   Mode            `json:"mode,omitempty"`
}

// keys is a log's identity, which is also the log's name and the prefix of its keys.
type keys string

func (k keys) log() string         { return string(k) }
func (k keys) all() string         { return string(k) + "/" }
func (k keys) position() string    { return k.all() + "position" }
func (k keys) memo() string        { return k.all() + "memo" }
func (k keys) source() string      { return k.all() + "source" }
func (k keys) definitions() string { return k.all() + "definition/" }
func (k keys) targets() string     { return k.all() + "target/" }
func (k keys) copies() string      { return k.all() + "copy/" }
func (k keys) topics() string      { return k.all() + "topic/" }
func (k keys) letters() string     { return k.all() + "letter/" }
func (k keys) bookmarks() string   { return k.all() + "bookmark/" }
func (k keys) rereads() string     { return k.all() + "reread/" }
func (k keys) allHeld() string     { return k.all() + "held/" }

func (k keys) definition(v version) string {
	return fmt.Sprintf("%s%d/%d", k.definitions(), v.table, v.number)
}

func (k keys) copy(c copyKey) string {
	return fmt.Sprintf("%s%s/%d", k.copies(), c.target, c.table)
}

func (k keys) bookmark(table schema.TableID) string { return fmt.Sprint(k.bookmarks(), table) }

func (k keys) reread(table schema.TableID, key string) string {
	return fmt.Sprintf("%s%d/%x", k.rereads(), table, sha256.Sum256([]byte(key)))
}

func (k keys) letter(l letterKey) string {
	return fmt.Sprintf("%s%s/%d", k.letters(), l.target, l.seq)
}

func (k keys) letterBody(l letterKey) string {
	return fmt.Sprintf("%sletter-body/%s/%020d", k.all(), l.target, l.seq)
}

// held names both the log of a prepared transaction's changes and the key that lists that log.
func (k keys) held(id string) string {
	return fmt.Sprintf("%s%x", k.allHeld(), sha256.Sum256([]byte(id)))
}

type version struct {
	table  schema.TableID
	number uint32
}

func versionOf(table *schema.Table) version { return version{table.ID, table.Version} }

// definition is a table's definition, and the record that brought it in.
type definition struct {
	Seq   uint64        `json:"seq"`
	Table *schema.Table `json:"table"`
}

type sourceRecord struct {
	Identity    string         `json:"identity,omitempty"`
	LastTableID schema.TableID `json:"last_table_id,omitempty"`
	// MayStartOver is a resync's leave to give up the position, should the source no longer have it.
	MayStartOver bool `json:"may_start_over,omitempty"`
	// StartedOver says that it has been, so that a connector's offset no longer counts.
	StartedOver bool `json:"started_over,omitempty"`
	// ForgottenTime is when the last trimmed change was committed, in microseconds: 0 if there is none, or else it may be untimed.
	ForgottenTime int64 `json:"forgotten_time,omitempty"`
}

type targetRecord struct {
	Name string `json:"name"`
	// Shape sums up the settings whose change calls for a new copy.
	Shape    string `json:"shape"`
	Database bool   `json:"database,omitempty"`
	// Joined is where the target last joined the log. It needs nothing before that.
	Joined   uint64 `json:"joined"`
	Recorded uint64 `json:"recorded"`
	// Void is the last checkpoint that was found to be outside the log, which may grow past it.
	Void schema.Position `json:"void,omitzero"`
	// Detached says that the log no longer waits for the target.
	Detached bool `json:"detached,omitempty"`
	// Verified is the last comparison of all its tables.
	Verified Verified `json:"verified,omitzero"`
}

type copyKey struct {
	target string
	table  schema.TableID
}

// copyRecord says which of a table's records a target gets. Its zero value
// stands for a table that the target has never been sent.
type copyRecord struct {
	Target string         `json:"target"`
	Table  schema.TableID `json:"table"`
	// From is the first record that the target gets. It is 0 while the table is stale.
	From uint64 `json:"from,omitempty"`
	// Begin and End are the records around the target's latest copy. End is 0 until that is whole.
	Begin uint64 `json:"begin,omitempty"`
	End   uint64 `json:"end,omitempty"`
	// Again asks for a copy for a target that gets the table's changes meanwhile.
	Again  bool   `json:"again,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Gap says why a target has missed changes since its latest copy.
	Gap string `json:"gap,omitempty"`
	// MendsFrom and MendsTo are the records of the table's latest repair in this target.
	MendsFrom uint64 `json:"mends_from,omitempty"`
	MendsTo   uint64 `json:"mends_to,omitempty"`
}

func (c copyRecord) wanted() bool { return c.From == 0 || c.Again }

func (c copyRecord) underWay() bool { return !c.wanted() && c.End == 0 }

// exactAt reports whether a target that has all up to seq has the whole table.
func (c copyRecord) exactAt(seq uint64) bool { return !c.wanted() && c.End != 0 && seq >= c.End }

// passes reports whether the target gets a record of the table.
func (c copyRecord) passes(r *schema.Record) bool {
	switch {
	case r.Table.Dropped:
		return true
	case c.From == 0:
		return false
	case r.Op == schema.Mend:
		return r.Seq >= max(c.From, c.MendsFrom) && r.Seq <= c.MendsTo
	case r.Op == schema.CopyBegin || r.Op == schema.Read || r.Op == schema.CopyEnd:
		return r.Seq >= c.Begin && (c.End == 0 || r.Seq <= c.End)
	default:
		return r.Seq >= c.From
	}
}

// stored is what is kept as JSON.
type stored interface {
	spec | definition | sourceRecord | targetRecord | copyRecord | letter | letterBody | bookmark | reread
}

func put[T stored](write *wal.Write, key string, value T) {
	encoded, _ := json.Marshal(value) // these types can't fail
	putBytes(write, key, encoded)
}

func putBytes(write *wal.Write, key string, value []byte) {
	if write.Puts == nil {
		write.Puts = map[string][]byte{}
	}
	write.Puts[key] = value
}

func list[T stored](store *wal.Store, prefix string) ([]T, error) {
	found, err := store.List(prefix)
	if err != nil {
		return nil, err
	}
	values := make([]T, 0, len(found))
	for key, encoded := range found {
		var value T
		if err := json.Unmarshal(encoded, &value); err != nil {
			return nil, fmt.Errorf("the data folder's key %s is damaged: %w", key, err)
		}
		values = append(values, value)
	}
	return values, nil
}
