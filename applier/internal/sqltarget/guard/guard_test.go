package guard

import (
	"fmt"
	"io"
	"testing"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/checkpoint"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/schema"
)

type engine struct{ dialect.Conn }

func (engine) Traits() *dialect.Traits {
	return &dialect.Traits{AsReplica: []string{"replica"}, AsOrigin: []string{"origin"}}
}

func (engine) GuardTriggers(sum catalog.TriggerSum) string  { return fmt.Sprint("triggers ", sum.Sum) }
func (engine) GuardColumns(sums []catalog.ColumnSum) string { return fmt.Sprint("columns ", len(sums)) }
func (engine) Classify(error) dialect.Cause                 { return dialect.Rejected }

// guarded returns guards with a table that is written as a replica and one that isn't, and a write to each.
func guarded() (g *Guards, silent, plain *rowbatch.Write) {
	g = New(engine{})
	write := func(name string, mode *Mode) *rowbatch.Write {
		l := &layout.Layout{Name: schema.Name{Local: name}, ColumnSum: catalog.ColumnSum{Table: name}}
		mode.Triggers = catalog.TriggerSum{Tables: []string{name}, Sum: 10}
		g.SetMode(l.Name, mode)
		return &rowbatch.Write{SQL: name, Layout: l}
	}
	return g, write("silent", &Mode{Replica: true}), write("plain", &Mode{})
}

func spell(writes []*rowbatch.Write) string {
	var all []string
	for _, w := range writes {
		all = append(all, w.SQL)
	}
	return sqltext.List(all)
}

func TestWritesGetTheirRolesAndGuards(t *testing.T) {
	g, silent, plain := guarded()
	got := spell(g.Wrap([]*rowbatch.Write{silent, silent, plain, silent}, 1))
	if got != "replica, silent, silent, origin, plain, replica, silent, origin, triggers 20, columns 2" {
		t.Errorf("got %s", got)
	}
}

func TestGuardIsLiftedOnlyIfTheReplayTripsItToo(t *testing.T) {
	g, _, plain := guarded()
	writes := []*rowbatch.Write{plain}
	if g.Tripped(plain.Fail(0, 0, io.EOF), checkpoint.Checkpoint{}, 5) {
		t.Fatal("a refused row counts as a guard")
	}
	tripped := g.Wrap(writes, 5)[1].Fail(0, 0, io.EOF)
	for _, want := range []string{"plain, triggers 10, columns 1", "plain"} {
		if !g.Tripped(tripped, checkpoint.Checkpoint{}, 5) {
			t.Fatal("the guard's failure isn't recognized")
		}
		if got := spell(g.Wrap(writes, 5)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if len(g.Wrap(writes, 6)) != 3 {
		t.Error("a later record has no guards")
	}
}
