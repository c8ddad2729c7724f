package history

import (
	"fmt"
	"slices"
	"strings"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator/postgres/internal/catalog"
)

// formula has the source compute a generated column that the stream lacks. The
// expression is immutable, so the answer is the value that was stored.
type formula struct {
	SQL string `json:"sql"`
	// Inputs are the attributes that are its parameters.
	Inputs []int16 `json:"inputs,omitempty"`
}

// tableOID is the number of the system column that says which table holds a row.
const tableOID = -6

func (f *formula) readsSystemColumn() bool {
	return f != nil && slices.ContainsFunc(f.Inputs, func(number int16) bool { return number < 0 })
}

// lacksInputIn reports whether a formula, which may be nil, needs an ordinary column that isn't among these.
func (f *formula) lacksInputIn(numbers []int16) bool {
	return f != nil && slices.ContainsFunc(f.Inputs, func(number int16) bool { return number > 0 && !slices.Contains(numbers, number) })
}

// formulaOf is nil for an attribute that is sent.
func formulaOf(t *catalog.Table, a *catalog.Attribute) *formula {
	if t.Published.Sends(a) {
		return nil
	}
	for _, member := range t.Members {
		// The stream doesn't say which partition a row is in.
		if own := member.Named(a.Name); !member.Partitioned && own != nil && own.Expression != a.Expression {
			return &formula{Inputs: []int16{tableOID}}
		}
	}
	var inputs []string
	for i, number := range a.Inputs {
		input := t.Live(number)
		if input == nil { // a system column
			continue
		}
		collation := ""
		if input.Collation.Local != "" {
			collation = " COLLATE " + pgdb.QuoteName(input.Collation)
		}
		inputs = append(inputs, fmt.Sprintf("$%d::%s%s AS %s", i+1, input.Type.Spelling, collation, pgdb.Quote(input.Name)))
	}
	return &formula{
		SQL:    fmt.Sprintf("SELECT (%s)::%s FROM (SELECT %s) input", a.Expression, a.Type.Spelling, strings.Join(inputs, ", ")),
		Inputs: a.Inputs,
	}
}

// Computed is a column of a [Layout] that the stream lacks, with a query for its value.
type Computed struct {
	// Column is its position in the row.
	Column int
	SQL    string
	// Inputs has the position in the tuple of each of the query's parameters, or -1 for one that isn't sent.
	Inputs []int
}

// bind is given the attribute numbers of a tuple.
func (f *formula) bind(column int, numbers []int16) Computed {
	computed := Computed{Column: column, SQL: f.SQL}
	for _, number := range f.Inputs {
		computed.Inputs = append(computed.Inputs, slices.Index(numbers, number))
	}
	return computed
}
