package findings

import (
	"fmt"
	"strconv"
	"testing"

	"rowrelay/applier/internal/feedtest"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

func TestRowsAreCountedAndAFewAreNamed(t *testing.T) {
	people := &schema.Table{
		Name: schema.Name{Local: "people"}, Key: []int{0},
		Columns: []schema.Column{{Name: "id", Type: schema.Type{Kind: schema.Int}}, {Name: "secret", Masked: true}},
	}
	var tally Tally
	for id := range 4 {
		row := feedtest.Row(strconv.Itoa(id), "hunter2")
		explain := func() Finding { return Finding{Cause: fmt.Sprint("cause ", id), Cure: "cure"} }
		tally.Add(Problem{Table: people, Position: 1}, row, explain)
	}
	warnings, err := tally.Report()
	const want = "table people, column secret: cause 0, in 4 rows, such as (id=0), (id=1), (id=2)"
	if len(warnings) > 0 || err == nil || fault.Of(err).Cause.Error() != want {
		t.Errorf("got %q, %v", warnings, err)
	}
}
