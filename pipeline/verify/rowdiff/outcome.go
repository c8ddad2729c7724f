package rowdiff

import (
	"hash/maphash"

	"rowrelay/schema"
)

const (
	// MaxListed differences are kept, and the others only counted.
	MaxListed = 10_000
	// maxUndecided rows are looked at again.
	maxUndecided = 100_000
	// roundsToBeSure is how often a row must differ in the same way if the log may lack changes of it.
	roundsToBeSure = 3
)

// Kind is how a row differs.
type Kind string

// The kinds. Without a key, a changed row is a missing and an extra one.
const (
	Changed Kind = "changed"
	Missing Kind = "missing"
	Extra   Kind = "extra"
)

// Difference is a row that the target has otherwise than the source.
type Difference struct {
	Kind Kind
	// Identity is the same for the source's and the target's form of a key.
	Identity string
	// Row has the key, or else the start of the first values. That of an extra row is in the target's form.
	Row schema.Row
	// Columns are the positions of the values that differ.
	Columns []int
	// Count is above 1 only for equal rows without a key.
	Count int
	// WrittenSince says that the log has a change of the row past the checkpoint.
	WrittenSince bool
}

// suspicion is what a row looked like, and in how many rounds in a row.
type suspicion struct {
	fingerprint uint64
	times       int
}

// Outcome gathers what the rounds of one comparison find. Its zero value is ready to use.
type Outcome struct {
	// Rows is how many the source had.
	Rows   int64
	Counts map[Kind]int64
	Listed []Difference
	// Substitutes are by the position of their column.
	Substitutes map[int]Substitutes
	// Overflowed says that some rows could be neither decided nor kept for another round.
	Overflowed bool

	seed      maphash.Seed
	undecided map[string]suspicion
	unlisted  bool
}

// Undecided returns how many rows need another round.
func (o *Outcome) Undecided() int { return len(o.undecided) }

// IsAllListed reports whether Listed has every difference that there is.
func (o *Outcome) IsAllListed() bool { return !o.unlisted && !o.Overflowed }

func (o *Outcome) begin(r *Round) {
	if o.Counts == nil {
		o.Counts = map[Kind]int64{}
		o.Substitutes = map[int]Substitutes{}
	}
	o.Rows = r.source.rows
	o.seed = r.seed
	o.undecided = map[string]suspicion{}
}

func (o *Outcome) add(d Difference) {
	o.Counts[d.Kind] += int64(d.Count)
	o.unlisted = len(o.Listed) == MaxListed
	if !o.unlisted {
		o.Listed = append(o.Listed, d)
	}
}

func (o *Outcome) suspect(identity string, s suspicion) {
	if len(o.undecided) < maxUndecided {
		o.undecided[identity] = s
	} else {
		o.Overflowed = true
	}
}
