package wal

import (
	"encoding/binary"
	"slices"

	"rowrelay/schema/binread"
)

// The first byte of a Pebble key says what it holds. Numbers in keys are
// big-endian, so that a log only ever grows at the end of its ranges.
//
//	b log blob piece   a leading piece of a large entry's Data
//	e log last         an entry's header, then the last piece of its Data
//	k key              a caller's key
//	l log              a logState
//	m                  the storeState
//	p piece            a leading piece of a large plan, until its Write is whole
const (
	spaceBlobs   = 'b'
	spaceEntries = 'e'
	spaceKeys    = 'k'
	spaceLogs    = 'l'
	spaceState   = 'm'
	spacePlan    = 'p'
)

func logKey(space byte, log string, numbers ...uint64) []byte {
	key := append(make([]byte, 0, len(log)+20), space)
	key = appendText(key, log)
	for _, n := range numbers {
		key = binary.BigEndian.AppendUint64(key, n)
	}
	return key
}

func namedKey(space byte, name string) []byte { return append([]byte{space}, name...) }

func planKey(piece uint64) []byte { return binary.BigEndian.AppendUint64([]byte{spacePlan}, piece) }

// prefixEnd returns the least key above all that start with prefix, whose first
// byte is a space and so can be raised.
func prefixEnd(prefix []byte) []byte {
	end := slices.Clone(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}

// mark is the end of an entry, with running totals from the log's start: what
// lies between two marks is known without reading it.
type mark struct {
	seq uint64
	// bytes counts Data, and exported the size of the same entries in an Export.
	bytes, exported uint64
	// blob is the highest blob number so far.
	blob uint64
}

// appendTo writes a fixed width, since a mark counts the size of the entry that holds it.
func (m mark) appendTo(to []byte) []byte {
	for _, n := range [...]uint64{m.seq, m.bytes, m.exported, m.blob} {
		to = binary.BigEndian.AppendUint64(to, n)
	}
	return to
}

func readMark(r *binread.Reader) mark {
	return mark{seq: r.Uint64BE(), bytes: r.Uint64BE(), exported: r.Uint64BE(), blob: r.Uint64BE()}
}

// header starts an entry's value. pieces counts the leading pieces of its Data, which are in the blob end.blob.
type header struct {
	first, size, pieces uint64
	end                 mark
}

func (h header) encode() []byte {
	to := make([]byte, 0, 64)
	to = appendNumber(to, h.first)
	to = appendNumber(to, h.size)
	to = appendNumber(to, h.pieces)
	return h.end.appendTo(to)
}

func decodeEntry(value []byte) (h header, data []byte, err error) {
	r := binread.New(value)
	h = header{first: r.Uvarint(), size: r.Uvarint(), pieces: r.Uvarint(), end: readMark(&r)}
	return h, r.Rest(), r.Err(ErrFormat)
}

// fork says that the records after a sequence number belong to an epoch.
type fork struct {
	after uint64
	epoch uint32
}

type logState struct {
	trimmed, committed, end mark
	forks                   []fork
}

func (l logState) epochAt(seq uint64) uint32 {
	for _, f := range slices.Backward(l.forks) {
		if seq > f.after {
			return f.epoch
		}
	}
	return 0
}

func (l logState) encode() []byte {
	to := make([]byte, 0, 128)
	to = l.trimmed.appendTo(to)
	to = l.committed.appendTo(to)
	to = l.end.appendTo(to)
	to = appendNumber(to, uint64(len(l.forks)))
	for _, f := range l.forks {
		to = appendNumber(to, f.after)
		to = appendNumber(to, uint64(f.epoch))
	}
	return to
}

func decodeLogState(value []byte) (logState, error) {
	r := binread.New(value)
	l := logState{trimmed: readMark(&r), committed: readMark(&r), end: readMark(&r)}
	for n := r.Count(); n > 0 && !r.Failed(); n-- {
		l.forks = append(l.forks, fork{after: r.Uvarint(), epoch: readNumber32(&r)})
	}
	r.ExpectEnd()
	return l, r.Err(ErrFormat)
}

// partial is a Write whose last step is still to come.
type partial struct {
	log                    string
	dataPieces, planPieces uint64
	bytes, exported        uint64
}

func (p partial) steps() uint64 { return p.dataPieces + p.planPieces }

const stateFormat = 1

type storeState struct {
	epoch uint32
	// blob is the number of the newest blob, which is the partial Write's if that has data.
	blob    uint64
	partial partial
	stamp   []byte
}

func (s storeState) encode() []byte {
	p := s.partial
	to := make([]byte, 0, 64+len(s.stamp))
	for _, n := range [...]uint64{stateFormat, uint64(s.epoch), s.blob, p.dataPieces, p.planPieces, p.bytes, p.exported} {
		to = appendNumber(to, n)
	}
	to = appendText(to, p.log)
	return appendText(to, s.stamp)
}

func decodeStoreState(value []byte) (storeState, error) {
	r := binread.New(value)
	if r.Uvarint() != stateFormat {
		return storeState{}, ErrFormat
	}
	s := storeState{epoch: readNumber32(&r), blob: r.Uvarint()}
	s.partial = partial{dataPieces: r.Uvarint(), planPieces: r.Uvarint(), bytes: r.Uvarint(), exported: r.Uvarint(), log: readText(&r)}
	s.stamp = slices.Clone(r.Counted())
	r.ExpectEnd()
	return s, r.Err(ErrFormat)
}
