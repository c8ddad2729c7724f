// Package pgoutput speaks PostgreSQL's streaming replication protocol, and decodes the messages of version 1 of the pgoutput plug-in.
package pgoutput

import (
	"errors"

	"github.com/jackc/pglogrepl"

	"rowrelay/schema"
	"rowrelay/schema/binread"
)

// ErrMalformed is the error for a message that breaks the protocol.
var ErrMalformed = errors.New("the source sent a malformed replication message")

// Frame is the type of a message in the replication protocol.
type Frame byte

// The frames that a server sends.
const (
	Data      Frame = 'w'
	Keepalive Frame = 'k'
)

// Kind is the type of the plug-in's message that a [Data] frame holds.
type Kind byte

// The kinds of version 1.
const (
	KindBegin    Kind = 'B'
	KindCommit   Kind = 'C'
	KindRelation Kind = 'R'
	KindInsert   Kind = 'I'
	KindUpdate   Kind = 'U'
	KindDelete   Kind = 'D'
	KindTruncate Kind = 'T'
	KindType     Kind = 'Y'
	KindOrigin   Kind = 'O'
)

// ChangesRows reports whether the kind is an insert, update, delete or truncate.
func (k Kind) ChangesRows() bool {
	return k == KindInsert || k == KindUpdate || k == KindDelete || k == KindTruncate
}

// Message has its header decoded. The method for its kind decodes the rest, and [Message.Err] then says whether that worked.
type Message struct {
	Frame Frame
	// LSN is where a Data frame's WAL record is. In a Keepalive it is how far the server has sent.
	LSN  pglogrepl.LSN
	Kind Kind
	body binread.Reader
}

// Reset makes m the message in data, which it keeps pointing to.
func (m *Message) Reset(data []byte) {
	m.body = binread.New(data)
	m.Frame = Frame(m.body.Byte())
	m.LSN = pglogrepl.LSN(m.body.Uint64BE())
	m.Kind = 0
	if m.Frame == Data {
		m.body.Skip(16) // the end of the server's WAL, and its clock
		m.Kind = Kind(m.body.Byte())
	}
}

// Err returns [ErrMalformed] if anything that was decoded so far was cut short, or made no sense.
func (m *Message) Err() error { return m.body.Err(ErrMalformed) }

// epoch is where PostgreSQL's clock starts, in microseconds of Unix time.
const epoch = 946_684_800_000_000

// Transaction identifies a committed transaction. No other history of the server has one that is equal in all three fields.
type Transaction struct {
	// Commit is where its commit record starts.
	Commit pglogrepl.LSN
	XID    uint32
	// Micros is the Unix time of its commit.
	Micros int64
}

// Begin decodes a [KindBegin].
func (m *Message) Begin() Transaction {
	var t Transaction
	t.Commit = pglogrepl.LSN(m.body.Uint64BE())
	t.Micros = int64(m.body.Uint64BE()) + epoch
	t.XID = m.body.Uint32BE()
	return t
}

// Commit decodes a [KindCommit], and returns where the commit record ends.
func (m *Message) Commit() pglogrepl.LSN {
	m.body.Skip(9) // flags, and the start of the record
	return pglogrepl.LSN(m.body.Uint64BE())
}

// Relation is the shape of the rows that follow, as it was when they were written.
type Relation struct {
	OID  uint32
	Name schema.Name
	// ReplicaIdentity is pg_class.relreplident.
	ReplicaIdentity byte
	Columns         []Column
}

// Column is a column of a [Relation].
type Column struct {
	// Flagged says that it is in the replica identity. With REPLICA IDENTITY FULL all columns are.
	Flagged  bool
	Name     string
	TypeOID  uint32
	Modifier int32
}

// HasFullIdentity reports whether the table had REPLICA IDENTITY FULL.
func (r *Relation) HasFullIdentity() bool { return r.ReplicaIdentity == 'f' }

// HasDefaultIdentity reports whether the flagged columns are the primary key.
func (r *Relation) HasDefaultIdentity() bool { return r.ReplicaIdentity == 'd' }

// IsInKey reports whether one of the relation's columns is known to be part of a unique key.
func (r *Relation) IsInKey(c Column) bool { return c.Flagged && !r.HasFullIdentity() }

// Relation decodes a [KindRelation].
func (m *Message) Relation() Relation {
	r := &m.body
	var rel Relation
	rel.OID = r.Uint32BE()
	rel.Name.Namespace = string(r.CString())
	rel.Name.Local = string(r.CString())
	rel.ReplicaIdentity = r.Byte()
	for n := r.Uint16BE(); n > 0 && !r.Failed(); n-- {
		var c Column
		c.Flagged = r.Byte()&1 != 0
		c.Name = string(r.CString())
		c.TypeOID = r.Uint32BE()
		c.Modifier = int32(r.Uint32BE())
		rel.Columns = append(rel.Columns, c)
	}
	return rel
}

// Truncate decodes a [KindTruncate], and returns the OIDs of its relations.
func (m *Message) Truncate() []uint32 {
	count := m.body.Uint32BE()
	m.body.Skip(1) // CASCADE and RESTART IDENTITY
	var oids []uint32
	for ; count > 0 && !m.body.Failed(); count-- {
		oids = append(oids, m.body.Uint32BE())
	}
	return oids
}

// OldForm is how much of its old row a change has.
type OldForm byte

// The forms, as the tags that they have in a message.
const (
	NoOldRow    OldForm = 0
	OldKey      OldForm = 'K'
	WholeOldRow OldForm = 'O'
)

// Change is an insert, update or delete. Its values are in the order of its relation's columns, and point into the message.
type Change struct {
	OldForm  OldForm
	Old, New []schema.Value
}

// RelationOID decodes the start of an insert, update or delete.
func (m *Message) RelationOID() uint32 { return m.body.Uint32BE() }

// Change decodes what follows [Message.RelationOID], for a relation with so many columns. It reuses the memory of c.
func (m *Message) Change(op schema.Op, columns int, c *Change) {
	c.OldForm = NoOldRow
	c.Old = c.Old[:0]
	c.New = c.New[:0]
	tag := m.body.Byte()
	if form := OldForm(tag); op != schema.Insert && (form == OldKey || form == WholeOldRow) {
		c.OldForm = form
		c.Old = m.appendTuple(c.Old, columns)
		if op == schema.Delete {
			return
		}
		tag = m.body.Byte()
	}
	if op == schema.Delete || tag != 'N' {
		m.body.Fail()
	}
	c.New = m.appendTuple(c.New, columns)
}

func (m *Message) appendTuple(values []schema.Value, columns int) []schema.Value {
	r := &m.body
	if int(r.Uint16BE()) != columns {
		r.Fail()
	}
	for ; columns > 0 && !r.Failed(); columns-- {
		switch r.Byte() {
		case 't':
			values = append(values, schema.Value{Data: r.Bytes(int(r.Uint32BE()))})
		case 'n':
			values = append(values, schema.Value{State: schema.Null})
		case 'u':
			values = append(values, schema.Value{State: schema.Absent})
		default:
			r.Fail()
		}
	}
	return values
}
