// Package wal keeps named change logs and opaque keys on Pebble.
//
// A log is a run of records, numbered from 1, that are stored in entries of
// opaque bytes. A Store is a deterministic state machine: a Write is cut into
// steps, and stores that apply the same steps hold the same state.
//
// Apply never waits for the disk. After a crash a Store holds some prefix of
// its steps, at least those before the last Sync, and its stamp says which.
// The caller keeps the later steps, and applies them again.
//
// A failed write, or a read that meets a damaged or missing file, calls the Disk's Fatal hook and never returns.
//
// Any goroutine may read. One at a time may call Apply, Fork or Install.
package wal

import "errors"

var (
	// ErrConflict refuses an Append that does not start at the end of its log.
	ErrConflict = errors.New("the append does not start at the end of the log")
	// ErrTrimmed says that the log has forgotten the record.
	ErrTrimmed = errors.New("the record has been trimmed from the log")
	// ErrNoEntry says that the record is not committed yet.
	ErrNoEntry = errors.New("the record is not in the log yet")
	// ErrFormat refuses bytes that are damaged, or are a newer release's.
	ErrFormat = errors.New("damaged data, or a format that this release does not read")
	// ErrClosed says that the Store has been closed.
	ErrClosed = errors.New("the log store is closed")

	errNoRecords = errors.New("the append has data but counts no records")
)

// Entry holds the records First to Last of a log. Data is the caller's own.
type Entry struct {
	First, Last uint64
	Epoch       uint32
	Data        []byte
}

// Bounds are a log's positions, with Trimmed <= Committed <= End. The records
// after Trimmed, up to Committed, are readable. Bytes is the size of the Data
// of all that the log holds.
type Bounds struct {
	Trimmed, Committed, End uint64
	Bytes                   int64
}

// Append adds one entry of Count records. It is refused with ErrConflict unless
// After is the log's End. Closed moves Committed to the new End. With no
// records and no Data it adds no entry, but still checks and closes.
type Append struct {
	Log    string
	After  uint64
	Count  uint32
	Closed bool
	Data   []byte
}

// Trim forgets the committed entries that end at or before Through.
type Trim struct {
	Log     string
	Through uint64
}

// Write is an atomic change, made in the order of its fields. A refused Write
// changes nothing.
type Write struct {
	// DropTails cuts each log's End back to Committed.
	DropTails      []string
	Append         *Append
	Puts           map[string][]byte
	Deletes        []string
	DeletePrefixes []string
	Trims          []Trim
	DropLogs       []string
}
