package bookkeeping

import (
	"fmt"

	"rowrelay/applier"
	"rowrelay/schema"
)

// notes are the counts of one transaction.
type notes map[noteKey]applier.Note

type noteKey struct {
	table schema.TableID
	text  string
}

func (n notes) add(note applier.Note) {
	key := noteKey{note.Table, note.Text}
	note.Count += n[key].Count
	n[key] = note
}

// Note counts a way in which a table differs from the source's, from the next commit on.
func (s *Store) Note(t *Table, text string) {
	text = fmt.Sprintf("table %s: %s", t.Definition.Name, text)
	s.notes.add(applier.Note{Table: t.ID, Text: text, Count: 1, Seq: max(s.tx.Seq(), s.progress.Next().Last())})
}

// report gives the feed a transaction's notes and substitutes, once the target has taken its rows.
func (s *Store) report(counted notes, last uint64) error {
	for _, note := range s.mapper.TakeSubstitutes() {
		note.Seq = last
		counted.add(note)
	}
	for _, note := range counted {
		if err := s.feed.Note(note); err != nil {
			return err
		}
	}
	return nil
}
