package deadletter

import (
	"cmp"
	"errors"
	"slices"

	"rowrelay/pipeline/display"
	"rowrelay/pipeline/state"
	"rowrelay/pipeline/transform"
)

// Entry is a dead letter as people read it.
type Entry struct {
	display.RowChange
	Target string `json:"target"`
	Error  string `json:"error"`
	// Superseded says that the row may have changed since, so that a retry would overwrite something newer.
	Superseded bool `json:"superseded"`
	Retrying   bool `json:"retrying"`
}

// List returns about limit dead letters past a position, oldest first. It returns all that have the
// last one's position, since the next page starts past that.
func List(queues []*Queue, concealer *transform.Concealer, after uint64, limit int) ([]Entry, error) {
	queueOf := map[string]*Queue{}
	var parked []state.DeadLetter
	for _, q := range queues {
		queueOf[q.options.ID] = q
		parked = append(parked, q.Parked()...)
	}
	parked = slices.DeleteFunc(parked, func(d state.DeadLetter) bool { return d.Seq <= after })
	slices.SortStableFunc(parked, func(a, b state.DeadLetter) int { return cmp.Compare(a.Seq, b.Seq) })

	entries := []Entry{}
	for i, d := range parked {
		if i >= limit && d.Seq != parked[i-1].Seq {
			break
		}
		q := queueOf[d.Target]
		record, err := q.record(d.Key())
		if errors.Is(err, state.ErrNotFound) {
			continue // it was removed just now
		}
		if err != nil {
			return nil, err
		}
		concealer.Conceal(&record)
		entries = append(entries, Entry{
			RowChange:  display.Change(&record),
			Target:     q.options.Name.Target,
			Error:      d.Error,
			Superseded: d.SupersededAt != 0,
			Retrying:   d.IsRetried(),
		})
	}
	return entries, nil
}
