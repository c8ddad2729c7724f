// Package failure makes the errors by which a SQL target asks for a copy of a table, or refuses one.
package failure

import (
	"errors"
	"fmt"
	"strings"

	"rowrelay/applier"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// These are reasons for a copy that several parts find.
const (
	TableGone  = "the table is gone from the target"
	ColumnGone = "a column is gone from the target"
	NoEntry    = "the target has no record of it"
)

// NeedsCopy asks for a new copy of some tables.
func NeedsCopy(reason string, tables ...schema.TableID) error {
	return &applier.NeedsCopy{Tables: tables, Reason: reason}
}

// IsNeedsCopy reports whether an error asks for a copy.
func IsNeedsCopy(err error) bool {
	_, is := errors.AsType[*applier.NeedsCopy](err)
	return is
}

// ChangedInTarget wraps the target's reply that something is missing. It asks for one copy,
// which is a cure only if the table or one of its columns is what is missing.
func ChangedInTarget(table *schema.Table, err error) error {
	cause := fmt.Errorf("the target refuses table %s: %s", table.Name, OneLine(err))
	return &applier.NeedsCopy{
		Tables: []schema.TableID{table.ID},
		Reason: "it was changed in the target: " + OneLine(err),
		Else:   Blame(table.ID, fault.Refused(cause, "create that in the target, or change the trigger that needs it")),
	}
}

// Blame marks a fault as the refusal of a whole table. It leaves other errors as they are:
// those of rows that were on their way aren't faults yet, and tables left behind have one cure for all.
func Blame(id schema.TableID, err error) error {
	_, blamed := errors.AsType[*applier.TableError](err)
	if blamed || fault.Of(err) == nil || errors.Is(err, applier.ErrLeftBehind) {
		return err
	}
	return &applier.TableError{Table: id, Err: err}
}

// Unfit refuses a table for which the target has no types, unless the error has its cure already.
func Unfit(definition *schema.Table, err error) error {
	if fault.Of(err) != nil {
		return err
	}
	return fault.Refused(fmt.Errorf("the target can't hold table %s: %w", definition.Name, err), "exclude the table, or the column")
}

// OneLine returns an error's text on one line.
func OneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }
