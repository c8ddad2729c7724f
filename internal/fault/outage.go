package fault

import "errors"

// outage is retried like any other, but says what to do if it lasts.
type outage struct {
	cause error
	cure  string
}

func (o *outage) Error() string { return o.cause.Error() + "; " + o.cure }

func (o *outage) Unwrap() error { return o.cause }

// Outage adds a cure to an error that may also pass by itself, as a standby may be promoted. It is no fault.
func Outage(cause error, cure string) error { return &outage{cause: cause, cure: cure} }

// HasCure reports whether an error says what to do.
func HasCure(err error) bool {
	_, advised := errors.AsType[*outage](err)
	return advised || Of(err) != nil
}
