package scan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/fake"
	"rowrelay/schema"
)

func keyedTable() Table {
	id := schema.Column{Name: "id", Type: schema.Type{Kind: schema.Text}}
	def := &schema.Table{Columns: []schema.Column{id, {Name: "v"}}, Key: []int{0}}
	return Table{def, fake.Catalog(fake.Class(100, "a", "id", "v")).Table(100)}
}

func TestASpanIsReadUnderThePublicationsFilter(t *testing.T) {
	table := keyedTable()
	if got := table.spanSQL(replicator.Span{}); got != `COPY "public"."a" ("id", "v") TO STDOUT` {
		t.Errorf("the whole table: %s", got)
	}
	table.Published.Filter = "v > 0"
	got := table.spanSQL(replicator.Span{Limit: 5, After: schema.Row(nil).AppendData([]byte("it's"))})
	const want = `COPY (SELECT "id", "v" FROM ONLY "public"."a" WHERE (v > 0) AND (("id") > ('it''s')) ORDER BY "id" LIMIT 5) TO STDOUT`
	if got != want {
		t.Errorf("a chunk: %s", got)
	}
}

func TestATextKeyDoesNotSortInAnAmbiguousEncoding(t *testing.T) {
	for encoding, want := range map[string]bool{"UTF8": true, "EUC_JP": false} {
		if got := (Order{Encoding: encoding}).Sorts(keyedTable().Def); got != want {
			t.Errorf("%s: sorts is %t", encoding, got)
		}
	}
}

func TestAReadWaitsUntilStreamedTransactionsAreVisible(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var unseen Unseen
		unseen.Add(5, 7)
		unseen.Forget(catalog.ParseVisibility("6:6:"))
		snapshots := fake.Answers{{"7:7:"}, {"7:9:7"}, {"9:9:"}, {"unasked"}}
		if err := unseen.await(t.Context(), &snapshots); err != nil || len(snapshots) != 1 {
			t.Errorf("got %v, with %d snapshots left", err, len(snapshots))
		}
		snapshots = slices.Repeat(fake.Answers{{"7:9:7"}}, 100)
		if err := unseen.await(t.Context(), &snapshots); !strings.Contains(fmt.Sprint(err), "transaction 7 may have been streamed") {
			t.Errorf("a commit that stays invisible gives %v", err)
		}
	})
}

func TestOnlyTheFirstWritersAreWaitedFor(t *testing.T) {
	warnings := fake.Warnings{}
	writers := NewEarlyWriters(&fake.Answers{{[]uint32{5, 6}}, {[]uint32{6, 7}}, {[]uint32{7, 8}}}, warnings)
	for i, want := range []struct{ remain, warns bool }{{true, false}, {true, true}, {false, false}} {
		remain, err := writers.Remain(t.Context(), keyedTable().Table, "id")
		if err != nil || remain != want.remain || strings.Contains(warnings.String(), "transaction 6") != want.warns {
			t.Errorf("call %d: %t, %v, with the warnings %q", i, remain, err, warnings)
		}
	}
}
