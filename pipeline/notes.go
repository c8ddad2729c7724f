package pipeline

import (
	"slices"

	"rowrelay/applier"
)

// note counts one way in which a target's rows or events differ from the source's.
type note struct {
	Text  string `json:"text"`
	Count uint64 `json:"count"`
	// Seq is the last record counted, so that one which is sent again counts once.
	Seq uint64 `json:"seq"`
}

// note adds to a count, unless the latest copy has replaced what it is about.
func (r *replica) note(added applier.Note) {
	if added.Seq < r.Begin {
		return
	}
	at := slices.IndexFunc(r.Notes, func(n note) bool { return n.Text == added.Text })
	// The ledger's readers may still hold the old slice.
	r.Notes = slices.Clone(r.Notes)
	switch {
	case at < 0:
		r.Notes = append(r.Notes, note{Text: added.Text, Count: added.Count, Seq: added.Seq})
	case added.Seq > r.Notes[at].Seq:
		r.Notes[at].Count += added.CountAfter(r.Notes[at].Seq)
		r.Notes[at].Seq = added.Seq
	}
}

func (f *feed) Note(added applier.Note) error {
	d := f.delivery
	return f.ledger.update(d.pipeline.ctx, func(e *edit) {
		e.changeReplica(d.id, added.Table, func(r *replica) {
			known := len(r.Notes)
			r.note(added)
			if len(r.Notes) > known {
				d.health.logger.Warn(added.Text)
			}
		})
	})
}
