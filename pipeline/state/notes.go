package state

import (
	"slices"

	"rowrelay/applier"
)

// Note counts one way in which a target's rows or events differ from the source's.
type Note struct {
	Text  string `json:"text"`
	Count uint64 `json:"count"`
	// Seq is the last record counted, so that one which is sent again counts once.
	Seq uint64 `json:"seq"`
}

// AddNote adds to a count, and reports whether it is the first with its text.
func (e *Edit) AddNote(target string, added applier.Note) (isNew bool) {
	e.changeTable(target, added.Table, func(t *TargetTable) {
		known := len(t.Notes)
		t.addNote(added)
		isNew = len(t.Notes) > known
	})
	return isNew
}

// addNote ignores a note about something that the latest copy has replaced.
func (t *TargetTable) addNote(added applier.Note) {
	if added.Seq < t.Begin {
		return
	}
	at := slices.IndexFunc(t.Notes, func(n Note) bool { return n.Text == added.Text })
	// Readers of the state may still hold the old notes.
	t.Notes = slices.Clone(t.Notes)
	switch {
	case at < 0:
		t.Notes = append(t.Notes, Note{Text: added.Text, Count: added.Count, Seq: added.Seq})
	case added.Seq > t.Notes[at].Seq:
		t.Notes[at].Count += added.CountAfter(t.Notes[at].Seq)
		t.Notes[at].Seq = added.Seq
	}
}
