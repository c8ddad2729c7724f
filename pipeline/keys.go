package pipeline

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"rowrelay/applier"
	"rowrelay/config"
	"rowrelay/replicator"
	"rowrelay/schema"
	"rowrelay/wal"
)

// The versions of a pipeline's keys and entries. A node that reads only the first would
// give the second's records the wrong epochs, so a pipeline moves on once all nodes read that.
const firstFormat, stateFormat = 1, 2

// present is the value of a key that only has to exist.
var present = []byte{1}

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
	// Identities are the targets', by name.
	Identities map[string]identity `json:"identities,omitempty"`
	// Checked are the exclusions that were given to this release, which refuses one that matches nothing.
	Checked []replicator.Exclusion `json:"checked,omitempty"`
	// FromAPI are the routes that the node's owner didn't write. An older node drops the list, as it resolves everything anyway.
	FromAPI []config.Route `json:"from_api,omitempty"`
}

// keys is a log's identity, which is also the log's name and the prefix of its keys.
type keys string

func (k keys) log() string         { return string(k) }
func (k keys) all() string         { return string(k) + "/" }
func (k keys) position() string    { return k.all() + "position" }
func (k keys) memo() string        { return k.all() + "memo" }
func (k keys) changes() string     { return k.all() + "changes" }
func (k keys) epochs() string      { return k.all() + "epochs" }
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

func (k keys) copy(c replicaKey) string {
	return fmt.Sprintf("%s%s/%d", k.copies(), c.target, c.table)
}

func (k keys) bookmark(table schema.TableID) string { return fmt.Sprint(k.bookmarks(), table) }

func (k keys) reread(table schema.TableID, key string) string {
	return fmt.Sprintf("%s%d/%x", k.rereads(), table, sha256.Sum256([]byte(key)))
}

func (k keys) letter(l letterKey) string {
	return fmt.Sprintf("%s%s/%d%s", k.letters(), l.target, l.seq, l.partSuffix())
}

func (k keys) letterBody(l letterKey) string {
	return fmt.Sprintf("%sletter-body/%s/%020d%s", k.all(), l.target, l.seq, l.partSuffix())
}

// retired is the key of a name that a table has had, and under which consumers may still hold rows.
func (k keys) retired(name schema.Name) string {
	return fmt.Sprintf("%sretired/%x", k.all(), sha256.Sum256([]byte(name.Namespace+"\x00"+name.Local)))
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

// changeCount is how many row changes a log has had.
type changeCount int64

type sourceRecord struct {
	Identity    string         `json:"identity,omitempty"`
	LastTableID schema.TableID `json:"last_table_id,omitempty"`
	// MayStartOver is a resync's leave to give up the position, should the source no longer have it.
	MayStartOver bool `json:"may_start_over,omitempty"`
	// StartedOver says that it has been, so that a connector's offset no longer counts.
	StartedOver bool `json:"started_over,omitempty"`
	// TakesOver is the user's leave to replace another log's slot. It lasts until the source is first read to its head.
	TakesOver bool `json:"takes_over,omitempty"`
	// WentBack is the finding that the source has another history than the log, and Cure what to do about it.
	WentBack string `json:"went_back,omitempty"`
	Cure     string `json:"cure,omitempty"`
	// Whole is a recent time up to which the log had all that the source had committed.
	Whole time.Time `json:"whole,omitzero"`
	// ForgottenTime is when the last trimmed change was committed, in microseconds: 0 if there is none, or else it may be untimed.
	ForgottenTime int64 `json:"forgotten_time,omitempty"`
}

type targetRecord struct {
	ID string `json:"name"`
	// Shape sums up the settings whose change calls for a new copy.
	Shape    string `json:"shape"`
	Database bool   `json:"database,omitempty"`
	// OnGap is set for the event targets of rowrelay's own pipelines, and for no others.
	OnGap config.OnGap `json:"on_gap,omitempty"`
	// Joined is where the target last joined the log. It needs nothing before that.
	Joined   uint64 `json:"joined"`
	Recorded uint64 `json:"recorded"`
	// Within is the last place in the middle of a cascade that an event target has reached. It counts while its Seq is Recorded.
	Within schema.Position `json:"within,omitzero"`
	// Void is the last checkpoint that was found to be outside the log, which may grow past it.
	Void schema.Position `json:"void,omitzero"`
	// Detached says that the log no longer waits for the target.
	Detached bool `json:"detached,omitempty"`
	// Ahead is the finding that the database has seen a later state of this log than the data folder has.
	Ahead bool `json:"ahead,omitempty"`
	// MayStartOver is a resync's leave to give up such a state. It lasts until the target next starts.
	MayStartOver bool `json:"may_start_over,omitempty"`
	// FenceOffset is added to each leader's fence, to pass those of a history that was given up.
	FenceOffset uint64 `json:"fence_offset,omitempty"`
	// TakesOver is the user's leave to take another log's tables, or to clear a consumer's. It lasts until the target is next in step.
	TakesOver bool `json:"takes_over,omitempty"`
	// Whole is a recent time up to which the target had all that the source had committed, or else when it was added.
	Whole time.Time `json:"whole,omitzero"`
	// Verified is the last comparison of all its tables.
	Verified Verified `json:"verified,omitzero"`
}

// stored is what is kept as JSON.
type stored interface {
	applier.Topic |
		spec | epochs | changeCount | definition | sourceRecord | targetRecord | replica | letter | letterBody | bookmark | reread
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

// get returns the value of a key that no other starts with, or the zero value.
func get[T stored](store *wal.Store, key string) (value T, err error) {
	values, err := list[T](store, key)
	if len(values) > 0 {
		value = values[0]
	}
	return value, err
}
