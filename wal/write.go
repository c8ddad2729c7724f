package wal

import (
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

func (c *change) write(w Write) error {
	if err := c.validate(w); err != nil {
		return err
	}
	c.visible = true
	for _, log := range w.DropTails {
		c.dropTail(log)
	}
	if w.Append != nil {
		c.append(*w.Append)
	}
	for key, value := range w.Puts {
		c.set(namedKey(spaceKeys, key), value)
	}
	for _, key := range w.Deletes {
		c.check(c.batch.Delete(namedKey(spaceKeys, key), nil))
	}
	for _, prefix := range w.DeletePrefixes {
		from := namedKey(spaceKeys, prefix)
		c.deleteRange(from, prefixEnd(from))
	}
	for _, trim := range w.Trims {
		c.trim(trim, w.Append)
	}
	for _, log := range w.DropLogs {
		l := c.log(log)
		c.deleteBetween(log, l.trimmed, l.end)
		c.logs[log] = nil
	}
	return nil
}

// validate makes every refusal, before anything has changed.
func (c *change) validate(w Write) error {
	a := w.Append
	p := c.state.partial
	if p.dataPieces > 0 && (a == nil || a.Log != p.log) {
		return ErrFormat
	}
	if a == nil {
		return nil
	}
	l := c.log(a.Log)
	end := l.end.seq
	if slices.Contains(w.DropTails, a.Log) {
		end = l.committed.seq
	}
	switch {
	case a.After != end:
		return fmt.Errorf("%w: log %q ends at %d, not %d", ErrConflict, a.Log, end, a.After)
	case a.Count == 0 && (len(a.Data) > 0 || p.dataPieces > 0):
		return errNoRecords
	}
	return nil
}

// deleteBetween deletes exactly the entries from one mark to a later one.
// Pebble slows down on deleted ranges that overlap.
func (c *change) deleteBetween(log string, from, to mark) {
	if to.seq > from.seq {
		c.deleteRange(logKey(spaceEntries, log, from.seq+1), logKey(spaceEntries, log, to.seq+1))
	}
	if to.blob > from.blob {
		c.deleteRange(logKey(spaceBlobs, log, from.blob+1), logKey(spaceBlobs, log, to.blob+1))
	}
}

func (c *change) dropTail(log string) {
	if l := c.log(log); l.end != l.committed {
		c.deleteBetween(log, l.committed, l.end)
		l.end = l.committed
		c.logs[log] = &l
	}
}

func (c *change) append(a Append) {
	l := c.log(a.Log)
	if a.Count > 0 {
		l.end = c.addEntry(a, l.end)
	}
	if a.Closed {
		l.committed = l.end
	}
	c.logs[a.Log] = &l
}

// addEntry takes over the pieces that earlier steps have stored.
func (c *change) addEntry(a Append, end mark) mark {
	p := &c.state.partial
	h := header{first: end.seq + 1, size: p.bytes + uint64(len(a.Data)), pieces: p.dataPieces, end: end}
	h.end.seq += uint64(a.Count)
	h.end.bytes += h.size
	if p.dataPieces > 0 {
		h.end.blob = c.state.blob
	}
	key := logKey(spaceEntries, a.Log, h.end.seq)
	size := len(h.encode()) + len(a.Data)
	h.end.exported += p.exported + exportedSize(len(key), size)
	p.dataPieces = 0

	set := c.batch.SetDeferred(len(key), size)
	copy(set.Key, key)
	headerBytes := copy(set.Value, h.encode())
	copy(set.Value[headerBytes:], a.Data)
	c.check(set.Finish())
	return h.end
}

func (c *change) trim(t Trim, appended *Append) {
	l := c.log(t.Log)
	to := l.committed
	if t.Through < to.seq {
		// Past the start of this Write's entry, Pebble may still show a dropped tail.
		if appended != nil && appended.Log == t.Log {
			t.Through = min(t.Through, appended.After)
		}
		to = c.lastMark(t, l.trimmed)
	}
	if to.seq > l.trimmed.seq {
		c.deleteBetween(t.Log, l.trimmed, to)
		l.trimmed = to
		c.logs[t.Log] = &l
	}
}

// lastMark finds the end of the last entry that t covers.
func (c *change) lastMark(t Trim, trimmed mark) mark {
	if t.Through <= trimmed.seq {
		return trimmed
	}
	it, err := c.from.db.NewIter(&pebble.IterOptions{
		LowerBound: logKey(spaceEntries, t.Log, trimmed.seq+1),
		UpperBound: logKey(spaceEntries, t.Log, t.Through+1),
	})
	if err != nil {
		c.check(err)
		return trimmed
	}
	defer func() { c.check(it.Close()) }()
	if !it.Last() {
		return trimmed
	}
	h, _, err := entryAt(it, true)
	c.check(err)
	return h.end
}
