package replicator

import (
	"context"

	"rowrelay/schema"
)

// TriggerReader reads a source's triggers as they are now. It changes nothing.
type TriggerReader interface {
	Read(ctx context.Context, query schema.TriggerQuery) (schema.TriggerList, error)
	Close()
}
