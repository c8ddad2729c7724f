package debezium

import (
	"encoding/json"
	"strings"
	"testing"

	"rowrelay/applier"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

func strictEncoder() *Encoder {
	return NewEncoder(Options{Format: Native("", false, applier.Names{}), Strict: true})
}

func keyedTable(engine schema.Engine, column schema.Column) *schema.Table {
	column.Name = "v"
	return &schema.Table{
		Engine: engine, Name: schema.Name{Namespace: "n", Local: "t"}, Key: []int{0},
		Columns: []schema.Column{{Name: "id", Type: integer}, column},
	}
}

// fieldOf returns the schema and the value of v, in one of an event's rows.
func fieldOf(t *testing.T, event string, at image) string {
	t.Helper()
	var parsed struct {
		Schema struct {
			Fields []struct{ Fields []json.RawMessage }
		}
		Payload struct{ Before, After struct{ V json.RawMessage } }
	}
	if err := json.Unmarshal([]byte(event), &parsed); err != nil {
		t.Fatal(err)
	}
	rows := []json.RawMessage{parsed.Payload.Before.V, parsed.Payload.After.V}
	return string(parsed.Schema.Fields[at].Fields[1]) + " " + string(rows[at])
}

func TestStrictRefusesEverySubstitute(t *testing.T) {
	for _, c := range typeCases {
		for raw, want := range c.values {
			table := keyedTable(c.engine, schema.Column{Type: c.of, Nullable: true})
			_, err := strictEncoder().Encode(&schema.Record{Op: schema.Insert, Table: table, After: row("7", raw), Origin: origin})
			if (err != nil) != strings.HasPrefix(want, "~") {
				t.Errorf("%s %s %q: got the error %v", c.of.Kind, c.of.Base, raw, err)
			}
			if err != nil {
				contains(t, fault.Of(err).Error(), "table n.t, row (id=7): column v")
				contains(t, fault.Of(err).Cure, "strict: false")
			}
		}
	}
}

func TestSchemaDepartsOnlyForTheValueThatNeedsIt(t *testing.T) {
	const (
		usual    = `{"type":"int32","optional":false,"name":"io.debezium.time.Date","version":1,"default":1,"field":"v"} `
		nullable = `{"type":"int32","optional":true,"name":"io.debezium.time.Date","version":1,"field":"v"} null`
		marked   = `{"type":"string","optional":false,"field":"v"} ` + placeholder
	)
	e := strictEncoder()
	table := keyedTable(my, schema.Column{Type: of(schema.Date), Default: &schema.Value{Data: []byte("1970-01-02")}})
	for _, c := range []struct{ before, after, wantBefore, wantAfter string }{
		{"1970-01-03", "0000-00-00", usual + "2", nullable},
		{"0000-00-00", "1970-01-03", nullable, usual + "2"},
		{absent, absent, usual + "1", marked},
		{"2021-02-31", "1970-01-03", marked, usual + "2"},
		{"1970-01-03", "1970-01-04", usual + "2", usual + "3"},
	} {
		event := encode(t, e, schema.Record{Op: schema.Update, Table: table, Before: row("1", c.before), After: row("1", c.after)})[0]
		before, after := fieldOf(t, event, inBefore), fieldOf(t, event, inAfter)
		if before != c.wantBefore || after != c.wantAfter {
			t.Errorf("%q to %q:\n%s\n%s", c.before, c.after, before, after)
		}
	}
}

func TestOldValueThatFindsTheRowIsHeld(t *testing.T) {
	for _, key := range [][]int{nil, {1}} {
		table := keyedTable(pg, schema.Column{Type: of(schema.Decimal)})
		table.Key = key
		record := schema.Record{Op: schema.Delete, Table: table, Before: row("1", "NaN"), Origin: origin}
		if _, err := strictEncoder().Encode(&record); err == nil {
			t.Errorf("with the key %v the delete could be taken for another row's", key)
		}
	}
}

func TestZeroDateInAKey(t *testing.T) {
	e := strictEncoder()
	table := keyedTable(my, schema.Column{Type: of(schema.Date)})
	table.Key = []int{1}
	messages, err := e.Encode(&schema.Record{Op: schema.Insert, Table: table, After: row("1", "0000-00-00"), Origin: origin})
	if err != nil {
		t.Fatal(err)
	}
	written, _ := e.format.Key.Append(nil, "", messages[0].Key)
	key := string(written)
	contains(t, key, `"optional":true,"name":"io.debezium.time.Date"`)
	contains(t, key, `"payload":{"v":null}`)
}
