package sqltarget

import (
	"cmp"
	"errors"
	"slices"

	"rowrelay/schema"
)

// errReplay makes the session roll back, and start the feed again at the checkpoint.
var errReplay = errors.New("the records since the checkpoint are applied again")

func isStructural(record schema.Record) bool {
	return record.Op == schema.Define || record.Op == schema.CopyBegin
}

// hoist makes the changes that commit before the transaction that holds them: all
// DDL on MySQL, and new types and labels on PostgreSQL. If the transaction has
// already written, it is rolled back and applied again afterwards.
func (s *session) hoist(records []schema.Record) error {
	replay := false
	for i := range records {
		record := &records[i]
		if !isStructural(*record) || s.alreadyHas(record) {
			continue
		}
		types, err := s.typeStatements(record.Table)
		if err != nil {
			return err
		}
		if s.committing == nil && len(types) == 0 {
			continue
		}
		if s.torn {
			if err := s.abandon(); err != nil {
				return err
			}
			replay = true
			if types, err = s.typeStatements(record.Table); err != nil {
				return err
			}
		}
		if s.committing != nil {
			err = s.apply(record)
			s.torn, s.now.hoisted, s.now.aheadEpoch = false, record.Seq, s.epoch
		} else {
			err = s.createTypes(record.Table, types)
		}
		if err != nil {
			return err
		}
	}
	if !replay {
		return nil
	}
	if err := s.commit(); err != nil {
		return err
	}
	return errReplay
}

// alreadyHas reports whether a record's effect is in place, or was overtaken by a
// copy, because DDL was made ahead of its transaction.
func (s *session) alreadyHas(record *schema.Record) bool {
	t := s.tables[record.Table.ID]
	switch {
	case record.Seq <= s.now.hoisted && isStructural(*record):
		return true
	case t == nil:
		return record.Table.Dropped
	case t.Begun.Epoch == s.epoch && record.Seq <= t.Begun.Seq && record.Seq > t.BegunAfter && t.BegunAfter == s.now.Seq:
		return true
	case record.Op != schema.Define:
		return false
	case record.Table.Dropped:
		return t.Dropped
	}
	return record.Table.Version <= t.Definition.Version
}

// upgrade restates a record in a later definition. It is for the rows that came
// before a Define in their transaction, where the Define had to be applied first.
func upgrade(record *schema.Record, to *schema.Table) (*schema.Record, error) {
	from := record.Table
	fits := from.Version < to.Version && slices.Equal(columnIDs(from, from.Key), columnIDs(to, to.Key))
	for _, column := range to.Columns {
		if p := from.Position(column.ID); p >= 0 && !sameForm(from.Columns[p].Type, column.Type) {
			fits = false
		}
	}
	if !fits {
		return nil, needsCopy("a transaction changed both its rows and their key or types", to.ID)
	}
	restate := func(row schema.Row) (restated schema.Row) {
		if row == nil {
			return nil
		}
		values := row.Values(nil)
		for _, column := range to.Columns {
			if p := from.Position(column.ID); p >= 0 {
				restated = restated.Append(values[p])
			} else if record.Op == schema.Cascade {
				restated = restated.AppendAbsent()
			} else {
				restated = restated.Append(*cmp.Or(column.Backfill, &schema.Value{State: schema.Null}))
			}
		}
		return restated
	}
	upgraded := *record
	upgraded.Table, upgraded.Before, upgraded.After = to, restate(record.Before), restate(record.After)
	return &upgraded, nil
}

// sameForm reports whether a value of one type is written the same in the other.
func sameForm(a, b schema.Type) bool {
	widened := a.Kind == b.Kind && (a.Kind == schema.Int || a.Kind == schema.Text && a.Base != "bpchar" && b.Base != "bpchar")
	return a.Charset == b.Charset && (a.Native == b.Native || widened)
}
