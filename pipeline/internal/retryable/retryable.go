// Package retryable marks the errors after which work is simply done again. Nothing is wrong, so the user isn't told.
package retryable

import "errors"

// Error says why the work has to be done again.
type Error string

func (e Error) Error() string { return string(e) }

// Is reports whether an error's chain has an [Error].
func Is(err error) bool {
	_, is := errors.AsType[Error](err)
	return is
}
