package dialect

import (
	"context"

	"rowrelay/schema"
)

// Subscriber is a Conn that can write as a replica does, for which ordinary triggers and foreign keys are off.
type Subscriber interface {
	// MayReplicate reports whether the user may. If not, grant is the statement that allows it, where the server has one.
	MayReplicate(ctx context.Context) (may bool, grant string, err error)
}

// TriggerFinder is a Conn whose tables may have [catalog.Table.HiddenTriggers].
type TriggerFinder interface {
	// FindTriggers returns the triggers of these names that a namespace has.
	FindTriggers(ctx context.Context, namespace string, names []string) ([]schema.Trigger, error)
	// GrantTriggers returns the statement that lets the user list them.
	GrantTriggers(namespace string) string
}
