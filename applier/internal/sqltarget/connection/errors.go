package connection

import (
	"errors"
	"fmt"

	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// statementError is the failure of a statement that the session ran by itself,
// rather than of rows that were on their way.
type statementError struct{ error }

func (e *statementError) Unwrap() error { return e.error }

// OfStatement marks an error as that of a statement which its caller ran, so that it is never mistaken
// for that of earlier rows. It returns nil for nil.
func OfStatement(err error) error {
	if err == nil {
		return nil
	}
	return &statementError{err}
}

// IsOfStatement reports whether an error comes from [OfStatement].
func IsOfStatement(err error) bool {
	_, is := errors.AsType[*statementError](err)
	return is
}

// Classify says which kind of failure any error of the connection's is.
func (c *Conn) Classify(err error) dialect.Cause { return c.engine.Classify(err) }

// Cause classifies the failure of a statement. Any other error, and nil, count as an outage, and so are left as they are.
func (c *Conn) Cause(err error) dialect.Cause {
	if !IsOfStatement(err) || fault.Of(err) != nil {
		return dialect.Outage
	}
	return c.Classify(err)
}

// IsRefusal reports whether an error is the target's refusal of a statement.
func (c *Conn) IsRefusal(err error) bool { return c.Cause(err) != dialect.Outage }

// UnlessRefusal returns an error unless it is the target's refusal of a statement.
func (c *Conn) UnlessRefusal(err error) error {
	if c.IsRefusal(err) {
		return nil
	}
	return err
}

// IsTooWide reports whether the target finds a table or a row too wide.
func (c *Conn) IsTooWide(err error) bool { return err != nil && c.Classify(err) == dialect.TooWide }

// Explain says what to do about a statement that was refused an action on a table. It leaves any other error as it is.
func (c *Conn) Explain(err error, action string, name schema.Name, right dialect.Right) error {
	if !c.IsRefusal(err) {
		return err
	}
	refusal := fmt.Errorf("the target refuses to %s table %s: %s", action, name, failure.OneLine(err))
	switch c.Cause(err) {
	case dialect.Denied:
		return fault.Setup(refusal, "run: "+c.engine.Grant(err, right, name))
	case dialect.TooWide: // kept in the chain, since a pack may cure it
		return fault.Refused(fmt.Errorf("the target refuses to %s table %s: %w", action, name, err), "exclude some of its columns")
	case dialect.Blocked:
		return fault.Refused(refusal, "drop what depends on it, and create that again once the change has passed")
	}
	return fault.Refused(refusal, "clear the cause in the target")
}
