package catalog

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/schema"
	"rowrelay/testenv/topics"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pipeline is a Feed and a Store in memory.
type pipeline struct {
	tables []*schema.Table
	topics map[string]applier.Topic
	lost   []schema.TableID
}

func (p *pipeline) Tables() []*schema.Table { return p.tables }

func (p *pipeline) Warn(string, string) {}

func (p *pipeline) Lost(tables []schema.TableID, _ string) error {
	p.lost = append(p.lost, tables...)
	return nil
}

func (p *pipeline) Topics() ([]applier.Topic, error) {
	return slices.Collect(maps.Values(p.topics)), nil
}

func (p *pipeline) KeepTopics(topics []applier.Topic) error {
	for _, topic := range topics {
		p.topics[topic.Name] = topic
	}
	return nil
}

func TestTopicIsCreatedAndItsDeletionIsAGapAtTheNextConnection(t *testing.T) {
	const name = "shop.public.items"
	broker := topics.Fake(t)
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...))
	must(t, err)
	defer client.Close()
	items := &schema.Table{ID: 7, Engine: schema.Postgres, Name: schema.Name{Namespace: "public", Local: "items"}}
	p := &pipeline{tables: []*schema.Table{items}, topics: map[string]applier.Topic{}}
	admin := NewAdmin(client, func(string) Settings {
		return Settings{Partitions: 2, Replicas: 1, Config: map[string]string{sizeSetting: "3000", "cleanup.policy": "compact"}}
	})
	connect := func() *Catalog {
		registry, err := LoadRegistry(p)
		must(t, err)
		c := New(admin, registry, p, debezium.Native("shop", true, applier.Names{}), false)
		must(t, c.Reconcile(t.Context()))
		return c
	}

	c := connect()
	if got, err := c.TopicOf(t.Context(), items); got != name {
		t.Fatalf("the table's topic is %q: %v", got, err)
	}
	topic, err := c.Open(t.Context(), name)
	must(t, err)
	if topic.Partitions != 2 || topic.Config != (Config{MaxMessageBytes: 3000, Compacted: true}) {
		t.Errorf("got %+v", topic)
	}
	must(t, c.Assign(items.ID, name))
	connect()
	if p.lost != nil {
		t.Fatalf("an intact topic has lost %v", p.lost)
	}

	must(t, broker.DeleteTopic(name))
	if _, err := c.Refresh(t.Context(), name, topic); !errors.Is(err, ErrTopicChanged) {
		t.Errorf("a deleted topic gave %v", err)
	}
	connect()
	connect()
	if !slices.Equal(p.lost, []schema.TableID{items.ID}) {
		t.Errorf("the losses are %v, want the table once", p.lost)
	}
}

func TestDiscrepancies(t *testing.T) {
	stored := applier.Topic{Name: "t", ID: "a", Ends: []int64{5, 9}}
	for name, c := range map[string]struct {
		now         topicState
		isConnector bool
		want        string
	}{
		"grown":                         {now: topicState{id: "a", partitions: 2, ends: map[int32]int64{0: 5, 1: 20}}},
		"a broker without ids":          {now: topicState{partitions: 2}},
		"deleted":                       {want: "was deleted"},
		"another id":                    {now: topicState{id: "b", partitions: 2}, want: "made again"},
		"fewer partitions":              {now: topicState{partitions: 1}, want: "made again"},
		"more partitions":               {now: topicState{id: "a", partitions: 3}, want: "more partitions"},
		"a connector's more partitions": {now: topicState{id: "a", partitions: 3}, isConnector: true},
		"cut back":                      {now: topicState{id: "a", partitions: 2, ends: map[int32]int64{1: 8}}, want: "offset 9 to 8"},
	} {
		got := (&Catalog{isConnector: c.isConnector}).discrepancy(stored, c.now)
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOffsetsOnlyRise(t *testing.T) {
	p := &pipeline{topics: map[string]applier.Topic{"t": {Name: "t", Ends: []int64{0}}}}
	registry, err := LoadRegistry(p)
	must(t, err)
	must(t, registry.Acknowledge(&kgo.Record{Topic: "t", Offset: 4}))
	must(t, registry.Acknowledge(&kgo.Record{Topic: "t", Offset: -1}))
	if err := registry.Acknowledge(&kgo.Record{Topic: "t", Offset: 4}); !IsLoss(err) {
		t.Errorf("a repeated offset gave %v", err)
	}
	if err := registry.Acknowledge(&kgo.Record{Topic: "t", Partition: 1}); !errors.Is(err, ErrTopicChanged) {
		t.Errorf("a new partition gave %v", err)
	}
	if got := registry.get("t").Ends; !slices.Equal(got, []int64{5}) {
		t.Errorf("the ends are %v", got)
	}
}
