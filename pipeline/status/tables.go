package status

import (
	"cmp"
	"slices"
	"time"

	"rowrelay/pipeline/state"
)

// firstReason is the reason shown for a copy for which none was recorded.
const firstReason = "it is new to this target"

// TableList is a pipeline's tables, by name.
type TableList struct {
	Tables []Table `json:"tables"`
}

// Table is one table's status.
type Table struct {
	Table   string        `json:"table"`
	Targets []TargetTable `json:"targets"`
}

// TargetTable is the status of a table in one target.
type TargetTable struct {
	Target string           `json:"target"`
	State  state.TableState `json:"state"`
	// Error is the target's reply while the table is refused.
	Error string `json:"error"`
	// Rows counts the rows of the last copy, or of the one under way so far.
	Rows int64 `json:"rows"`
	// Copies counts the whole ones, of which the last ended at CopiedAt.
	Copies   int        `json:"copies"`
	CopiedAt *time.Time `json:"copied_at"`
	// Reason is why the last copy was made, or the next one will be.
	Reason string `json:"reason"`
	// Gap says why the target has missed changes since.
	Gap string `json:"gap"`
}

// Tables lists the pipeline's.
func (t *Tracker) Tables() TableList {
	var reports []state.Report
	for _, target := range t.targets {
		reports = append(reports, target.Report())
	}
	list := TableList{Tables: []Table{}}
	t.options.State.View(func(v state.View) {
		for _, table := range v.LiveTables() {
			shown := Table{Table: table.Name.String()}
			for i, target := range t.targets {
				shown.Targets = append(shown.Targets, t.describeTable(target, v.ReportedTable(target.id, table.ID, reports[i])))
			}
			list.Tables = append(list.Tables, shown)
		}
	})
	slices.SortFunc(list.Tables, func(a, b Table) int { return cmp.Compare(a.Table, b.Table) })
	return list
}

func (t *Tracker) describeTable(target *target, copied state.TargetTable) TargetTable {
	shown := TargetTable{
		Target: target.name.Target,
		State:  copied.State(),
		Error:  copied.Refusal,
		Rows:   copied.Rows,
		Copies: copied.Copies,
		Reason: cmp.Or(copied.Reason, firstReason),
		Gap:    copied.Gap,
	}
	if copied.IsCopying() {
		shown.Rows = t.options.Source.Copies().Rows(copied.Table)
	}
	if !copied.Copied.IsZero() {
		shown.CopiedAt = &copied.Copied
	}
	return shown
}
