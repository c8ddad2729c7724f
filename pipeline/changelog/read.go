package changelog

import (
	"fmt"
	"slices"

	"github.com/klauspost/compress/s2"

	"rowrelay/schema"
	"rowrelay/wal"
)

// RecordsAfter returns the records of the entry that holds record after+1, from that one on. There is at least one.
func (l *Log) RecordsAfter(after uint64) ([]schema.Record, error) {
	records, _, err := l.read(nil, l.state.Keys().Log(), after)
	return records, err
}

// read is RecordsAfter for any log. It appends to dst, and returns the entry with its data decompressed.
func (l *Log) read(dst []schema.Record, log string, after uint64) ([]schema.Record, wal.Entry, error) {
	start := len(dst)
	entry, err := l.state.Store().ReadOpen(log, after)
	if err == nil {
		dst, err = l.decode(dst, &entry)
	}
	if err != nil {
		return nil, entry, fmt.Errorf("read the log after record %d: %w", after, err)
	}
	return slices.Delete(dst, start, start+int(after+1-entry.First)), entry, nil
}

func (l *Log) decode(dst []schema.Record, entry *wal.Entry) ([]schema.Record, error) {
	data, err := s2.Decode(nil, entry.Data)
	if err != nil {
		return nil, err
	}
	entry.Data = data
	dst = slices.Grow(dst, int(entry.Last-entry.First+1))
	return schema.Decode(dst, data, entry.First, l.state.Definition)
}

// Around returns all records of the entry that has a committed one, even if that was trimmed a moment ago.
// It is nil if the entry or its definitions are forgotten.
func (l *Log) Around(seq uint64) []schema.Record {
	entry, found := l.recent.find(seq)
	if !found {
		stored, err := l.state.Store().Read(l.state.Keys().Log(), seq-1)
		if err != nil {
			return nil
		}
		entry = stored
	}
	records, err := l.decode(nil, &entry)
	if err != nil {
		return nil
	}
	return records
}

// Start returns the position before the oldest record that Around may find.
func (l *Log) Start() uint64 { return min(l.recent.start(), l.state.Bounds().Trimmed) }

// NextChange returns the first committed record past a position that has an origin, if the log has one.
func (l *Log) NextChange(after uint64) *schema.Record {
	for after < l.state.End() {
		records, err := l.RecordsAfter(after)
		if err != nil {
			return nil // it was trimmed just now
		}
		if at := slices.IndexFunc(records, func(r schema.Record) bool { return r.Origin != nil }); at >= 0 {
			return &records[at]
		}
		after = records[len(records)-1].Seq
	}
	return nil
}
