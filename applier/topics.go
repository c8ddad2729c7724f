package applier

import (
	"context"
	"time"

	"rowrelay/schema"
)

// TopicStore is the part of a [Feed] for a target that writes to topics.
// A broker can store neither that target's state nor a fence, so the pipeline does.
type TopicStore interface {
	// Tables returns the latest definitions of the tables that aren't dropped, which may be ahead of the feed.
	Tables() []*schema.Table
	// Topics returns all that have been stored for this target.
	Topics() ([]Topic, error)
	// KeepTopics stores topics durably, each in place of any with its name.
	KeepTopics(topics []Topic) error
	// Lost reports that the target has lost some delivered events of these tables. Each table then has a gap,
	// which is durable when the call returns. It must be called after Start.
	Lost(tables []schema.TableID, reason string) error
	// Lease returns a time until which no other node delivers to this target.
	Lease(ctx context.Context) (time.Time, error)
}

// Topic is what a target knows of one of its topics.
type Topic struct {
	Name string `json:"name"`
	// For is the table's name in the target that the topic is reserved for. A connector reserves none.
	For schema.Name `json:"for,omitzero"`
	// Tables are those whose events have gone there.
	Tables []schema.TableID `json:"tables,omitempty"`
	// ID is the broker's, which tells the topic from a later one of its name. Old brokers have none.
	ID string `json:"id,omitempty"`
	// Ends has for each partition an offset that its acknowledged messages have reached. It is empty until the topic exists.
	Ends []int64 `json:"ends,omitempty"`
}
