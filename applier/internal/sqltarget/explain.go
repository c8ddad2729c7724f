package sqltarget

import (
	"errors"
	"fmt"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/parts"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// explain turns the error that ends a session into a fault, if it needs a person.
func explain(p *parts.Parts, err error) error {
	if err == nil || fault.Of(err) != nil || failure.IsNeedsCopy(err) {
		return err
	}
	if refused := p.Tx.Search().Refusal(err); refused != nil {
		if culprit := p.Tx.Search().Culprit(refused); culprit != nil {
			return explainChange(p, culprit, refused.Err)
		}
	}
	engine := p.Tx.Engine()
	if failed, is := errors.AsType[*rowbatch.WriteError](err); is && failed.Write.Layout != nil {
		return explainRows(engine, failed.Write.Layout, failed.Err)
	}
	if errors.Is(err, rowbatch.ErrNoRow) {
		return dialect.ErrCheckpointMoved
	}
	switch engine.Classify(err) {
	case dialect.Duplicate:
		if err := p.Owners.LostRace(); err != nil {
			return err
		}
	case dialect.Outage, dialect.Missing: // the next session finds out what is missing
		return err
	case dialect.Denied:
		grant := engine.Grant(err, dialect.ToWrite, schema.Name{Namespace: p.Tx.Traits().Namespace})
		return fault.Setup(fmt.Errorf("the target refuses a statement: %s", failure.OneLine(err)), "run: "+grant)
	}
	cause := fmt.Errorf("the target refuses a transaction: %s", failure.OneLine(err))
	return fault.Refused(cause, "change the target so that it takes the rows, or resync their table")
}

// explainRows is for the failure of some of a table's rows.
func explainRows(engine dialect.Conn, l *layout.Layout, err error) error {
	cause := engine.Classify(err)
	if layout.IsValueError(err) {
		cause = dialect.Rejected
	}
	switch {
	case errors.Is(err, rowbatch.ErrNoRow):
		return failure.NeedsCopy("a row that the source changed is missing from the target", l.Source.ID)
	case cause == dialect.Outage:
		return fmt.Errorf("write table %s: %w", l.Name, err)
	case cause == dialect.Missing && l.Own:
		return failure.ChangedInTarget(l.Source, err)
	case cause == dialect.Denied:
		grant := engine.Grant(err, dialect.ToWrite, l.Name)
		return fault.Setup(fmt.Errorf("the target refuses to write table %s: %s", l.Name, failure.OneLine(err)), "run: "+grant)
	}
	return layout.RefuseRows(l.Source.Name.String(), err)
}

// explainChange is for the refusal of one change.
func explainChange(p *parts.Parts, c *rowbatch.Change, err error) error {
	if p.Tx.Classify(err) == dialect.Orphan && p.FKActions.NeighbourLags(c.Table) {
		return failure.NeedsCopy("its foreign keys lead to a table that isn't up to date: "+failure.OneLine(err), c.Table)
	}
	refusal := &applier.Refusal{Err: layout.RefuseRows(c.Subject, err), Seq: c.Seq}
	if c.Copied {
		return &applier.TableError{Table: c.Table, Err: refusal}
	}
	return refusal
}
