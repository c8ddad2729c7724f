package events

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"rowrelay/applier"
	"rowrelay/schema"
)

// notePause is the least time between notes while more are coming, since each is a write to the log's store.
const notePause = 200 * time.Millisecond

// omission is something that the events of a record leave out. A gap has no column and no reason.
type omission struct {
	seq            uint64
	table          *schema.Table
	column, reason string
}

func (o omission) text() string {
	if o.reason == "" {
		return fmt.Sprintf("gap in the events of table %q: a foreign key's cascade may have changed rows that the source doesn't log; "+
			"repeat the cascade in the receiver, or change the child rows in the application", o.table.Name)
	}
	return fmt.Sprintf("column %q of table %q: %s", o.column, o.table.Name, o.reason)
}

// notingFeed notes the omissions of records just before those count as delivered,
// so that a record is counted once however often it is sent.
type notingFeed struct {
	applier.Feed

	mu        sync.Mutex
	omissions []omission // in the log's order
	// noted is when the last note was written.
	noted time.Time
	// The target has all up to reached, and the feed has been told of all up to told.
	reached, told schema.Position
}

func (f *notingFeed) add(o omission) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.omissions = append(f.omissions, o)
}

// forget drops the omissions of a record that won't be sent.
func (f *notingFeed) forget(seq uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.omissions = f.omissions[:f.upTo(seq-1)]
}

// upTo returns how many omissions are of the records up to seq.
func (f *notingFeed) upTo(seq uint64) int {
	count, _ := slices.BinarySearchFunc(f.omissions, seq, func(o omission, seq uint64) int {
		if o.seq <= seq {
			return -1
		}
		return 1
	})
	return count
}

// Delivered holds the position back for up to notePause, while further omissions are on their way.
func (f *notingFeed) Delivered(position schema.Position) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reached = position
	due := f.upTo(position.Seq)
	if due > 0 && due < len(f.omissions) && time.Since(f.noted) < notePause {
		f.Feed.Delivered(f.told) // which takes back a stall
		return
	}
	f.tell()
}

// Stalled first reports any position that was held back, since no Delivered may follow for long.
func (f *notingFeed) Stalled(err error) {
	f.mu.Lock()
	if f.told != f.reached {
		f.tell()
	}
	f.mu.Unlock()
	f.Feed.Stalled(err)
}

// tell notes the omissions up to reached, and then reports that position.
func (f *notingFeed) tell() {
	due := f.upTo(f.reached.Seq)
	for _, note := range notesOf(f.omissions[:due]) {
		if err := f.Note(*note); err != nil {
			f.Feed.Stalled(err)
			return
		}
		f.noted = time.Now()
	}
	f.omissions = f.omissions[due:]
	f.told = f.reached
	f.Feed.Delivered(f.told)
}

// notesOf sums omissions up by their text.
func notesOf(omissions []omission) map[string]*applier.Note {
	// Two versions of a table may have the same text.
	texts := map[omission]string{}
	notes := map[string]*applier.Note{}
	for _, o := range omissions {
		kind := omission{table: o.table, column: o.column, reason: o.reason}
		if texts[kind] == "" {
			texts[kind] = kind.text()
		}
		note := notes[texts[kind]]
		if note == nil {
			note = &applier.Note{Text: texts[kind]}
			notes[note.Text] = note
		}
		note.Table = o.table.ID
		note.Seq = o.seq
		note.Count++
		note.Records = append(note.Records, o.seq)
	}
	return notes
}
