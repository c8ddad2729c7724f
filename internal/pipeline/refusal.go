package pipeline

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"rowrelay/applier"
	"rowrelay/internal/config"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

// refusedChange is a target's refusal, traced to its record.
type refusedChange struct {
	delivery *delivery
	reply    error
	record   schema.Record
}

func (c *refusedChange) Unwrap() error { return c.reply }

func (c *refusedChange) Error() string {
	d, full := c.delivery, ""
	if d.config.OnRefusal == config.Park {
		full = fmt.Sprintf(" (a target keeps at most %d dead letters, of %d bytes each)", maxLetters, maxLetterSize)
	}
	return fmt.Sprintf("%v; or to go on without this change to %s %s, run: rowrelay skip %s --target %s%s",
		c.reply, c.record.Table.Name, keyOf(&c.record), d.pipeline.config.Name, d.config.Name, full)
}

func rowOf(r *schema.Record) schema.Row {
	if r.After == nil {
		return r.Before
	}
	return r.After
}

func keyOf(r *schema.Record) string {
	if rowOf(r) == nil {
		return "(all rows)"
	}
	return value.Key(r.Table, rowOf(r))
}

// trace returns a [refusedChange] for a refusal whose record is committed, and any other error as it is.
func (d *delivery) trace(err error) error {
	refusal, is := errors.AsType[*applier.Refusal](err)
	if _, traced := errors.AsType[*refusedChange](err); !is || traced || refusal.Seq == 0 && refusal.Table == nil {
		return err
	}
	after, through := refusal.Seq-1, refusal.Seq
	if refusal.Seq == 0 {
		after, through = d.delivered.Load(), d.offered
	}
	f := &feed{delivery: d, ledger: d.pipeline.ledger, after: after}
	var found *schema.Record
	for sieve := newSieve(f); f.after < through; {
		records, entry, readErr := f.ledger.records(nil, f.ledger.keys.log(), f.after)
		if readErr == nil {
			records, readErr = sieve.sift(f.filter(records))
		}
		if f.after = entry.Last; readErr != nil {
			return err
		}
		for i := range records {
			switch r := &records[i]; {
			case r.Origin == nil || r.Seq > through:
			case r.Seq == refusal.Seq:
				return &refusedChange{d, err, *r}
			case refusal.Table == nil || r.Table.ID != refusal.Table.ID || rowOf(r) == nil || r.Op == schema.Cascade:
			case bytes.Equal(rowOf(r), refusal.Row):
				return &refusedChange{d, err, *r}
			// The row may have been put together from partial ones.
			case slices.Contains(rowsOf(r), identify(refusal.Table, refusal.Row)):
				found = r
			}
		}
	}
	if found == nil || through < d.pipeline.ledger.tailEnd() { // it may be in what has no commit yet
		return err
	}
	return &refusedChange{d, err, *found}
}

// retried returns the letter that the change is a retry of, if any, and how many the target has.
func (c *refusedChange) retried() (original *letter, count int) {
	letters := c.delivery.pipeline.ledger.lettersOf(c.delivery.config.Name)
	if at := slices.IndexFunc(letters, func(l letter) bool { return l.RetryAt == c.record.Seq }); at >= 0 {
		original = &letters[at]
	}
	return original, len(letters)
}

// parkable returns the change that an error is about, if the target is to go on without it.
func parkable(err error) *refusedChange {
	c, is := errors.AsType[*refusedChange](err)
	if !is {
		return nil
	}
	original, count := c.retried()
	if original != nil || c.delivery.config.OnRefusal == config.Park && count < maxLetters && len(c.record.Before)+len(c.record.After) <= maxLetterSize {
		return c
	}
	return nil
}

func (c *refusedChange) park() error {
	d, reply := c.delivery, c.reply.Error()
	d.health.logger.Warn("parked as a dead letter: " + reply)
	return d.pipeline.ledger.update(d.pipeline.ctx, func(e *edit) {
		if original, _ := c.retried(); original != nil {
			original.RetryAt, original.Error = 0, reply
			e.letters[original.key()] = *original
		} else {
			e.park(d.config.Name, &c.record, reply)
		}
	})
}

// Skip names a refused change.
type Skip struct {
	// Target may be left out if the pipeline has only one.
	Target string `json:"target,omitempty"`
	// Position, if set, must be that of the change that holds the target.
	Position uint64 `json:"position,omitempty"`
}

// Skip gives up the change that holds a target, and returns it.
func (s *Supervisor) Skip(name string, request Skip) (skipped RowChange, err error) {
	err = s.onTarget(name, request.Target, func(d *delivery) error {
		_, failure := d.health.current()
		c, held := errors.AsType[*refusedChange](failure)
		if !held || request.Position != 0 && request.Position != c.record.Seq {
			return fmt.Errorf(`target %s isn't held by that one change; see "rowrelay status"`, d.config.Name)
		}
		skipped = describeChange(&c.record)
		d.health.logger.Warn(fmt.Sprintf("skipping, as asked, the change to %s %s", skipped.Table, skipped.Key))
		return d.whileAtRest(func() error {
			if d.delivered.Load() >= c.record.Seq {
				return fmt.Errorf("target %s has taken the change just now", d.config.Name)
			}
			defer d.health.recovered()
			return d.pipeline.ledger.update(d.pipeline.ctx, func(e *edit) {
				e.discard(letter{Target: d.config.Name, Seq: c.record.Seq, Table: c.record.Table.ID})
			})
		})
	})
	return skipped, err
}

// onTarget carries out a command on a target of a running pipeline.
func (s *Supervisor) onTarget(name, target string, do func(*delivery) error) error {
	return s.command(func() error {
		p, err := s.running(name)
		if err != nil {
			return err
		}
		for _, d := range p.deliveries {
			if d.config.Name == target || target == "" && len(p.deliveries) == 1 {
				return do(d)
			}
		}
		if target == "" {
			return fmt.Errorf("pipeline %s has several targets; name one with --target", name)
		}
		return noSuchTarget(p.config, target)
	})
}
