package catalog

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"rowrelay/applier"
	"rowrelay/schema"
)

// Store is the part of a target's feed that keeps its topics durably.
type Store interface {
	Topics() ([]applier.Topic, error)
	KeepTopics(topics []applier.Topic) error
}

// Registry is the target's view of the topics that its pipeline stores for it. Any goroutine may use it.
type Registry struct {
	store Store
	// saving makes writes reach the store in the order of their contents.
	saving sync.Mutex

	mu       sync.Mutex
	topics   map[string]*storedTopic
	reserved map[schema.Name]string
}

type storedTopic struct {
	applier.Topic
	unsaved bool
}

func (t *storedTopic) clone() applier.Topic {
	clone := t.Topic
	clone.Tables = slices.Clone(t.Tables)
	clone.Ends = slices.Clone(t.Ends)
	return clone
}

// LoadRegistry reads the stored topics.
func LoadRegistry(store Store) (*Registry, error) {
	topics, err := store.Topics()
	if err != nil {
		return nil, err
	}
	r := &Registry{store: store, topics: map[string]*storedTopic{}, reserved: map[schema.Name]string{}}
	for _, topic := range topics {
		r.topics[topic.Name] = &storedTopic{Topic: topic}
		r.reserved[topic.For] = topic.Name
	}
	return r, nil
}

// get returns a topic that has only its name if it isn't known.
func (r *Registry) get(name string) applier.Topic {
	r.mu.Lock()
	defer r.mu.Unlock()
	if topic := r.topics[name]; topic != nil {
		return topic.clone()
	}
	return applier.Topic{Name: name}
}

func (r *Registry) all() (topics []applier.Topic) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(r.topics)) {
		topics = append(topics, r.topics[name].clone())
	}
	return topics
}

// reservedFor is empty for a table's name that has no topic yet.
func (r *Registry) reservedFor(table schema.Name) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reserved[table]
}

// change edits or adds a topic, up to the next save.
func (r *Registry) change(name string, edit func(*applier.Topic)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	topic := r.topics[name]
	if topic == nil {
		topic = &storedTopic{Topic: applier.Topic{Name: name}}
		r.topics[name] = topic
	}
	edit(&topic.Topic)
	topic.unsaved = true
	r.reserved[topic.For] = name
}

// move makes a known topic the only one of a table, up to the next save.
func (r *Registry) move(table schema.TableID, to string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, topic := range r.topics {
		at := slices.Index(topic.Tables, table)
		switch {
		case name == to && at < 0:
			topic.Tables = append(topic.Tables, table)
			topic.unsaved = true
		case name != to && at >= 0:
			topic.Tables = slices.Delete(topic.Tables, at, at+1)
			topic.unsaved = true
		}
	}
}

// save makes the changes durable. After a failure the registry must not be used.
func (r *Registry) save() error {
	r.saving.Lock()
	defer r.saving.Unlock()
	var changed []applier.Topic
	r.mu.Lock()
	for _, topic := range r.topics {
		if topic.unsaved {
			changed = append(changed, topic.clone())
			topic.unsaved = false
		}
	}
	r.mu.Unlock()
	if changed == nil {
		return nil
	}
	return r.store.KeepTopics(changed)
}

var errWentBack = errors.New("a message got the offset of an earlier one")

// Acknowledge notes the offset of a message in an open topic. Within a partition those only rise, unless messages are lost.
func (r *Registry) Acknowledge(record *kgo.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	topic := r.topics[record.Topic]
	switch {
	case int(record.Partition) >= len(topic.Ends):
		return ErrTopicChanged
	case record.Offset < 0: // the broker has taken it before, and no longer knows where
		return nil
	case record.Offset < topic.Ends[record.Partition]:
		return errWentBack
	}
	topic.Ends[record.Partition] = record.Offset + 1
	topic.unsaved = true
	return nil
}
