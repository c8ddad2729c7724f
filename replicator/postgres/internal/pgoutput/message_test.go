package pgoutput_test

import (
	"bytes"
	"testing"

	"rowrelay/replicator/postgres/internal/fake"
	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/schema"
)

var sampleTuple = []schema.Value{
	{Data: []byte("12345")}, {State: schema.Null}, {Data: bytes.Repeat([]byte("x"), 84)}, {State: schema.Absent},
}

func TestChangesAreDecodedOrRefused(t *testing.T) {
	tuple := func(tag string) []byte { return fake.AppendTuple([]byte(tag), sampleTuple) }
	for name, c := range map[string]struct {
		op       schema.Op
		body     []byte
		old, new int
		refused  bool
	}{
		"an insert":                 {op: schema.Insert, body: tuple("N"), new: 4},
		"an update with an old row": {op: schema.Update, body: append(tuple("O"), tuple("N")...), old: 4, new: 4},
		"a delete":                  {op: schema.Delete, body: tuple("K"), old: 4},
		"a delete with a new row":   {op: schema.Delete, body: tuple("N"), refused: true},
		"an insert with a key":      {op: schema.Insert, body: tuple("K"), refused: true},
		"too few values":            {op: schema.Insert, body: fake.AppendTuple([]byte("N"), sampleTuple[:3]), refused: true},
		"a value that is cut short": {op: schema.Insert, body: tuple("N")[:20], refused: true},
	} {
		var change pgoutput.Change
		m := fake.Message(fake.Data(pgoutput.KindUpdate, c.body))
		m.Change(c.op, len(sampleTuple), &change)
		if (m.Err() != nil) != c.refused || !c.refused && (len(change.Old) != c.old || len(change.New) != c.new) {
			t.Errorf("%s: got %+v, %v", name, change, m.Err())
		}
	}
}

// Whatever is accepted as an update encodes to the same bytes.
func FuzzChange(f *testing.F) {
	f.Add(fake.AppendTuple([]byte("N"), sampleTuple))
	f.Add(fake.AppendTuple(append(fake.AppendTuple([]byte("K"), sampleTuple), 'N'), sampleTuple))
	f.Add([]byte("N\x00\x04t\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, body []byte) {
		var c pgoutput.Change
		m := fake.Message(fake.Data(pgoutput.KindUpdate, body))
		m.Change(schema.Update, len(sampleTuple), &c)
		if m.Err() != nil {
			return
		}
		var again []byte
		if c.OldForm != pgoutput.NoOldRow {
			again = fake.AppendTuple([]byte{byte(c.OldForm)}, c.Old)
		}
		again = fake.AppendTuple(append(again, 'N'), c.New)
		again = append(again, m.Rest()...)
		if !bytes.Equal(again, body) {
			t.Fatalf("%q became %q", body, again)
		}
	})
}

func FuzzRelation(f *testing.F) {
	f.Add([]byte("\x00\x00\x40\x00public\x00a\x00d\x00\x01\x01id\x00\x00\x00\x00\x17\xff\xff\xff\xff"))
	f.Add([]byte("\x00\x00\x40\x00\x00\x00d\xff\xff"))
	f.Fuzz(func(t *testing.T, body []byte) {
		m := fake.Message(fake.Data(pgoutput.KindRelation, body))
		rel := m.Relation()
		size := 9 + len(rel.Name.Namespace) + len(rel.Name.Local)
		for _, column := range rel.Columns {
			size += 10 + len(column.Name)
		}
		if m.Err() == nil && size+len(m.Rest()) != len(body) {
			t.Fatalf("%q became %+v", body, rel)
		}
	})
}
