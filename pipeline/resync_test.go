package pipeline

import (
	"os/exec"
	"slices"
	"testing"

	"rowrelay/schema"
)

func TestPrintedNamePicksItsTableThroughAShell(t *testing.T) {
	var tables []*schema.Table
	for i, name := range []string{"x1", "x[1]", "x*", "it's $HOME", "größe"} {
		tables = append(tables, &schema.Table{ID: schema.TableID(i + 1), Name: schema.Name{Namespace: "public", Local: name}})
	}
	for _, table := range tables {
		typed, err := exec.Command("sh", "-c", "printf %s "+shellWord(table.Name)).Output()
		must(t, err)
		picked, err := pick(slices.Clone(tables), []string{string(typed)})
		must(t, err)
		if len(picked) != 1 || picked[0] != table {
			t.Errorf("%s picks %v", typed, picked)
		}
	}
}
