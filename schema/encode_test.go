package schema

import (
	"bytes"
	"errors"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var testTables = []*Table{
	{ID: 1, Version: 1, Columns: make([]Column, 1)},
	{ID: 1, Version: 2, Columns: make([]Column, 3)},
	{ID: 300, Version: 1, Columns: make([]Column, 2)},
}

func testDefinitions(id TableID, version uint32) (*Table, error) {
	for _, table := range testTables {
		if table.ID == id && table.Version == version {
			return table, nil
		}
	}
	return nil, errors.New("no such definition")
}

func drawRow(t *rapid.T, columns int) (row Row) {
	for range columns {
		state := State(rapid.IntRange(0, 2).Draw(t, "state"))
		length := rapid.SampledFrom([]int{0, 1, 125, 126, 300}).Draw(t, "length")
		row = row.Append(Value{State: state, Data: bytes.Repeat([]byte{0x80}, length)})
	}
	return row
}

func drawRecord(t *rapid.T) Record {
	record := Record{Op: Op(rapid.IntRange(int(Define), int(Commit)).Draw(t, "op"))}
	if record.Op != Commit {
		record.Table = rapid.SampledFrom(testTables).Draw(t, "table")
	}
	if !record.Op.concernsRows() {
		return record
	}
	record.Origin = rapid.SampledFrom([]*Origin{
		{Time: time.UnixMicro(1_700_000_000_000_001), Transaction: 7, PreviousCommit: 1 << 60},
		{Time: time.UnixMicro(-5), GTID: "a:1", File: "binlog.000002", Server: 1<<32 - 1, Thread: 9},
	}).Draw(t, "origin")
	record.Edge = Edge(rapid.IntRange(0, 15).Draw(t, "edge"))
	record.Offset = rapid.Uint64().Draw(t, "offset")
	record.Index = rapid.Uint32().Draw(t, "index")
	if rapid.Bool().Draw(t, "before") {
		record.Before = drawRow(t, len(record.Table.Columns))
	}
	if rapid.Bool().Draw(t, "after") {
		record.After = drawRow(t, len(record.Table.Columns))
	}
	return record
}

func TestEveryBatchDecodesAloneWhereverItIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			encoder   Encoder
			want, got []Record
			whole     int // of want
		)
		cut := func() {
			closed := encoder.HasCommit()
			batch, count := encoder.Cut(nil)
			records, err := Decode(nil, batch, uint64(len(got)+1), testDefinitions)
			if err != nil || len(records) != count || (closed && records[count-1].Op != Commit) {
				t.Fatalf("a batch of %d records, closed %t, gave %v, %v", count, closed, records, err)
			}
			got = append(got, records...)
		}
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				record := drawRecord(t)
				encoder.Append(&record)
				record.Seq = uint64(len(want) + 1)
				want = append(want, record)
				if record.Op == Commit {
					whole = len(want)
				}
			},
			"cut": func(*rapid.T) { cut() },
			"rollback": func(*rapid.T) {
				encoder.Rollback()
				want = want[:max(whole, len(got))]
			},
		})
		cut()
		cut()
		if len(got) != len(want) || (len(got) > 0 && !reflect.DeepEqual(got, want)) {
			t.Fatalf("decoded %v, want %v", got, want)
		}
	})
}

func TestRowKeepsEmptyNullAndAbsentApart(t *testing.T) {
	got := Row(nil).AppendData(nil).AppendNull().AppendAbsent().AppendData([]byte("x")).Values(nil)
	want := []Value{{Data: []byte{}}, {State: Null}, {State: Absent}, {Data: []byte("x")}}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// storedBatch is format 1 as data folders hold it: an insert of the row "hi", and a commit.
var storedBatch = []byte{1, 0x52, 1, 1, 5, 7, 0, 0, 0, 0, 0, 0, 9, 0, 3, 4, 'h', 'i', 10}

func TestStoredFormatStaysReadable(t *testing.T) {
	got, err := Decode(nil, storedBatch, 4, testDefinitions)
	origin := &Origin{Time: time.UnixMicro(5), Transaction: 7}
	want := []Record{
		{Op: Insert, Seq: 4, Table: testTables[0], Offset: 9, After: Row(nil).AppendData([]byte("hi")), Origin: origin},
		{Op: Commit, Seq: 5},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, %v; want %v", got, err, want)
	}
	if _, err := Decode(nil, storedBatch[:len(storedBatch)-2], 1, testDefinitions); !errors.Is(err, ErrCorrupt) {
		t.Fatalf("a short batch gave %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(storedBatch)
	f.Fuzz(func(t *testing.T, batch []byte) {
		records, _ := Decode(nil, batch, 1, testDefinitions)
		for _, record := range records {
			for _, row := range []Row{record.Before, record.After} {
				if row != nil && len(row.Values(nil)) != len(record.Table.Columns) {
					t.Fatalf("the row %v doesn't fit its table", row)
				}
			}
		}
	})
}

func benchmarkBatch(encoder *Encoder, buffer []byte) []byte {
	row := Row(nil).AppendData([]byte("123456")).AppendData([]byte("-42")).AppendData(bytes.Repeat([]byte("x"), 84))
	record := Record{Op: Update, Table: testTables[1], After: row, Origin: &Origin{Time: time.UnixMicro(1_700_000_000_000_000)}}
	for range 1000 {
		record.Origin.Transaction++
		encoder.Append(&record)
		encoder.Append(&Record{Op: Commit})
	}
	batch, _ := encoder.Cut(buffer[:0])
	return batch
}

func BenchmarkEncodeThousandTransactions(b *testing.B) {
	var encoder Encoder
	var batch []byte
	for b.Loop() {
		batch = benchmarkBatch(&encoder, batch)
	}
}

func BenchmarkDecodeThousandTransactions(b *testing.B) {
	batch := benchmarkBatch(new(Encoder), nil)
	records := make([]Record, 0, 2000)
	for b.Loop() {
		if _, err := Decode(records, batch, 1, testDefinitions); err != nil {
			b.Fatal(err)
		}
	}
}
