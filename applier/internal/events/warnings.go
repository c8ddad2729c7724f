package events

import (
	"fmt"

	"rowrelay/applier"
	"rowrelay/schema"
)

// warning is one kind of loss in one place. A gap has no column and no reason.
type warning struct {
	table          schema.Name
	column, reason string
}

// Warnings counts what the events leave out. It outlives a feed, and counts a
// record once however often it is sent.
type Warnings struct {
	log     string
	counts  map[warning]uint64
	changed map[warning]bool
	// counted is the last record seen, and repeat says that the current one was seen before.
	counted schema.Position
	repeat  bool
}

// start prepares for a new feed, which is shown the warnings so far.
func (w *Warnings) start(log string) {
	if w.counts == nil || w.log != log {
		*w = Warnings{log: log, counts: map[warning]uint64{}, changed: map[warning]bool{}}
	}
	for key := range w.counts {
		w.changed[key] = true
	}
}

// note is called with each record before it is encoded.
func (w *Warnings) note(epoch uint64, record *schema.Record) {
	w.repeat = epoch < w.counted.Epoch || epoch == w.counted.Epoch && record.Seq <= w.counted.Seq
	if !w.repeat {
		w.counted = schema.Position{Epoch: epoch, Seq: record.Seq}
	}
	if record.Op == schema.Cascade {
		w.count(warning{table: record.Table.Name})
	}
}

func (w *Warnings) substituted(table *schema.Table, column, reason string) {
	w.count(warning{table.Name, column, reason})
}

func (w *Warnings) count(key warning) {
	if !w.repeat {
		w.counts[key]++
		w.changed[key] = true
	}
}

func (w *Warnings) show(feed applier.Feed) {
	for key := range w.changed {
		if key.reason == "" {
			feed.Warn(fmt.Sprintf("gap %q", key.table), fmt.Sprintf(
				"gap in the events of table %q: a foreign key's cascade may have changed rows that the source doesn't log (count: %d); "+
					"repeat the cascade in the receiver, or change the child rows in the application", key.table, w.counts[key]))
			continue
		}
		place := fmt.Sprintf("column %q of table %q: %s", key.column, key.table, key.reason)
		feed.Warn(place, fmt.Sprintf("%s (count: %d)", place, w.counts[key]))
	}
	clear(w.changed)
}
