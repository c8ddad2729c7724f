package mysql

import (
	"strings"
	"testing"

	"rowrelay/schema"
)

func TestSchemaChanges(t *testing.T) {
	table := &schema.Table{
		Engine: schema.MySQL, Name: schema.Name{Namespace: "shop", Local: "t"}, Version: 2, Charset: "utf8mb4",
		Columns: []schema.Column{{Name: "id", Type: schema.Type{Kind: schema.Int, Native: "int", Base: "int"}}},
		DDL:     "ALTER TABLE t ADD id int", Logged: &schema.Logged{Offset: 7},
	}
	for op, want := range map[schema.Op]string{
		schema.Define:    `"ddl":"ALTER TABLE t ADD id int","tableChanges":[{"type":"ALTER"`,
		schema.CopyBegin: `DEFAULT CHARSET=utf8mb4","tableChanges":[{"type":"CREATE"`,
	} {
		members, shown := describeChange(&schema.Record{Op: op, Table: table}, false)
		if shown == nil || !strings.Contains(string(members), want) {
			t.Errorf("got %s, want %s in it", members, want)
		}
	}
	if members, shown := describeChange(&schema.Record{Op: schema.Define, Table: table}, true); shown != nil {
		t.Errorf("a connector that only copies sends %s", members)
	}
}

func TestTransactionIDPrefersTheGTID(t *testing.T) {
	for gtid, want := range map[string]string{"0-1-5": `"0-1-5"`, "": `"file=binlog.000001,pos=4"`} {
		record := &schema.Record{Origin: &schema.Origin{GTID: gtid, File: "binlog.000001", Transaction: 4}}
		if got := transactionID(record); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
