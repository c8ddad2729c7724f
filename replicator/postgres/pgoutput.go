package postgres

import (
	"bytes"
	"encoding/binary"
	"errors"

	"rowrelay/schema"
)

var errMalformed = errors.New("the source sent a malformed replication message")

// reader takes a message apart. Past the end it gives zeros, and err says so.
type reader struct {
	rest   []byte
	broken bool
}

func (r *reader) err() error {
	if r.broken {
		return errMalformed
	}
	return nil
}

var zeros [8]byte

// fixed takes up to 8 bytes.
func (r *reader) fixed(n int) []byte {
	if len(r.rest) < n {
		r.rest, r.broken = nil, true
		return zeros[:n]
	}
	data := r.rest[:n]
	r.rest = r.rest[n:]
	return data
}

func (r *reader) byte() byte     { return r.fixed(1)[0] }
func (r *reader) uint16() uint16 { return binary.BigEndian.Uint16(r.fixed(2)) }
func (r *reader) uint32() uint32 { return binary.BigEndian.Uint32(r.fixed(4)) }
func (r *reader) uint64() uint64 { return binary.BigEndian.Uint64(r.fixed(8)) }

// epoch is where PostgreSQL's clock starts, in microseconds of Unix time.
const epoch = 946_684_800_000_000

// skipPlaces passes a data message's own offset, the end of the server's WAL and its clock.
func (r *reader) skipPlaces() {
	for range 3 {
		r.uint64()
	}
}

// begin reads the message that opens a transaction.
func (r *reader) begin() witness {
	return witness{commit: lsn(r.uint64()), micros: int64(r.uint64()) + epoch, xid: r.uint32()}
}

func (r *reader) string() string {
	text, rest, found := bytes.Cut(r.rest, []byte{0})
	r.rest, r.broken = rest, r.broken || !found
	return string(text)
}

// tuple appends a row's values, which point into the message.
func (r *reader) tuple(values []schema.Value) []schema.Value {
	for n := r.uint16(); n > 0 && !r.broken; n-- {
		switch r.byte() {
		case 't':
			size := uint64(r.uint32())
			if size > uint64(len(r.rest)) {
				r.broken = true
				break
			}
			values, r.rest = append(values, schema.Value{Data: r.rest[:size:size]}), r.rest[size:]
		case 'n':
			values = append(values, schema.Value{State: schema.Null})
		case 'u':
			values = append(values, schema.Value{State: schema.Absent})
		default:
			r.broken = true
		}
	}
	return values
}

// relation is the shape of the rows that follow, as it was when they were written.
type relation struct {
	oid             uint32
	name            schema.Name
	replicaIdentity byte
	columns         []relationColumn

	// bound says that the rows have been tied to a definition, and named that their table's name has been.
	bound, named bool
	// layout is nil if the table isn't mirrored.
	layout *layout
}

type relationColumn struct {
	key      bool
	name     string
	typeOID  uint32
	modifier int32
}

func (r *reader) relation() *relation {
	rel := &relation{oid: r.uint32(), name: schema.Name{Namespace: r.string(), Local: r.string()}, replicaIdentity: r.byte()}
	for n := r.uint16(); n > 0 && !r.broken; n-- {
		rel.columns = append(rel.columns, relationColumn{key: r.byte()&1 != 0, name: r.string(), typeOID: r.uint32(), modifier: int32(r.uint32())})
	}
	return rel
}

// change is an insert, update or delete, in the order of its relation's columns.
type change struct {
	// oldForm is 'K' for a key, 'O' for a whole row, or 0 if no old row was sent.
	oldForm  byte
	old, new []schema.Value
}

// change reads what follows the relation's OID, reusing c's memory.
func (r *reader) change(op schema.Op, columns int, c *change) {
	c.oldForm, c.old, c.new = 0, c.old[:0], c.new[:0]
	tag := r.byte()
	if op != schema.Insert && (tag == 'K' || tag == 'O') {
		c.oldForm, c.old = tag, r.tuple(c.old)
		r.broken = r.broken || len(c.old) != columns
		if op == schema.Delete {
			return
		}
		tag = r.byte()
	}
	c.new = r.tuple(c.new)
	r.broken = r.broken || op == schema.Delete || tag != 'N' || len(c.new) != columns
}
