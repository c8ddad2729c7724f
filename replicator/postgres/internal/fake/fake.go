// Package fake makes catalogs, replication messages and answers to queries, for the tests that need no server.
package fake

import (
	"context"
	"encoding/binary"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/replicator/postgres/internal/stored"
	"rowrelay/schema"
)

// Metadata is the metadata of a log which keeps its own publications.
var Metadata = stored.Metadata{Version: stored.Version, Log: "log", Slot: "slot"}

// Text is the type of all columns.
var Text = catalog.TypeRef{OID: 25, Modifier: -1, Spelling: "text"}

// Class returns a table in the schema public. Its first column is its primary key, and one with no name is dropped.
func Class(oid uint32, name string, columns ...string) *catalog.Class {
	c := &catalog.Class{
		OID:             oid,
		Name:            schema.Name{Namespace: "public", Local: name},
		ReplicaIdentity: 'd',
		File:            oid,
		Owned:           true,
		SchemaUsable:    true,
		Indexes:         []catalog.Index{{OID: oid + 1, Primary: true, Immediate: true, Columns: []int16{1}}},
	}
	for i, name := range columns {
		a := catalog.Attribute{Number: int16(i + 1), Name: name, Type: Text, NotNull: i == 0, Dropped: name == ""}
		c.Attributes = append(c.Attributes, a)
	}
	return c
}

// Catalog returns one that has selected all the classes. The publication for all operations lists them.
func Catalog(classes ...*catalog.Class) *catalog.Catalog {
	all := &catalog.Publication{Name: Metadata.AllOperations(), Insert: true, Update: true, Delete: true, Truncate: true}
	all.Tables = map[uint32]catalog.Entry{}
	inserts := &catalog.Publication{Name: Metadata.InsertsOnly(), Insert: true, Truncate: true}
	cat := &catalog.Catalog{
		Version:      17,
		Role:         "mirror",
		Classes:      map[uint32]*catalog.Class{},
		Types:        map[uint32]*catalog.Type{Text.OID: {Name: schema.Name{Namespace: "pg_catalog", Local: "text"}, Form: 'b'}},
		Publications: map[string]*catalog.Publication{all.Name: all, inserts.Name: inserts},
	}
	for _, c := range classes {
		cat.Classes[c.OID] = c
		all.Tables[c.OID] = catalog.Entry{OID: c.OID + 2}
	}
	cat.SelectTables(Metadata, replicator.Filter{})
	return cat
}

// Catalogs is a cache whose view is whatever the test has set.
type Catalogs struct{ View *catalog.View }

// Seeing returns the view.
func (c *Catalogs) Seeing(context.Context, uint32) (*catalog.View, error) { return c.View, nil }

// Spell knows only [Text].
func (*Catalogs) Spell(context.Context, uint32, int32) (string, error) { return Text.Spelling, nil }

// Relation returns the message for a [Class] with these columns.
func Relation(oid uint32, name string, columns ...string) pgoutput.Relation {
	rel := pgoutput.Relation{OID: oid, Name: schema.Name{Namespace: "public", Local: name}, ReplicaIdentity: 'd'}
	for i, name := range columns {
		rel.Columns = append(rel.Columns, pgoutput.Column{Flagged: i == 0, Name: name, TypeOID: Text.OID, Modifier: Text.Modifier})
	}
	return rel
}

// Data returns the bytes of a data frame.
func Data(kind pgoutput.Kind, body ...[]byte) []byte {
	header := append([]byte{byte(pgoutput.Data)}, make([]byte, 24)...)
	return slices.Concat(header, []byte{byte(kind)}, slices.Concat(body...))
}

// Change returns the bytes of an insert or update that has only a new row.
func Change(kind pgoutput.Kind, oid uint32, values ...schema.Value) []byte {
	return Data(kind, binary.BigEndian.AppendUint32(nil, oid), AppendTuple([]byte("N"), values))
}

// AppendTuple encodes a row's values.
func AppendTuple(message []byte, values []schema.Value) []byte {
	message = binary.BigEndian.AppendUint16(message, uint16(len(values)))
	for _, v := range values {
		message = append(message, "tnu"[v.State])
		if v.State == schema.Present {
			message = binary.BigEndian.AppendUint32(message, uint32(len(v.Data)))
			message = append(message, v.Data...)
		}
	}
	return message
}

// Message decodes the header of a frame.
func Message(frame []byte) *pgoutput.Message {
	var m pgoutput.Message
	m.Reset(frame)
	return &m
}

// Answers is a connection that gives these rows in turn, whatever is asked. After them each query has no row.
type Answers [][]any

// QueryRow returns the next row. Its values must convert to the types that they are scanned into.
func (a *Answers) QueryRow(context.Context, string, ...any) pgx.Row {
	if len(*a) == 0 {
		return row(nil)
	}
	next := (*a)[0]
	*a = (*a)[1:]
	return row(next)
}

type row []any

func (r row) Scan(dest ...any) error {
	if r == nil {
		return pgx.ErrNoRows
	}
	for i, value := range r {
		target := reflect.ValueOf(dest[i]).Elem()
		target.Set(reflect.ValueOf(value).Convert(target.Type()))
	}
	return nil
}

// Warnings is a monitor that has the standing warnings, by key.
type Warnings map[string]string

// Warn notes a warning, or takes one back.
func (w Warnings) Warn(key, text string) {
	w[key] = text
	if text == "" {
		delete(w, key)
	}
}

// String returns the texts, sorted and on a line each.
func (w Warnings) String() string { return strings.Join(slices.Sorted(maps.Values(w)), "\n") }
