package pipeline

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"rowrelay/schema"
)

// These bound what one target's dead letters take. Past either, a refusal holds the target.
const (
	maxLetters    = 10_000
	maxLetterSize = 1 << 20
)

type letterKey struct {
	target    string
	seq, part uint64
}

// partSuffix tells apart the stored keys of one cascade's letters.
func (k letterKey) partSuffix() string {
	if k.part == 0 {
		return ""
	}
	return fmt.Sprintf(".%020d", k.part)
}

// letter is a change that a target goes on without. Its record is stored beside it, as a [letterBody].
type letter struct {
	Target string         `json:"target"`
	Seq    uint64         `json:"seq"`
	Part   uint64         `json:"part,omitempty"`
	Table  schema.TableID `json:"table"`
	// Rows identify the row before and after the change, and KeyColumns what they were made from.
	Rows       []string `json:"rows"`
	KeyColumns string   `json:"key_columns"`
	Error      string   `json:"error"`
	// SupersededAt is the first later record that may concern the same row.
	SupersededAt uint64 `json:"superseded_at,omitempty"`
	// RetryAt is an empty transaction of the log, in whose place the target gets the change again.
	RetryAt uint64 `json:"retry_at,omitempty"`
	// Discarded letters last only until the target is past them.
	Discarded bool `json:"discarded,omitempty"`
}

func (l letter) key() letterKey { return letterKey{l.Target, l.Seq, l.Part} }

func (l letter) isRetried() bool {
	return l.RetryAt != 0 && !l.Discarded && (l.SupersededAt == 0 || l.SupersededAt > l.RetryAt)
}

type letterBody struct {
	Op     schema.Op      `json:"op"`
	Index  uint32         `json:"index"`
	Offset uint64         `json:"offset"`
	Table  *schema.Table  `json:"table"`
	Before schema.Row     `json:"before,omitempty"`
	After  schema.Row     `json:"after,omitempty"`
	Origin *schema.Origin `json:"origin"`
}

func (l *ledger) letterRecord(key letterKey) (schema.Record, error) {
	bodies, err := list[letterBody](l.store, l.keys.letterBody(key))
	if len(bodies) != 1 {
		return schema.Record{}, cmp.Or(err, fmt.Errorf("%w dead letter %d", ErrNotFound, key.seq))
	}
	b := bodies[0]
	return schema.Record{Op: b.Op, Index: b.Index, Offset: b.Offset, Seq: key.seq, Table: b.Table, Before: b.Before, After: b.After, Origin: b.Origin}, nil
}

// lettersOf returns a target's, oldest first.
func (l *ledger) lettersOf(target string) (letters []letter) {
	l.read(func() {
		for _, one := range l.letters {
			if one.Target == target {
				letters = append(letters, one)
			}
		}
	})
	slices.SortFunc(letters, func(a, b letter) int { return cmp.Or(cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.Part, b.Part)) })
	return letters
}

func (e *edit) park(target string, r *schema.Record, reply string) letter {
	parked := letter{
		Target: target, Seq: r.Seq, Part: r.Part, Table: r.Table.ID, Rows: rowsOf(r), KeyColumns: keyColumnsOf(r.Table), Error: reply,
	}
	e.letters[parked.key()] = parked
	put(&e.raw, e.ledger.keys.letterBody(parked.key()), letterBody{r.Op, r.Index, r.Offset, r.Table, r.Before, r.After, r.Origin})
	return parked
}

// discard gives a change up, which the status shows until the table is next copied.
func (e *edit) discard(l letter) {
	l.Discarded = true
	e.letters[l.key()] = l
	e.changeReplica(l.Target, l.Table, func(c *replica) {
		if l.Seq >= c.Begin {
			c.Gap = "a change was skipped or discarded"
		}
	})
}

// settleLetters forgets those that the targets are done with.
func (e *edit) settleLetters() {
	for key, l := range e.ledger.letters {
		switch recorded := e.ledger.targets[l.Target].Recorded; {
		case recorded <= max(l.Seq, l.RetryAt):
		case l.Discarded || l.isRetried():
			e.removedLetters = append(e.removedLetters, key)
		case l.RetryAt != 0:
			l.RetryAt = 0
			e.letters[key] = l
		}
	}
}

func keyColumnsOf(table *schema.Table) string {
	var columns []string
	for _, position := range table.Key {
		columns = append(columns, fmt.Sprint(table.Columns[position].ID, " ", table.Columns[position].Type.Native))
	}
	return fmt.Sprintf("%q", columns)
}

// identify sums up a row's key, or all of it if there is none.
func identify(table *schema.Table, row schema.Row) string {
	if len(table.Key) > 0 {
		values := row.Values(nil)
		row = nil
		for _, position := range table.Key {
			row = row.Append(values[position])
		}
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(row))
}

func rowsOf(r *schema.Record) (rows []string) {
	for _, row := range []schema.Row{r.Before, r.After} {
		if row != nil {
			rows = append(rows, identify(r.Table, row))
		}
	}
	return slices.Compact(rows)
}
