package pipeline

import (
	"errors"
	"fmt"
	"slices"

	"rowrelay/applier"
	"rowrelay/config"
	"rowrelay/internal/codec"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// refusal is a target's, traced to its table, and if it is of one change, to that record.
type refusal struct {
	delivery *delivery
	reply    error
	table    *schema.Table
	record   *schema.Record
}

func (r *refusal) Unwrap() error { return r.reply }

// Error adds the pipeline's ways out to the target's own.
func (r *refusal) Error() string {
	d, text := r.delivery, r.reply.Error()
	found := fault.Of(r.reply)
	switch {
	case found != nil && found.InSetup:
		text += fmt.Sprintf("; or exclude table %s", r.table.Name)
	case r.record == nil || r.record.Op == schema.Read:
		text += fmt.Sprintf("; or exclude table %s, or if a row is the cause, cure it at the source and run %s",
			r.table.Name, d.resyncCommand(r.table))
	}
	if r.record == nil {
		return text
	}
	if d.config.OnRefusal == config.Park {
		text += fmt.Sprintf("; it isn't parked, since a target keeps at most %d dead letters, of %d bytes each", maxLetters, maxLetterSize)
	}
	return fmt.Sprintf("%s; or to go on without this change to %s %s, run: rowrelay skip %s --target %s",
		text, r.table.Name, keyOf(r.record), d.pipeline.config.Name, d.config.Name)
}

// refusal returns the one that holds the target, if any.
func (d *delivery) refusal() *refusal {
	_, err := d.health.current()
	refused, _ := errors.AsType[*refusal](err)
	return refused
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
	return codec.ShowKey(r.Table, rowOf(r))
}

// trace returns a [refusal] for an error that is one, and any other as it is.
func (d *delivery) trace(err error) error {
	if _, traced := errors.AsType[*refusal](err); traced || fault.Of(err) == nil && !isRefusal(err) {
		return err
	}
	l := d.pipeline.ledger
	if change, is := errors.AsType[*applier.Refusal](err); is {
		// A change whose transaction has no commit yet is traced at a later try.
		if record := d.recordAt(change.Seq, change.Part); record != nil {
			return &refusal{delivery: d, reply: err, table: record.Table, record: record}
		}
	}
	var table *schema.Table
	if whole, is := errors.AsType[*applier.TableError](err); is && !isLeftBehind(err) {
		l.read(func() { table = l.tables[whole.Table] })
	}
	if table == nil {
		return err
	}
	return &refusal{delivery: d, reply: err, table: table}
}

func isRefusal(err error) bool {
	_, is := errors.AsType[*applier.Refusal](err)
	return is
}

// recordAt returns the committed change that the target got under a number, if there is one.
func (d *delivery) recordAt(seq, part uint64) *schema.Record {
	if part > 0 {
		return d.pipeline.partOf(seq, part)
	}
	l := d.pipeline.ledger
	if original := d.retriedAt(seq); original != nil {
		record, err := l.letterRecord(original.key())
		if err != nil {
			return nil
		}
		record.Seq = seq
		return &record
	}
	if seq == 0 || seq > l.visibleEnd() {
		return nil
	}
	records, _, err := l.records(nil, l.keys.log(), seq-1)
	if err != nil || records[0].Table == nil {
		return nil
	}
	record := &records[0]
	l.replica(d.id, record.Table.ID).opening(record)
	if record.Origin == nil {
		return nil
	}
	return record
}

// retriedAt returns the letter that a record is the retry of, if any.
func (d *delivery) retriedAt(seq uint64) *letter {
	letters := d.pipeline.ledger.lettersOf(d.id)
	at := slices.IndexFunc(letters, func(l letter) bool { return l.RetryAt != 0 && l.RetryAt == seq })
	if at < 0 {
		return nil
	}
	return &letters[at]
}

// isCurable reports whether the target is to go on without anybody's help.
func (r *refusal) isCurable() bool { return r.isObsolete() || r.isParkable() }

// isObsolete reports whether what was refused is of a table that has been dropped or excluded since, and has yet to be
// left out. An event target must miss no change even then, but can do without the table's copy.
func (r *refusal) isObsolete() (obsolete bool) {
	d, l := r.delivery, r.delivery.pipeline.ledger
	l.read(func() {
		latest, state := l.tables[r.table.ID], l.replicas[replicaKey{d.id, r.table.ID}]
		switch {
		case latest == nil || !latest.Dropped:
		case l.targets[d.id].Database:
			obsolete = state.From != 0
		default:
			obsolete = r.record != nil && r.record.Op == schema.Read && !state.wanted()
		}
	})
	return obsolete
}

func (r *refusal) isParkable() bool {
	d := r.delivery
	switch {
	case r.record == nil:
		return false
	case d.retriedAt(r.record.Seq) != nil:
		return true
	}
	hasRoom := len(d.pipeline.ledger.lettersOf(d.id)) < maxLetters && len(r.record.Before)+len(r.record.After) <= maxLetterSize
	return d.config.OnRefusal == config.Park && hasRoom
}

func (r *refusal) cure() error {
	d, reply := r.delivery, r.reply.Error()
	if r.isObsolete() {
		d.health.logger.Warn(fmt.Sprintf("going on without %s, which the target refuses, and which is no longer mirrored", r.table.Name))
		return d.pipeline.ledger.update(d.pipeline.ctx, func(e *edit) { e.want(e.ledger.targets[d.id], r.table.ID, reply) })
	}
	d.health.logger.Warn("parked as a dead letter: " + reply)
	return d.pipeline.ledger.update(d.pipeline.ctx, func(e *edit) {
		original := d.retriedAt(r.record.Seq)
		if original == nil {
			e.park(d.id, r.record, reply)
			return
		}
		original.RetryAt, original.Error = 0, reply
		e.letters[original.key()] = *original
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
		c := d.refusal()
		if c != nil && c.record == nil {
			return fmt.Errorf(`target %s refuses table %s as a whole, so there is no change to skip; "rowrelay status" has the ways out`,
				d.config.Name, c.table.Name)
		}
		if c == nil || request.Position != 0 && request.Position != c.record.Seq {
			return fmt.Errorf(`target %s isn't held by that one change; see "rowrelay status"`, d.config.Name)
		}
		skipped = describeChange(c.record)
		d.health.logger.Warn(fmt.Sprintf("skipping, as asked, the change to %s %s", skipped.Table, skipped.Key))
		return d.whileAtRest(func() error {
			if d.delivered.Load() >= c.record.Seq {
				return fmt.Errorf("target %s has taken the change just now", d.config.Name)
			}
			defer d.health.recovered()
			return d.pipeline.ledger.update(d.pipeline.ctx, func(e *edit) {
				e.discard(letter{Target: d.id, Seq: c.record.Seq, Part: c.record.Part, Table: c.record.Table.ID})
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
