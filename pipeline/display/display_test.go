package display_test

import (
	"os/exec"
	"strings"
	"testing"

	"rowrelay/pipeline/display"
	"rowrelay/pipeline/internal/parttest"
	"rowrelay/pipeline/state"
	"rowrelay/pipeline/transform"
	"rowrelay/replicator"
	"rowrelay/schema"
)

func TestPrintedNamePicksItsTableThroughAShell(t *testing.T) {
	var tables []*schema.Table
	for i, name := range []string{"x1", "x[1]", "x*", "it's $HOME", "größe"} {
		tables = append(tables, parttest.Table(schema.TableID(i+1), name))
	}
	for _, table := range tables {
		command := display.TargetName{Pipeline: "shop", Target: "db"}.ResyncCommand(table.Name)
		_, word, _ := strings.Cut(strings.Trim(command, `"`), "--table ")
		typed, err := exec.Command("sh", "-c", "printf %s "+word).Output()
		parttest.Must(t, err)
		picked, err := state.Pick(tables, []string{string(typed)})
		parttest.Must(t, err)
		if len(picked) != 1 || picked[0] != table {
			t.Errorf("%s picks %v", typed, picked)
		}
	}
}

func TestPagesShowTheLatestOrTheNextChangesWithoutExcludedValues(t *testing.T) {
	r := parttest.New(t, parttest.Database)
	items := r.Create(1, "items")
	others := r.Create(2, "others")
	for id := 1; id <= 3; id++ {
		r.Transact(parttest.Insert(items, id, "secret"), parttest.Insert(others, 10+id, "plain"))
	}
	read := func(query display.Query) (page display.Page, ids string) {
		concealer := transform.NewConcealer(replicator.Filter{ExcludeColumns: []string{"items.note"}})
		query.Tables = []string{"items"}
		query.Limit = 2
		page, err := display.ReadPage(t.Context(), r.State, r.Log, concealer, query)
		parttest.Must(t, err)
		for _, change := range page.Changes {
			ids += *change.After["id"]
			if len(change.After) != 1 {
				t.Errorf("a change shows %v", change.After)
			}
		}
		return page, ids
	}
	_, latest := read(display.Query{})
	page, first := read(display.Query{After: new(uint64(0))})
	_, second := read(display.Query{After: &page.Position})
	if latest != "23" || first != "12" || second != "3" {
		t.Fatalf("the latest are %s, and the pages %s and %s", latest, first, second)
	}
}
