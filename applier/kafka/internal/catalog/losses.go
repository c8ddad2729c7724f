package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"rowrelay/applier"
	"rowrelay/schema"
)

// usualCause ends the reason for a loss within a partition.
const usualCause = ", as after an unclean leader election or with too few replicas"

// IsLoss reports whether a write's error shows that a broker lacks messages which it had acknowledged.
func IsLoss(err error) bool {
	return errors.Is(err, kerr.OutOfOrderSequenceNumber) || errors.Is(err, kerr.UnknownProducerID) || errors.Is(err, errWentBack)
}

// RecordLoss reports a gap in the tables of a topic, after a write to it has failed with a loss.
func (c *Catalog) RecordLoss(name string, partition int32, cause error) error {
	topic := c.registry.get(name)
	reason := fmt.Sprintf("Kafka has lost messages of topic %s, partition %d (%v)", name, partition, cause) + usualCause
	if len(topic.Tables) == 0 {
		c.feed.Warn("loss "+name, reason+"; they were no changes of rows, and can't be sent again")
	}
	if err := c.feed.Lost(topic.Tables, reason); err != nil {
		return err
	}
	c.registry.change(name, func(t *applier.Topic) { clear(t.Ends) })
	return c.registry.save()
}

// discrepancy says why a topic no longer shows its tables' rows, or is empty if it does.
func (c *Catalog) discrepancy(stored applier.Topic, now topicState) string {
	hasOtherID := stored.ID != now.id && stored.ID != "" && now.id != ""
	switch {
	case len(stored.Ends) == 0:
		return ""
	case !now.exists():
		return fmt.Sprintf("topic %s was deleted", stored.Name)
	case hasOtherID || now.partitions < len(stored.Ends):
		return fmt.Sprintf("topic %s was deleted and made again, or is another cluster's", stored.Name)
	// A connector's consumers are Debezium's, and bear this as they always have.
	case now.partitions > len(stored.Ends) && !c.isConnector:
		return fmt.Sprintf("topic %s has more partitions now, so a row's old and new messages have no order", stored.Name)
	}
	for partition, end := range now.ends {
		if int(partition) < len(stored.Ends) && end < stored.Ends[partition] {
			return fmt.Sprintf("Kafka has lost messages of topic %s, whose partition %d went back from offset %d to %d%s",
				stored.Name, partition, stored.Ends[partition], end, usualCause)
		}
	}
	return ""
}

// reconcileTopic makes the registry agree with the broker, and reports what that has lost. Nothing is in flight to the topic.
func (c *Catalog) reconcileTopic(stored applier.Topic, now topicState) error {
	reason := c.discrepancy(stored, now)
	if reason == "" && stored.ID == now.id && len(stored.Ends) == now.partitions {
		return nil
	}
	ends := make([]int64, now.partitions)
	if reason == "" {
		copy(ends, stored.Ends)
	} else if err := c.feed.Lost(stored.Tables, reason); err != nil {
		return err
	}
	c.registry.change(stored.Name, func(t *applier.Topic) {
		t.ID = now.id
		t.Ends = ends
	})
	return nil
}

// surveyed is one topic as the registry has it, and as the broker does.
type surveyed struct {
	stored applier.Topic
	now    topicState
}

// survey returns each topic of a live table that the broker tells about.
func (c *Catalog) survey(ctx context.Context) ([]surveyed, error) {
	live := map[schema.TableID]bool{}
	for _, table := range c.feed.Tables() {
		live[table.ID] = true
	}
	// The offsets are taken before the broker is asked, so that they can't be ahead of its answer.
	topics := slices.DeleteFunc(c.registry.all(), func(t applier.Topic) bool {
		return len(t.Ends) == 0 || !slices.ContainsFunc(t.Tables, func(id schema.TableID) bool { return live[id] })
	})
	if len(topics) == 0 {
		return nil, nil
	}
	names := make([]string, len(topics))
	for i, topic := range topics {
		names[i] = topic.Name
	}
	states, err := c.admin.describe(ctx, names...)
	if err != nil {
		return nil, err
	}
	c.admin.addEnds(ctx, states)
	var found []surveyed
	for _, topic := range topics {
		now, told := states[topic.Name]
		if told && now.err == nil {
			found = append(found, surveyed{stored: topic, now: now})
		}
	}
	return found, nil
}

// Watch saves the offsets now and then, until ctx ends. It fails with [ErrTopicChanged] when a topic has, even one that
// nothing is written to.
func (c *Catalog) Watch(ctx context.Context) error {
	// The pause grows with the time that a survey takes, so that many topics don't keep the broker busy.
	const (
		minPause    = 2 * time.Second
		maxPause    = time.Minute
		pauseFactor = 20
	)
	pause := minPause
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		if err := c.registry.save(); err != nil {
			return err
		}
		started := time.Now()
		topics, _ := c.survey(ctx) // an error is an outage, which the writes show
		for _, topic := range topics {
			if c.discrepancy(topic.stored, topic.now) != "" || topic.now.partitions != len(topic.stored.Ends) {
				return ErrTopicChanged
			}
		}
		pause = min(max(minPause, pauseFactor*time.Since(started)), maxPause)
	}
}
