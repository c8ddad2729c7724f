package sqltarget

import (
	"errors"

	"rowrelay/applier"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// blame marks a fault as the refusal of a whole table. It leaves other errors as they are:
// those of rows that were on their way aren't faults yet, and tables left behind have one cure for all.
func blame(id schema.TableID, err error) error {
	_, blamed := errors.AsType[*applier.TableError](err)
	if blamed || fault.Of(err) == nil || errors.Is(err, applier.ErrLeftBehind) {
		return err
	}
	return &applier.TableError{Table: id, Err: err}
}
