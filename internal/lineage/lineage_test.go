package lineage_test

import (
	"slices"
	"testing"

	"rowrelay/internal/lineage"
	"rowrelay/schema"
)

var brackets = lineage.Register(lineage.Dialect{
	Engine:    "brackets",
	QuoteName: func(name schema.Name) string { return "[" + name.Namespace + "].[" + name.Local + "]" },
})

func tableIn(server string) lineage.Table {
	return lineage.Table{Server: brackets.Server(server), Name: schema.Name{Namespace: "shop", Local: "items"}}
}

func link(from, to string) lineage.Link {
	return lineage.Link{From: tableIn(from), To: tableIn(to), Owner: from + to}
}

// post returns the view of a server in which a feed has been posted.
func post(server string, feed lineage.Feed) *lineage.View {
	view := &lineage.View{Server: brackets.Server(server)}
	view.Add(lineage.Decode("", "a comment\n"+lineage.Encode([]lineage.Feed{feed})))
	return view
}

func TestALoopIsFoundThroughOtherPipelines(t *testing.T) {
	second := post("b", lineage.Feed{Link: link("a", "b")}).Trace(link("b", "c"))
	view := post("c", second)
	if loop := view.Trace(link("c", "a")).Loop(); !slices.Equal(loop, []lineage.Link{link("a", "b"), link("b", "c")}) {
		t.Errorf("the loop is %v", loop)
	}
	if loop := view.Trace(link("c", "d")).Loop(); loop != nil {
		t.Errorf("a chain is taken for the loop %v", loop)
	}
	if loop := post("clone", second).Trace(link("clone", "a")).Loop(); loop != nil {
		t.Errorf("a clone's feeds close the loop %v", loop)
	}
}

func TestAWithdrawalIsInTheTargetsDialect(t *testing.T) {
	l := lineage.Link{To: tableIn("b"), Namespace: "shop", Owner: `o'\k`}
	const want = "DELETE FROM [shop].[_rowrelay_tables] WHERE log = 'lineage' AND target = 'o''k'"
	if got := l.Withdrawal(); got != want {
		t.Errorf("got %s", got)
	}
}

func TestWhichTargetsMayShareTheSourcesTables(t *testing.T) {
	own, other := brackets.Server("a"), brackets.Server("b")
	for _, c := range []struct {
		view   lineage.View
		target lineage.Server
		want   bool
	}{
		{lineage.View{Server: own}, own, false},
		{lineage.View{Server: own, AllowsLocalTarget: true}, own, true},
		{lineage.View{Server: own, AllowsLocalTarget: true}, other, false},
		{lineage.View{Server: own, AllowsLocalTarget: true, IsReplica: true}, other, true},
		{lineage.View{Server: own, AllowsLocalTarget: true, IsReplica: true}, lineage.Dialect{Engine: "other"}.Server("b"), false},
	} {
		if got := c.view.MayShareTables(c.target); got != c.want {
			t.Errorf("%+v and %s: got %t", c.view, c.target, got)
		}
	}
}
