package kafka_test

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/applier/internal/feedtest"
	"rowrelay/applier/kafka"
	"rowrelay/internal/fault"
	"rowrelay/schema"
	"rowrelay/testenv/topics"
)

func urlOf(broker *kfake.Cluster) string { return "kafka://" + broker.ListenAddrs()[0] }

// insertInto adds a table with one row, whose key is the table's id.
func insertInto(log *feedtest.Log, id int, name schema.Name) *schema.Table {
	table := items.Clone()
	table.ID = schema.TableID(id)
	table.Name = name
	log.Copy(table, feedtest.Row(fmt.Sprint(id), "a"))
	return table
}

func public(local string) schema.Name { return schema.Name{Namespace: "public", Local: local} }

// topicsByKey returns where each key is. It fails if a topic has several, or a key is in several topics.
func topicsByKey(t *testing.T, broker *kfake.Cluster) map[string]string {
	t.Helper()
	records, err := topics.NewReader(t, broker.ListenAddrs()[0]).All("shop")
	must(t, err)
	byKey, byTopic := map[string]string{}, map[string]string{}
	for _, r := range records {
		key := strings.Trim(string(r.Key), `{"id:}`)
		if other, seen := byTopic[r.Topic]; seen && other != key {
			t.Errorf("tables %s and %s share %s", other, key, r.Topic)
		}
		if other, seen := byKey[key]; seen && other != r.Topic {
			t.Errorf("table %s went to %s and to %s", key, other, r.Topic)
		}
		byKey[key] = r.Topic
		byTopic[r.Topic] = key
	}
	return byKey
}

var alike = []schema.Name{
	public("注文"), public("顧客"), public("a b"), public("a_b"), public("a.b"),
	{Namespace: "x.y", Local: "z"}, {Namespace: "x", Local: "y.z"}, {Namespace: "m_n", Local: "o"}, {Namespace: "m", Local: "n_o"},
	public(strings.Repeat("l", 250) + "1"), public(strings.Repeat("l", 250) + "2"),
}

func TestEachTableHasItsOwnTopicInAnyOrder(t *testing.T) {
	t.Parallel()
	send := func(order iter.Seq2[int, schema.Name], oneByOne bool) map[string]string {
		broker, log := topics.Fake(t), feedtest.New()
		for range 2 {
			for i, name := range order {
				insertInto(log, i+1, name)
				if oneByOne {
					run := start(t, log, urlOf(broker))
					run.CatchUp(t)
					run.Stop()
				}
			}
			run := start(t, log, urlOf(broker))
			run.CatchUp(t)
			run.Stop()
		}
		byKey := topicsByKey(t, broker)
		if len(byKey) != len(alike) || len(log.Losses()) > 0 {
			t.Errorf("got the topics %v, and the losses %v", byKey, log.Losses())
		}
		return byKey
	}
	first := send(slices.All(alike), false)
	second := send(slices.Backward(alike), false)
	later := send(slices.All(alike), true)
	if !maps.Equal(first, second) || first["4"] != "shop.public.a_b" || first["3"] != "shop.public.a_b-d75ca71d" {
		t.Errorf("got %v, and in the other order %v", first, second)
	}
	for _, key := range []string{"1", "2", "3", "4", "10", "11"} {
		if later[key] != first[key] {
			t.Errorf("table %s has topic %s if it comes later, and else %s", key, later[key], first[key])
		}
	}
}

func TestEarlierReleasesTopicsAreKeptUnlessShared(t *testing.T) {
	t.Parallel()
	broker, log := topics.Fake(t, kfake.SeedTopics(1, "shop.public.order_items", "shop.public.__", "shop_public.other")), feedtest.New()
	for i, local := range []string{"order items", "注文", "顧客", "other"} {
		insertInto(log, i+1, public(local))
	}
	run := start(t, log, urlOf(broker))
	run.CatchUp(t)
	insertInto(log, 5, public("order_items"))
	insertInto(log, 6, public("商品"))
	run.CatchUp(t)
	byKey, losses := topicsByKey(t, broker), log.Losses()
	inShared := slices.Contains(slices.Collect(maps.Values(byKey)), "shop.public.__")
	if len(byKey) != 6 || byKey["1"] != "shop.public.order_items" || inShared {
		t.Errorf("got %v", byKey)
	}
	if len(losses) != 2 || !strings.HasPrefix(losses[0], "2: it shared") || !strings.HasPrefix(losses[1], "3: it shared") {
		t.Errorf("got the losses %q", losses)
	}
}

func TestTablesMayShareATopicOnPurpose(t *testing.T) {
	t.Parallel()
	broker, log := topics.Fake(t), feedtest.New()
	target, err := kafka.New(kafka.Options{URL: urlOf(broker), Names: applier.Names{Tables: map[string]string{"a": "all", "b": "all"}}})
	must(t, err)
	insertInto(log, 1, public("a"))
	insertInto(log, 2, public("b"))
	log.Start(t, target).CatchUp(t)
	names, count, err := topics.NewReader(t, broker.ListenAddrs()[0]).Count(t.Context(), "shop")
	if !slices.Equal(names, []string{"shop.public.all"}) || count != 2 {
		t.Errorf("got %d messages in %v: %v", count, names, err)
	}
}

func TestConnectorWarnsOfASharedTopic(t *testing.T) {
	t.Parallel()
	broker, log := topics.Fake(t), feedtest.New()
	format, err := debezium.Parse(schema.Postgres, map[string]string{"topic.prefix": "shop"})
	must(t, err)
	target, err := kafka.New(kafka.Options{URL: urlOf(broker), Format: format})
	must(t, err)
	const want = "public.注文 and public.顧客 share the topic shop.public.__"
	first := insertInto(log, 1, public("注文"))
	run := log.Start(t, target)
	run.CatchUp(t)
	second := insertInto(log, 2, public("顧客"))
	run.CatchUp(t)
	checked, err := target.Check(t.Context(), "shop", []*schema.Table{first, second})
	if !strings.Contains(log.Warnings(), want) || len(checked) != 1 || !strings.Contains(checked[0], want) {
		t.Errorf("got %q, and from the check %q, %v", log.Warnings(), checked, err)
	}
	gone := second.Clone()
	gone.Dropped = true
	log.Commit(schema.Record{Op: schema.Define, Table: gone})
	run.CatchUp(t)
	if log.Warnings() != "" {
		t.Errorf("after the cure, got %q", log.Warnings())
	}
}

func TestTruncationReachesEveryPartition(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		policy, key string
		hidden      bool
	}{{"delete", "", false}, {"compact", "{}", false}, {"compact", "{}", true}} {
		broker, log := topics.Fake(t), feedtest.New()
		must(t, broker.CreateTopic("shop.public.items", 3, map[string]string{"cleanup.policy": c.policy}))
		log.Commit(update(1, "a"))
		run := start(t, log, urlOf(broker))
		if c.hidden {
			hideSettings(broker)
			run.CatchUp(t)
			// This broker doesn't look at keys, as Kafka does.
			broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.InvalidRecord, Count: -1, When: hasNoKey})
		}
		log.Commit(schema.Record{Op: schema.Truncate, Table: items})
		run.CatchUp(t)
		records, err := topics.NewReader(t, broker.ListenAddrs()[0]).All("shop")
		must(t, err)
		last := map[int32]string{}
		for _, r := range records {
			last[r.Partition] = fmt.Sprint(string(r.Key), strings.Contains(string(r.Value), `"op":"t"`))
		}
		if want := c.key + "true"; !maps.Equal(last, map[int32]string{0: want, 1: want, 2: want}) {
			t.Errorf("%+v: the partitions end with %v", c, last)
		}
	}
}

func hideSettings(broker *kfake.Cluster) {
	broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Err: kerr.TopicAuthorizationFailed, Count: -1})
}

func hasNoKey(request kmsg.Request) bool {
	var (
		batch  kmsg.RecordBatch
		record kmsg.Record
	)
	encoded := request.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records
	return batch.ReadFrom(encoded) == nil && record.ReadFrom(batch.Records) == nil && record.Key == nil
}

func TestBrokerThatIsAwayKeepsItsReplica(t *testing.T) {
	t.Parallel()
	broker, log := topics.Fake(t, kfake.NumBrokers(2)), feedtest.New()
	threefold := func(string) kafka.Topic { return kafka.Topic{Partitions: 1, Replicas: 3} }
	target, err := kafka.New(kafka.Options{URL: urlOf(broker), Topics: threefold})
	must(t, err)
	replicasOf := func(topic string) int {
		all, err := topics.NewReader(t, broker.ListenAddrs()[0]).ListTopics(t.Context())
		must(t, err)
		return len(all[topic].Partitions[0].Replicas)
	}
	insertInto(log, 1, public("small"))
	run := log.Start(t, target)
	run.CatchUp(t)
	run.Stop()
	if replicasOf("shop.public.small") != 2 || !strings.Contains(log.Warnings(), "2 replicas in place of 3") {
		t.Errorf("a cluster of two has the warnings %q", log.Warnings())
	}

	// As under ZooKeeper, a third broker now shows only among another topic's replicas.
	broker.ControlKey(int16(kmsg.Metadata), func(r kmsg.Request) (kmsg.Response, error, bool) {
		if r.(*kmsg.MetadataRequest).Topics != nil {
			return nil, nil, false
		}
		broker.KeepControl()
		reply := r.ResponseKind().(*kmsg.MetadataResponse)
		for node, address := range broker.ListenAddrs()[:2] {
			var port int32
			_, _ = fmt.Sscanf(address, "127.0.0.1:%d", &port)
			reply.Brokers = append(reply.Brokers, kmsg.MetadataResponseBroker{NodeID: int32(node), Host: "127.0.0.1", Port: port})
		}
		partitions := []kmsg.MetadataResponseTopicPartition{{Replicas: []int32{0, 1, 2}}}
		reply.Topics = []kmsg.MetadataResponseTopic{{Topic: new("other"), Partitions: partitions}}
		return reply, nil, true
	})
	insertInto(log, 2, public("later"))
	err = log.Start(t, target).Await(t)
	if fault.Of(err) != nil || !strings.Contains(fmt.Sprint(err), "waits for the brokers that are away") {
		t.Fatalf("got %v, want an outage", err)
	}
	_, _, err = broker.AddNode(2, 0)
	must(t, err)
	log.Start(t, target).CatchUp(t)
	if got := broker.TopicInfo("shop.public.later").NumReplicas; got != 3 {
		t.Errorf("got %d replicas", got)
	}
}
