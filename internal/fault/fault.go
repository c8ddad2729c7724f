// Package fault tells errors that need a person from those that pass by
// themselves. Any other error counts as an outage, and is retried after a short backoff.
package fault

import "errors"

// Error is a refusal with its cure. It prints as one line.
type Error struct {
	// Cause says what failed and where.
	Cause error
	// Cure says what to do, with the statement to run if there is one. It is
	// empty only if Cause already says so.
	Cure string
	// InSetup marks a fault in how the pipeline was set up, rather than in one change.
	InSetup bool
}

func (e *Error) Error() string {
	if e.Cure == "" {
		return e.Cause.Error()
	}
	return e.Cause.Error() + "; " + e.Cure
}

func (e *Error) Unwrap() error { return e.Cause }

// Setup is a fault that keeps a source or target from working at all: a wrong
// password, a missing grant, a lost slot, a table in the way. It ends a mirror
// that is just starting. Later it is shown in the status, and retried slowly.
func Setup(cause error, cure string) error {
	return &Error{Cause: cause, Cure: cure, InSetup: true}
}

// Refused is a fault in one change, which holds its source or target there. It
// is shown in the status, and retried slowly.
func Refused(cause error, cure string) error {
	return &Error{Cause: cause, Cure: cure}
}

// Of returns the fault in err's chain, or nil if err is an outage.
func Of(err error) *Error {
	found, _ := errors.AsType[*Error](err)
	return found
}
