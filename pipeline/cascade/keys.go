package cascade

import (
	"encoding/binary"

	"rowrelay/schema"
	"rowrelay/wal"
)

// Keys is the prefix of an index's keys. The package comment lists them.
type Keys string

func (k Keys) state() string       { return string(k) + "state" }
func (k Keys) allContents() string { return string(k) + "contents/" }
func (k Keys) expansions() string  { return string(k) + "expansion/" }
func (k Keys) staleMarks() string  { return string(k) + "doubt/" }

func (k Keys) contents(id schema.TableID) string { return k.allContents() + tableName(id) }
func (k Keys) table(id schema.TableID) string    { return string(k) + "table/" + tableName(id) }
func (k Keys) expansion(seq uint64) string       { return k.expansions() + number(seq) }

func number(n uint64) string { return string(binary.BigEndian.AppendUint64(nil, n)) }

func tableName(id schema.TableID) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(id)))
}

// numberAt and tableAt read those back from the start of a key's rest.
func numberAt(rest string) uint64 { return binary.BigEndian.Uint64([]byte(rest[:8])) }
func tableAt(rest string) schema.TableID {
	return schema.TableID(binary.BigEndian.Uint32([]byte(rest[:4])))
}

// present is the value of a key that only has to exist.
var present = []byte{1}

// StaleMark returns the key and value which say that the log lacks changes of a table after a record.
// They have to be stored no later than the commit of the next record.
func (k Keys) StaleMark(table schema.TableID, after uint64) (key string, value []byte) {
	return k.staleMarks() + number(after) + tableName(table), present
}

// Removal returns the write that deletes the index, and whether there is one.
func (k Keys) Removal(store *wal.Store) (write wal.Write, exists bool, err error) {
	stored, err := store.Get(k.state())
	return wal.Write{DeletePrefixes: []string{string(k)}}, stored != nil, err
}
