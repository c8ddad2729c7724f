package verify

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"rowrelay/applier"
	"rowrelay/internal/codec"
	"rowrelay/pipeline/state"
	"rowrelay/pipeline/verify/rowdiff"
	"rowrelay/schema"
)

// shownDifferences is how many of a table's are reported one by one.
const shownDifferences = 100

// SubstitutesCure is for a strict target that holds substitutes from the time before it was strict.
const SubstitutesCure = `change those values at the source, or widen the target's columns and run "rowrelay verify --repair", or ` +
	applier.AllowSubstitutes

// Report is what a comparison has found.
type Report struct {
	Result  state.Verdict  `json:"result"`
	Targets []TargetReport `json:"targets"`
}

// TargetReport is the part of a report about one target.
type TargetReport struct {
	Name string `json:"name"`
	state.Verified
	Tables []TableReport `json:"tables"`
}

// TableReport is the part of a report about one table. After a repair its result
// is that of a second comparison, and its differences are those of the first.
type TableReport struct {
	Table  string        `json:"table"`
	Result state.Verdict `json:"result"`
	// Error says why it couldn't be compared, or what is wrong with it as a whole.
	Error string `json:"error"`
	// Position is the record of the log at which it was compared.
	Position    uint64          `json:"position"`
	Rows        int64           `json:"rows"`
	Changed     int64           `json:"changed"`
	Missing     int64           `json:"missing"`
	Extra       int64           `json:"extra"`
	Differences []RowDifference `json:"differences"`
	Repaired    bool            `json:"repaired"`
	// MissingColumns are the source's, less the excluded ones, that the target lacks or doesn't get. With any, no rows are compared.
	MissingColumns []string `json:"missing_columns"`
	// Substitutes are those in the rows that don't differ otherwise.
	Substitutes []ColumnSubstitutes `json:"substitutes"`
}

// RowDifference is a row that a target has otherwise than the source.
type RowDifference struct {
	Kind    rowdiff.Kind `json:"kind"`
	Key     string       `json:"key"`
	Columns []string     `json:"columns"`
}

// ColumnSubstitutes counts the substitutes that a target holds in one column.
type ColumnSubstitutes struct {
	Column string `json:"column"`
	Count  int64  `json:"count"`
	// Key is the key of one of the rows.
	Key string `json:"key"`
}

// add judges a table's substitutes last, since a repair has nothing better to write in their place.
func (r *TargetReport) add(t TableReport, strict bool) {
	// A table that lacks a column differs, though no row was compared.
	differences := max(1, t.Changed+t.Missing+t.Extra)
	switch {
	case t.Repaired:
		r.Repaired += differences
	case t.Result == state.Different:
		r.Differences += differences
	case t.Result == state.Unknown && r.Error == "":
		r.Error = t.Table + ": " + t.Error
	}
	for _, column := range t.Substitutes {
		r.Substitutes += column.Count
		t.Result = t.Result.And(state.Substituted)
		if strict {
			t.Result = state.Different
		}
	}
	r.Tables = append(r.Tables, t)
	r.Result = r.Result.And(t.Result)
	r.Rows += t.Rows
}

// comparison is what the rounds over one table have found.
type comparison struct {
	table    *schema.Table
	outcome  rowdiff.Outcome
	position uint64
	// lacking says what the target lacks, if that is the table or a column.
	lacking        string
	missingColumns []string
	// repaired says that repairs have been sent for all its differences.
	repaired bool
}

// lackColumns notes columns of the source's that the target doesn't get.
func (c *comparison) lackColumns(reason string, names []string) {
	c.missingColumns = names
	c.lacking = reason + ": " + strings.Join(names, ", ")
}

func (c *comparison) verdict() state.Verdict {
	switch {
	case c.lacking != "" || len(c.outcome.Listed) > 0:
		return state.Different
	case c.outcome.Undecided() > 0 || c.outcome.Overflowed:
		return state.Unknown
	}
	return state.Equal
}

// report is given the error that ended the comparison, if any. A difference that was found before that still counts.
func (c *comparison) report(name schema.Name, err error) TableReport {
	report := TableReport{
		Table:          name.String(),
		Result:         c.verdict(),
		Error:          c.lacking,
		Position:       c.position,
		Rows:           c.outcome.Rows,
		Changed:        c.outcome.Counts[rowdiff.Changed],
		Missing:        c.outcome.Counts[rowdiff.Missing],
		Extra:          c.outcome.Counts[rowdiff.Extra],
		Differences:    c.differences(),
		MissingColumns: append([]string{}, c.missingColumns...),
		Substitutes:    c.substitutes(),
	}
	switch {
	case err != nil && report.Result != state.Different:
		report.Result = state.Unknown
		report.Error = err.Error()
	case report.Result == state.Unknown:
		report.Error = "some rows kept changing in ways that the source's log doesn't show; try again"
	}
	return report
}

func (c *comparison) differences() []RowDifference {
	all := []RowDifference{}
	for _, d := range c.outcome.Listed[:min(len(c.outcome.Listed), shownDifferences)] {
		showKey := codec.ShowKey
		if d.Kind == rowdiff.Extra {
			showKey = codec.ShowTargetKey
		}
		difference := RowDifference{Kind: d.Kind, Key: showKey(c.table, d.Row), Columns: []string{}}
		for _, position := range d.Columns {
			difference.Columns = append(difference.Columns, c.table.Columns[position].Name)
		}
		all = append(all, difference)
	}
	// Shorter keys come first, which puts numbers in their order.
	slices.SortFunc(all, func(a, b RowDifference) int {
		return cmp.Or(cmp.Compare(len(a.Key), len(b.Key)), cmp.Compare(a.Key, b.Key))
	})
	return all
}

func (c *comparison) substitutes() []ColumnSubstitutes {
	all := []ColumnSubstitutes{}
	for _, position := range slices.Sorted(maps.Keys(c.outcome.Substitutes)) {
		found := c.outcome.Substitutes[position]
		key := codec.ShowKey(c.table, found.Row)
		all = append(all, ColumnSubstitutes{Column: c.table.Columns[position].Name, Count: found.Count, Key: key})
	}
	return all
}
