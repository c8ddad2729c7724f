package events

import (
	"context"
	"slices"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/applier/internal/findings"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// RowCheck is an event target's [applier.RowCheck]. It makes the events of a copy, and sends none.
type RowCheck struct {
	// Refuses, if set, returns a fault for a message that the target wouldn't take. Any other error ends the check.
	Refuses func(ctx context.Context, message *debezium.Message) error

	encoder *debezium.Encoder
	strict  bool
	tally   findings.Tally
	record  schema.Record
}

// NewRowCheck returns the check of an owner's events.
func NewRowCheck(owner applier.Owner, options debezium.Options) *RowCheck {
	c := &RowCheck{strict: owner.StrictEvents}
	// The encoder isn't strict, or it would stop at a row's first such value.
	options.Substituted = c.noteSubstitute
	c.encoder = debezium.NewEncoder(options)
	return c
}

func (c *RowCheck) noteSubstitute(table *schema.Table, column, reason string) {
	position := slices.IndexFunc(table.Columns, func(other schema.Column) bool { return other.Name == column })
	c.tally.Add(findings.Problem{Table: table, Position: position, Kind: reason}, c.record.After, func() findings.Finding {
		const cause = "the value has no equal in the events' format"
		if c.strict {
			return findings.Finding{Cause: cause, Cure: debezium.SubstituteCure(reason)}
		}
		return findings.Finding{Cause: cause, Cure: "it gets a substitute (" + debezium.Foreseen(reason) + ")", Warning: true}
	})
}

// Try implements [applier.RowCheck].
func (c *RowCheck) Try(ctx context.Context, table *schema.Table, rows []schema.Row) error {
	for _, row := range rows {
		c.record = schema.Record{Op: schema.Read, Table: table, After: row, Origin: &schema.Origin{}}
		messages, err := c.encoder.Encode(&c.record)
		if err != nil {
			c.noteRefusal(err)
			continue
		}
		if err := c.tryMessages(ctx, messages); err != nil {
			return err
		}
	}
	return nil
}

// tryMessages notes the first of a row's messages that the target would refuse.
func (c *RowCheck) tryMessages(ctx context.Context, messages []debezium.Message) error {
	if c.Refuses == nil {
		return nil
	}
	for i := range messages {
		err := c.Refuses(ctx, &messages[i])
		if err == nil {
			continue
		}
		if fault.Of(err) == nil {
			return err
		}
		c.noteRefusal(err)
		break
	}
	return nil
}

func (c *RowCheck) noteRefusal(err error) {
	finding := findings.Finding{Cause: err.Error(), Cure: "change the row at the source, or exclude its table"}
	if refusal := fault.Of(err); refusal != nil {
		finding = findings.Finding{Cause: refusal.Cause.Error(), Cure: refusal.Cure}
	}
	problem := findings.Problem{Table: c.record.Table, Position: findings.WholeRow, Kind: finding.Cure}
	c.tally.Add(problem, c.record.After, func() findings.Finding { return finding })
}

// Findings implements [applier.RowCheck].
func (c *RowCheck) Findings() ([]string, error) { return c.tally.Report() }

// Close does nothing, since nothing is connected.
func (c *RowCheck) Close() {}
