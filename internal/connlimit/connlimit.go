// Package connlimit deals with the limits that a server puts on connections: it says whether they
// leave enough, and whether they leave so many that further ones may be opened for speed.
package connlimit

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"rowrelay/internal/fault"
)

// The connections that a pipeline needs at once. PostgreSQL's WAL senders are apart from these.
const (
	// MySQLSource is for the binlog, for short queries, and for reading tables.
	MySQLSource = 3
	// PostgresSource is for short queries, and for reading tables.
	PostgresSource = 2
	// Target is for writing, and for looking at what is written.
	Target = 2
)

// plenty is how many connections must be free for any to be opened only for speed. It
// leaves some after a source's readers and a target's loaders, which may share a limit.
const plenty = 16

// Limit is one bound on the connections that are open at once.
type Limit struct {
	// Scope is the same for all connections that count towards the limit together.
	Scope string
	// Name says which setting it is, and whose.
	Name    string
	Allowed int
	// Open is how many count towards it now. Foreign are those of them that are known not to be rowrelay's.
	Open, Foreign int
	// Raise returns the cure that allows so many.
	Raise func(to int) string
}

// Demand is what a source or a target needs of its server, and the limits that it is under.
type Demand struct {
	Needed int
	Limits []Limit
	// Hourly are MySQL's limits on an hour's work that are too low to run under, as faults. Warnings are about the others.
	Hourly   []error
	Warnings []string
}

// Spare returns how many connections may be opened only for speed: half of the free ones if those are plenty, and else none.
func (d Demand) Spare() int {
	free := math.MaxInt
	for _, limit := range d.Limits {
		free = min(free, limit.Allowed-limit.Open)
	}
	if free < plenty {
		return 0
	}
	return free / 2
}

// TooLow returns the fault of a limit that would be too low even if nobody else were connected, or nil.
func (d Demand) TooLow() error {
	for _, limit := range d.Limits {
		if limit.Allowed < d.Needed {
			return limit.shortage(d.Needed, "")
		}
	}
	if len(d.Hourly) > 0 {
		return d.Hourly[0]
	}
	return nil
}

// shortage returns nil if the limit leaves enough just now.
func (l Limit) shortage(needed int, purpose string) error {
	if l.Allowed-l.Foreign >= needed {
		return nil
	}
	taken := ""
	if l.Foreign > 0 {
		taken = fmt.Sprintf(", others use %d,", l.Foreign)
	}
	cause := fmt.Errorf("the connection limit is too low: %s allows %d%s and rowrelay needs %d%s",
		l.Name, l.Allowed, taken, needed, purpose)
	return fault.Setup(cause, l.Raise(l.Foreign+needed))
}

// Tally adds up the demands of a pipeline's source and targets, by the scopes of their limits.
type Tally map[string]int

// Add counts a demand, and joins the faults of its limits that don't leave enough for all that were counted.
func (t Tally) Add(d Demand) error {
	faults := slices.Clone(d.Hourly)
	for _, limit := range d.Limits {
		purpose := ""
		if t[limit.Scope] > 0 {
			purpose = " for the source and the targets that share it"
		}
		t[limit.Scope] += d.Needed
		faults = append(faults, limit.shortage(t[limit.Scope], purpose))
	}
	return errors.Join(faults...)
}
