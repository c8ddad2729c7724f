package cascade

import (
	"encoding/json"
	"fmt"
	"sync/atomic"

	"rowrelay/schema"
	"rowrelay/wal"
)

// Host is what an index needs of its pipeline.
type Host struct {
	Store *wal.Store
	Keys  Keys
	// Write returns once the store has the write. After an error the index has to be opened again.
	Write func(wal.Write) error
	// Report returns once a gap is stored. It may be given the same gap again.
	Report func(Gap) error
	// OlderMayLead reports whether a release that keeps no index may run the pipeline next.
	OlderMayLead func() bool
}

// Gap says that an expansion may leave out changes of some tables.
type Gap struct {
	Tables []schema.TableID
	// Since is a record. A target lacks nothing of a table whose copy for it began there, or later.
	Since  uint64
	Reason string
}

// state is how far an index has come, with Start <= Position.
type state struct {
	// Start is where the log ended when the index was made. The records up to there have no expansions.
	Start uint64 `json:"start"`
	// Position is the last record that is applied whole. The next has so many Parts of its expansion.
	Position uint64 `json:"position"`
	Parts    uint64 `json:"parts,omitempty"`
	// OlderMayLead says that [Host.OlderMayLead] has held ever since the index began. An older release
	// stores no stale marks, so the index then holds only for the run that wrote it.
	OlderMayLead bool `json:"shared,omitempty"`
}

// Index follows one log. Any goroutine may call Saved, Covers and Expansion, and one at a time the rest.
type Index struct {
	host   Host
	buffer *buffer
	state  state
	// writeSize is how many bytes of changes gather before they are written.
	writeSize int
	saved     atomic.Uint64
	// parts are the latest of the expansion under way, which are not in the buffer yet.
	parts schema.Encoder

	// definitions are those in force at the position. tables are made from them, unless redefined is set.
	definitions map[schema.TableID]*schema.Table
	redefined   bool
	tables      map[schema.TableID]*table
	// contents has the tables of which the index has rows, or knows that there are none.
	contents map[schema.TableID]*contents
	// reported has the gap that each table has had since its last copy began. Another like it says nothing new.
	reported map[schema.TableID]reported
	// No record up to swept has an expansion left, and none after expanded has one.
	swept, expanded uint64
	// marksFrom is the first record after which a stale mark may be left.
	marksFrom uint64
}

// Open loads an index, or makes one that starts at the log's end, which is given. Nothing may be appended to the log meanwhile.
// The caller then passes each definition that is in force at [Index.Position] to [Index.Define].
func Open(host Host, end uint64) (*Index, error) {
	x := &Index{
		host: host, buffer: newBuffer(host.Store), redefined: true, expanded: end, writeSize: 512 << 10,
		definitions: map[schema.TableID]*schema.Table{}, contents: map[schema.TableID]*contents{}, reported: map[schema.TableID]reported{},
	}
	found, err := x.load()
	if err != nil {
		return nil, fmt.Errorf("read the index of foreign keys: %w", err)
	}
	if found && !x.state.OlderMayLead {
		x.saved.Store(x.state.Position)
		return x, nil
	}
	if found {
		if err := host.Write(wal.Write{DeletePrefixes: []string{string(host.Keys)}}); err != nil {
			return nil, err
		}
	}
	clear(x.contents)
	x.state = state{Start: end, Position: end, OlderMayLead: true}
	x.expanded = 0
	return x, x.save()
}

func (x *Index) load() (found bool, err error) {
	keys := x.host.Keys
	stored, err := x.host.Store.Get(keys.state())
	if stored == nil || err != nil {
		return false, err
	}
	if err := json.Unmarshal(stored, &x.state); err != nil {
		return false, err
	}
	return true, x.buffer.each(keys.allContents(), "", "", func(one item) error {
		held := new(contents)
		x.contents[tableAt(one.key[len(keys.allContents()):])] = held
		return json.Unmarshal(one.value, held)
	})
}

// Position returns the last record that has been applied.
func (x *Index) Position() uint64 { return x.state.Position }

// Saved returns the last record whose effects are stored. The log has to keep all that follow it.
func (x *Index) Saved() uint64 { return x.saved.Load() }

// Covers reports whether a Cascade record has an expansion, once Saved has reached it.
func (x *Index) Covers(seq uint64) bool { return seq > x.state.Start }

// SkipTo passes over records at which no table had a foreign key with an action.
func (x *Index) SkipTo(seq uint64) { x.state.Position = max(x.state.Position, seq) }

// Define takes a table's definition.
func (x *Index) Define(definition *schema.Table) {
	known := x.definitions[definition.ID]
	if known == nil || known.Version < definition.Version {
		x.definitions[definition.ID] = definition
		x.redefined = true
	}
}

// Apply indexes the committed records that follow the position.
func (x *Index) Apply(records []schema.Record) error {
	for len(records) > 0 {
		count, err := x.takeStaleMarks(len(records))
		if err != nil {
			return err
		}
		for i := range count {
			if err := x.apply(&records[i]); err != nil {
				return fmt.Errorf("index the foreign keys at record %d: %w", records[i].Seq, err)
			}
			x.cutParts()
			x.state.Position = records[i].Seq
			x.state.Parts = 0
			if err := x.spill(); err != nil {
				return err
			}
		}
		records = records[count:]
	}
	return nil
}

// takeStaleMarks forgets the tables that are marked stale by now. It returns how many of the next records precede another mark.
func (x *Index) takeStaleMarks(most int) (count int, err error) {
	prefix := x.host.Keys.staleMarks()
	position := x.state.Position
	count = most
	err = x.buffer.each(prefix, prefix+number(x.marksFrom), prefix+number(position+uint64(most)), func(mark item) error {
		rest := mark.key[len(prefix):]
		if after := numberAt(rest); after > position {
			count = min(count, int(after-position))
			return nil
		}
		x.buffer.delete(mark.key)
		return x.forget(tableAt(rest[len(number(0)):]))
	})
	x.marksFrom = position
	return count, err
}

func (x *Index) apply(r *schema.Record) error {
	if r.Op == schema.Define {
		x.Define(r.Table)
		return nil
	}
	// One statement may define several tables, which fit together only once all have come.
	if x.redefined {
		if err := x.plan(); err != nil {
			return err
		}
	}
	if r.Op == schema.Commit || x.tables[r.Table.ID] == nil {
		return nil
	}
	t := x.tables[r.Table.ID]
	switch {
	case r.Op == schema.Cascade:
		return x.expand(t, r)
	case r.Op == schema.CopyBegin:
		return x.beginCopy(t, r.Seq)
	case x.contents[t.ID] == nil:
		return nil
	case r.Op == schema.CopyEnd:
		return x.endCopy(t)
	case r.Op == schema.Truncate:
		return x.save(t.prefix)
	case r.Op == schema.Repair: // which is one database's affair
		return nil
	}
	return x.change(t, r)
}

// spill writes the changes once enough have gathered. The work in hand has to be one that can be done again from here.
func (x *Index) spill() error {
	if x.buffer.size < x.writeSize {
		return nil
	}
	return x.Save()
}

// Save stores all that has been applied.
func (x *Index) Save() error {
	if x.state.Position == x.Saved() && x.buffer.size == 0 {
		return nil
	}
	return x.save()
}

// save also deletes the keys that have some prefixes.
func (x *Index) save(deleted ...string) error {
	x.cutParts()
	x.state.OlderMayLead = x.state.OlderMayLead && x.host.OlderMayLead()
	encoded, _ := json.Marshal(x.state) // this type can't fail
	x.buffer.put(x.host.Keys.state(), encoded)
	write := x.buffer.take()
	write.DeletePrefixes = deleted
	if err := x.host.Write(write); err != nil {
		return err
	}
	x.saved.Store(x.state.Position)
	return nil
}
