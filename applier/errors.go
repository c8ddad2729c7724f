package applier

import (
	"errors"
	"fmt"

	"rowrelay/schema"
)

// AllowSubstitutes is the cure that a strict target offers for a value that has no equal there.
const AllowSubstitutes = `allow a substitute with "strict: false" or --strict=false`

// ErrLeftBehind is in the chain of an error about tables that another log owns
// or has owned, and that [Owner.TakesOver] would get. The pipeline adds that cure.
var ErrLeftBehind = errors.New("left behind by another run")

// Fenced is the error of a database that has seen a higher fence for this log.
type Fenced struct {
	Fence uint64
}

func (e *Fenced) Error() string { return "a newer leader has taken over the target" }

// TableError is a refusal of a table as a whole: of its definition, its copy, or
// the merge of that copy. No single change can be skipped to get past it.
type TableError struct {
	Table schema.TableID
	Err   error
}

func (e *TableError) Error() string { return e.Err.Error() }

func (e *TableError) Unwrap() error { return e.Err }

// NeedsCopy is the error of a database that can't bring tables up to date from
// the records. They are marked stale, and Apply is called again at once.
type NeedsCopy struct {
	Tables []schema.TableID
	// Reason is shown beside the tables' names.
	Reason string
	// Else, if set, is reported instead if the copy under way was made for the same reason, since another wouldn't help.
	Else error
}

func (e *NeedsCopy) Error() string {
	return fmt.Sprintf("%d tables need a new copy: %s", len(e.Tables), e.Reason)
}

// Refusal is the error of a target that won't take one change, but would take others.
type Refusal struct {
	Err error
	// Seq is the change's record, which may be in a large transaction that has no commit yet. A database has
	// committed the transactions before it, and wraps the refusal of a copy's row in a [TableError].
	Seq uint64
	// Part is that record's Part, which tells the rows of one cascade apart.
	Part uint64
}

func (e *Refusal) Error() string { return e.Err.Error() }

func (e *Refusal) Unwrap() error { return e.Err }

// Unconnected is the error of a database's Check that couldn't log in. Further tries might lock the account.
type Unconnected struct{ Err error }

func (e *Unconnected) Error() string { return e.Err.Error() }

func (e *Unconnected) Unwrap() error { return e.Err }
