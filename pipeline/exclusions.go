package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rowrelay/config"
	"rowrelay/internal/codec"
	"rowrelay/replicator"
	"rowrelay/schema"
)

func (k keys) exclusions() string { return k.all() + "exclusions" }

func (c *capture) SetExclusions(record []byte) {
	kept := append([]byte{}, record...)
	c.effects = append(c.effects, func(e *edit) { putBytes(&e.raw, c.ledger.keys.exclusions(), kept) })
}

// withExclusions completes the state that the source starts from. Without the record nothing may be captured.
func (c *capture) withExclusions(state replicator.State) replicator.State {
	record, err := c.ledger.store.Get(c.ledger.keys.exclusions())
	if err != nil {
		c.ledger.fail(err)
	}
	if len(record) > 0 {
		state.Exclusions = record
	}
	state.Accepted = c.pipeline.inherited
	return state
}

// inherited returns the exclusions that an earlier release stored, which checked none.
func (s spec) inherited() []replicator.Exclusion {
	return except(s.Config.Source.Filter().Exclusions(), s.Checked)
}

func except(all, some []replicator.Exclusion) []replicator.Exclusion {
	return slices.DeleteFunc(slices.Clone(all), func(e replicator.Exclusion) bool { return slices.Contains(some, e) })
}

// checkedIn returns the exclusions of new settings that the source is to check.
func (s spec) checkedIn(wanted config.Pipeline) []replicator.Exclusion {
	return except(wanted.Source.Filter().Exclusions(), s.inherited())
}

// exclusionPatience is how long an application waits for the sources to check their exclusions.
const exclusionPatience = 10 * time.Second

// checkExclusions refuses an added exclusion that keeps nothing out, while the old settings still run.
// If the source doesn't answer now, it refuses the exclusion itself when it starts.
func (s *Supervisor) checkExclusions(changes []Change) error {
	ctx, cancel := context.WithTimeout(s.ctx, exclusionPatience)
	defer cancel()
	for _, change := range changes {
		added := except(change.spec.Checked, change.stored.Config.Source.Filter().Exclusions())
		if len(added) == 0 {
			continue
		}
		source, err := s.options.compile(change.spec.Config).Source.Open()
		if err != nil {
			continue
		}
		_, err = source.Check(ctx)
		if refusal := refusalOf(added, err); refusal != nil {
			return fmt.Errorf("pipeline %s: %w", change.Pipeline, refusal)
		}
	}
	return nil
}

// refusalOf finds among joined errors the first that is about one of some exclusions.
func refusalOf(exclusions []replicator.Exclusion, err error) error {
	if joined, is := err.(interface{ Unwrap() []error }); is {
		for _, one := range joined.Unwrap() {
			if refusal := refusalOf(exclusions, one); refusal != nil {
				return refusal
			}
		}
		return nil
	}
	if idle, is := errors.AsType[*replicator.IdleExclusion](err); is && slices.Contains(exclusions, idle.Exclusion) {
		return err
	}
	return nil
}

// concealer returns what marks in a definition the columns that the present settings keep from being shown.
// The log may still have records from before those settings.
func (p *pipeline) concealer() func(*schema.Record) {
	filter, conceal := p.config.Source.Filter, p.config.Source.Policy().Conceal
	marked := map[*schema.Table]*schema.Table{}
	return func(record *schema.Record) {
		logged := record.Table
		if marked[logged] == nil {
			table := logged.Clone()
			if conceal != nil {
				conceal(table)
			}
			filter.FoldsColumns = codec.For(table.Engine).FoldsColumnNames()
			for i, column := range logged.Columns {
				shown := &table.Columns[i]
				shown.Withheld = shown.Withheld || column.Withheld || filter.Excludes(table.Name, column.Name)
				shown.Masked = shown.Masked || shown.Withheld || filter.ExcludesTable(table.Name)
			}
			marked[logged] = table
		}
		record.Table = marked[logged]
	}
}

// excluder returns the stage of a feed that keeps from a consumer what has been excluded since it was logged, or nil if none is needed.
func (d *delivery) excluder() func([]schema.Record) []schema.Record {
	p := d.pipeline
	filter := p.config.Source.Filter
	if p.ledger.target(d.id).OnGap == "" || !filter.HasExclusions() {
		return nil
	}
	conceal := p.concealer()
	excluded := map[*schema.Table]bool{}
	return func(records []schema.Record) []schema.Record {
		kept := records[:0]
		for _, r := range records {
			if r.Op == schema.Commit {
				kept = append(kept, r)
				continue
			}
			conceal(&r)
			if _, known := excluded[r.Table]; !known {
				excluded[r.Table] = filter.ExcludesTable(r.Table.Name)
			}
			if !excluded[r.Table] || r.Before == nil && r.After == nil {
				kept = append(kept, r)
			}
		}
		return kept
	}
}

// withheld returns a record without the values of its table's withheld columns.
func withheld(record *schema.Record) *schema.Record {
	columns := record.Table.Columns
	if !slices.ContainsFunc(columns, func(c schema.Column) bool { return c.Withheld }) {
		return record
	}
	blank := func(row schema.Row) (blanked schema.Row) {
		for i, v := range row.Values(nil) {
			if columns[i].Withheld && v.State == schema.Present {
				v = schema.Value{State: schema.Null}
			}
			blanked = blanked.Append(v)
		}
		return blanked
	}
	bare := *record
	bare.Before, bare.After = blank(record.Before), blank(record.After)
	return &bare
}
