package transform_test

import (
	"bytes"
	"slices"
	"testing"

	"rowrelay/pipeline/internal/parttest"
	"rowrelay/pipeline/transform"
	"rowrelay/replicator"
	"rowrelay/schema"
)

func TestWithheldValuesNeverReachTheLog(t *testing.T) {
	items := parttest.Table(1, "items")
	items.Columns[1].Withheld = true
	original := parttest.Change(schema.Update, items, parttest.Row(1, "old"), parttest.Row(1, "new"))
	logged := transform.Withhold(&original)
	want := schema.Row{}.AppendData([]byte("1")).Append(schema.Value{State: schema.Null})
	if !bytes.Equal(logged.Before, want) || !bytes.Equal(logged.After, want) || !bytes.Contains(original.After, []byte("new")) {
		t.Fatalf("the log gets %q and %q", logged.Before, logged.After)
	}
}

func TestExclusionsHoldForWhatWasLoggedBeforeThem(t *testing.T) {
	items := parttest.Table(1, "items")
	secrets := parttest.Table(2, "secrets")
	concealer := transform.NewConcealer(replicator.Filter{ExcludeTables: []string{"secrets"}, ExcludeColumns: []string{"items.note"}})
	kept, err := concealer.Exclude([]schema.Record{
		parttest.Insert(items, 1, "a"),
		parttest.Insert(secrets, 2, "b"),
		{Op: schema.CopyEnd, Table: secrets},
		{Op: schema.Commit},
	})
	if err != nil || len(kept) != 3 || !slices.Equal(parttest.Inserted(kept), []int{1}) {
		t.Fatalf("kept %+v, %v", kept, err)
	}
	if columns := kept[0].Table.Columns; columns[0].Withheld || !columns[1].Withheld || items.Columns[1].Withheld {
		t.Fatalf("the columns are %+v, and in the log %+v", columns, items.Columns)
	}
}
