package pipeline

import (
	"cmp"
	"slices"
	"time"
)

// TableList is a pipeline's tables, by name.
type TableList struct {
	Tables []TableStatus `json:"tables"`
}

// TableStatus is one table's.
type TableStatus struct {
	Table   string          `json:"table"`
	Targets []ReplicaStatus `json:"targets"`
}

// ReplicaStatus is that of a table in one target.
type ReplicaStatus struct {
	Target string     `json:"target"`
	State  TableState `json:"state"`
	// Error is the target's reply while the table is refused.
	Error string `json:"error"`
	// Rows are those of the last copy, or of the one under way so far.
	Rows int64 `json:"rows"`
	// Copies counts the whole ones, of which the last ended at CopiedAt.
	Copies   int        `json:"copies"`
	CopiedAt *time.Time `json:"copied_at"`
	// Reason is why the last copy was made, or the next one will be.
	Reason string `json:"reason"`
	// Gap says why the target has missed changes since.
	Gap string `json:"gap"`
}

// firstReason is that of a copy for which none was recorded.
const firstReason = "it is new to this target"

// Tables lists a pipeline's.
func (s *Supervisor) Tables(name string) (TableList, error) {
	p, err := s.running(name)
	if err != nil {
		return TableList{}, err
	}
	list := TableList{Tables: []TableStatus{}}
	var words []report
	for _, d := range p.deliveries {
		words = append(words, d.report())
	}
	p.ledger.read(func() {
		for _, table := range p.ledger.liveTables() {
			status := TableStatus{Table: table.Name.String()}
			for i, d := range p.deliveries {
				status.Targets = append(status.Targets, d.describeReplica(p.ledger.replicaOf(d.id, table.ID, words[i])))
			}
			list.Tables = append(list.Tables, status)
		}
	})
	slices.SortFunc(list.Tables, func(a, b TableStatus) int { return cmp.Compare(a.Table, b.Table) })
	return list, nil
}

func (d *delivery) describeReplica(r replica) ReplicaStatus {
	status := ReplicaStatus{
		Target: d.config.Name, State: r.state(), Error: r.Refusal, Gap: r.Gap,
		Rows: r.Rows, Copies: r.Copies, Reason: cmp.Or(r.Reason, firstReason),
	}
	if r.underWay() {
		status.Rows = d.pipeline.progress.of(r.Table).rows.Load()
	}
	if !r.Copied.IsZero() {
		status.CopiedAt = &r.Copied
	}
	return status
}
