package check

import (
	"errors"
	"slices"

	"rowrelay/applier/internal/findings"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// convert notes what is wrong with each of a row's values, and reports whether a copy would send the row.
func (t *trial) convert(row schema.Row) bool {
	passed := true
	t.values = row.Values(t.values[:0])
	t.packBytes = 0
	for p, value := range t.values {
		if t.layout.Columns[p].Computed {
			continue
		}
		if value.State == schema.Present {
			passed = t.passesValue(row, p, value.Data) && passed
		} else {
			passed = t.passesNull(row, p) && passed
		}
	}
	return passed && t.passesSize(row, findings.WholeRow, "the pack that holds the row's virtual columns", t.packBytes)
}

func (t *trial) problem(position int, kind string) findings.Problem {
	return findings.Problem{Table: t.source, Position: position, Kind: kind}
}

func (t *trial) passesNull(row schema.Row, position int) bool {
	column := &t.layout.Columns[position]
	rule := t.rules.Columns[column.Name]
	if !column.FillsNull && !rule.NotNull {
		return true
	}
	t.tally.Add(t.problem(position, "null"), row, func() findings.Finding {
		if column.FillsNull {
			return findings.Finding{Cause: layout.ErrFilledNull.Error(), Cure: layout.CureFor(layout.RefuseValue(layout.ErrFilledNull))}
		}
		finding := findings.Finding{Cause: "the target's column is NOT NULL", Cure: "change the rows at the source, or allow NULL there"}
		if rule.AllowNull != "" {
			finding.Cure = "change the rows at the source, or run: " + rule.AllowNull
		}
		return t.unlessTriggered(finding, column.Name)
	})
	return false
}

// unlessTriggered is for a finding that a trigger could prevent, by changing one of some columns first.
func (t *trial) unlessTriggered(finding findings.Finding, columns ...string) findings.Finding {
	if t.rules.Opaque || slices.ContainsFunc(columns, t.rules.MayChange) {
		finding.Cure = "unless a trigger sees to that, " + finding.Cure
		finding.Warning = true
	}
	return finding
}

func (t *trial) passesValue(row schema.Row, position int, raw []byte) bool {
	column := &t.layout.Columns[position]
	data, outcome, err := column.Convert(t.data[:0], raw)
	t.data = data
	if err != nil {
		t.tally.Add(t.problem(position, "refused"), row, func() findings.Finding {
			return findings.Finding{Cause: failure.OneLine(err), Cure: t.cureForValue(position, raw)}
		})
		return false
	}
	if !t.passesSize(row, position, "the value", len(data)) {
		return false
	}
	if column.Packed() {
		t.packBytes += column.SlotBytes(len(data))
	}
	if outcome&typemap.Substituted != 0 {
		t.tally.Add(t.problem(position, "substitute"), row, func() findings.Finding { return t.explainSubstitute(position, raw) })
		return !t.layout.IsStrict()
	}
	return true
}

func (t *trial) passesSize(row schema.Row, position int, what string, size int) bool {
	refusal := fault.Of(t.conn.CheckSize(what, size))
	if refusal == nil {
		return true
	}
	t.tally.Add(t.problem(position, "size"), row, func() findings.Finding {
		return findings.Finding{Cause: refusal.Cause.Error(), Cure: refusal.Cure}
	})
	return false
}

func (t *trial) explainSubstitute(position int, raw []byte) findings.Finding {
	cause := layout.NoEqual{}.Error()
	refusal, is := errors.AsType[layout.NoEqual](t.layout.Substitute(position, raw, 0))
	if is {
		return findings.Finding{Cause: cause, Cure: refusal.Cure + ", or change the rows at the source"}
	}
	cure := "since strict is false, it gets a substitute (" + t.layout.Columns[position].Substitute + ")"
	return findings.Finding{Cause: cause, Cure: cure, Warning: true}
}

// cureForValue offers a wider column if the one that rowrelay would have made holds the value.
func (t *trial) cureForValue(position int, raw []byte) string {
	const atSource = "change the rows at the source, or "
	column := &t.layout.Columns[position]
	if !t.layout.OwnTypeHolds(position, raw) || column.Existing.Type == "" {
		return atSource + "exclude the column"
	}
	wider := t.layout.WiderFor(position, raw)
	if wider == column.Existing.Type {
		wider = ""
	}
	return atSource + cureByType(t.rules.Columns[column.Name], wider, t.layout.Mapped(position).Type)
}

// literals returns some of a row's values as SQL, unless the target refuses one.
func (t *trial) literals(positions []int, row schema.Row) (all []string, has bool) {
	values := row.Values(nil)
	for _, p := range positions {
		literal, err := t.layout.Literal(p, values[p])
		if err != nil {
			return nil, false
		}
		all = append(all, literal)
	}
	return all, true
}

// columnList returns the quoted names at some positions, in brackets.
func (t *trial) columnList(positions []int) string {
	return "(" + sqltext.List(t.layout.Names(positions)) + ")"
}
