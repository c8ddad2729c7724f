// Package findings counts the rows in which a check finds the same problem, and names the first few.
package findings

import (
	"errors"
	"fmt"
	"strings"

	"rowrelay/internal/codec"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// WholeRow is the position of a problem that no one column has.
const WholeRow = -1

const (
	maxExamples = 3
	// longestValue is how many characters of a value are shown.
	longestValue = 60
)

// Problem is what rows are counted by.
type Problem struct {
	Table    *schema.Table
	Position int
	// Kind tells a column's problems apart.
	Kind string
}

// Finding is a problem with its rows.
type Finding struct {
	// Cause and Cure come from the first row's fault.
	Cause, Cure string
	// Warning says that the problem wouldn't hold the target.
	Warning bool
	// Partial says that more rows may have it than were counted.
	Partial bool

	problem  Problem
	rows     int
	examples []string
}

// Tally holds findings in the order of their first rows. Its zero value is ready for use.
type Tally struct {
	byProblem map[Problem]*Finding
	all       []*Finding
}

// Add counts a row. It calls explain only for a problem's first.
func (t *Tally) Add(problem Problem, row schema.Row, explain func() Finding) *Finding {
	finding := t.byProblem[problem]
	if finding == nil {
		finding = new(explain())
		finding.problem = problem
		if t.byProblem == nil {
			t.byProblem = map[Problem]*Finding{}
		}
		t.byProblem[problem] = finding
		t.all = append(t.all, finding)
	}
	finding.rows++
	if len(finding.examples) < maxExamples {
		finding.examples = append(finding.examples, example(problem, row))
	}
	return finding
}

func example(problem Problem, row schema.Row) string {
	key := codec.ShowKey(problem.Table, row)
	if problem.Position == WholeRow {
		return key
	}
	column := problem.Table.Columns[problem.Position]
	v := row.Values(nil)[problem.Position]
	switch {
	case column.Masked:
		return key
	case v.State != schema.Present:
		return key + " with NULL"
	}
	text := []rune(codec.Show(problem.Table.Engine, column.Type, v.Data[:min(len(v.Data), 4*longestValue+4)]))
	if len(text) > longestValue {
		return fmt.Sprintf("%s with %q... (%d bytes)", key, string(text[:longestValue]), len(v.Data))
	}
	return fmt.Sprintf("%s with %q", key, string(text))
}

// Report returns one warning or fault for each finding.
func (t *Tally) Report() (warnings []string, err error) {
	var faults []error
	for _, finding := range t.all {
		refusal := fault.Refused(errors.New(finding.describe()), finding.Cure)
		if finding.Warning {
			warnings = append(warnings, refusal.Error())
		} else {
			faults = append(faults, refusal)
		}
	}
	return warnings, errors.Join(faults...)
}

func (f *Finding) describe() string {
	table := f.problem.Table
	where := "table " + table.Name.String()
	if f.problem.Position != WholeRow {
		where += ", column " + table.Columns[f.problem.Position].Name
	}
	count := fmt.Sprintf("%d rows", f.rows)
	if f.rows == 1 {
		count = "1 row"
	}
	if f.Partial {
		count = "at least " + count
	}
	if f.rows > len(f.examples) {
		count += ", such as"
	} else {
		count += ":"
	}
	return fmt.Sprintf("%s: %s, in %s %s", where, f.Cause, count, strings.Join(f.examples, ", "))
}
