package feedtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rowrelay/applier"
	"rowrelay/schema"
)

// brokerState is what a log keeps for a target that writes to a broker's topics.
type brokerState struct {
	topics  map[string]applier.Topic
	losses  []string
	deposed bool
	leased  time.Time
}

// Losses returns what the target has reported as lost, each as "TABLE-ID: REASON".
func (l *Log) Losses() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.broker.losses)
}

// Depose refuses all further leases, as to a leader that has yet to notice its successor. That can lead only once the last is over.
func (l *Log) Depose() {
	var leased time.Time
	l.update(func() {
		l.broker.deposed = true
		leased = l.broker.leased
	})
	time.Sleep(time.Until(leased))
}

func (f *feed) Tables() []*schema.Table { return source{f.log}.Tables() }

func (f *feed) Topics() (topics []applier.Topic, _ error) {
	f.log.mu.Lock()
	defer f.log.mu.Unlock()
	for _, topic := range f.log.broker.topics {
		topics = append(topics, cloneTopic(topic))
	}
	return topics, nil
}

func (f *feed) KeepTopics(topics []applier.Topic) error {
	f.log.update(func() {
		if f.log.broker.topics == nil {
			f.log.broker.topics = map[string]applier.Topic{}
		}
		for _, topic := range topics {
			f.log.broker.topics[topic.Name] = cloneTopic(topic)
		}
	})
	return nil
}

func cloneTopic(topic applier.Topic) applier.Topic {
	topic.Tables, topic.Ends = slices.Clone(topic.Tables), slices.Clone(topic.Ends)
	return topic
}

func (f *feed) Lost(tables []schema.TableID, reason string) error {
	f.log.update(func() {
		for _, table := range tables {
			f.log.broker.losses = append(f.log.broker.losses, fmt.Sprintf("%d: %s", table, reason))
		}
	})
	return nil
}

// Lease returns a short one, so that a test needn't wait for its end.
func (f *feed) Lease(context.Context) (time.Time, error) {
	f.log.mu.Lock()
	defer f.log.mu.Unlock()
	if f.log.broker.deposed {
		return time.Time{}, errors.New("this node is not the leader")
	}
	f.log.broker.leased = time.Now().Add(50 * time.Millisecond)
	return f.log.broker.leased, nil
}
