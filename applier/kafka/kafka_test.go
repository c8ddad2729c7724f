package kafka_test

import (
	"crypto/tls"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"rowrelay/applier/internal/feedtest"
	"rowrelay/applier/kafka"
	"rowrelay/internal/fault"
	"rowrelay/internal/trust"
	"rowrelay/schema"
	"rowrelay/testenv"
	"rowrelay/testenv/topics"
)

var items = &schema.Table{
	ID: 1, Engine: schema.Postgres, Name: schema.Name{Namespace: "public", Local: "items"}, Key: []int{0},
	Columns: []schema.Column{
		{Name: "id", Type: schema.Type{Kind: schema.Int, Length: 4}},
		{Name: "v", Type: schema.Type{Kind: schema.Text}, Nullable: true},
	},
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, log *feedtest.Log, url string) *feedtest.Run {
	threePartitions := func(string) kafka.Topic { return kafka.Topic{Partitions: 3, Replicas: 1} }
	target, err := kafka.New(kafka.Options{URL: url, OmitSchema: true, Topics: threePartitions})
	must(t, err)
	return log.Start(t, target)
}

func update(key int, value string) schema.Record {
	return schema.Record{Op: schema.Update, Table: items, After: feedtest.Row(fmt.Sprint(key), value)}
}

func TestOutageLosesNothingAndKeepsEachKeysOrder(t *testing.T) {
	t.Parallel()
	broker, log := topics.Fake(t), feedtest.New()
	var down atomic.Bool
	broker.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		return nil, os.ErrClosed, down.Load()
	})
	run := start(t, log, "kafka://"+broker.ListenAddrs()[0])
	const keys, changes = 7, 700
	for n := range changes {
		if n == changes/2 {
			run.CatchUp(t)
			down.Store(true)
		}
		log.Commit(update(n%keys, fmt.Sprint(n/keys)))
	}
	before := log.Delivered()
	testenv.Eventually(t, func() error {
		if log.Stalled() == nil || !strings.Contains(log.Stalled().Error(), "Kafka at") {
			return fmt.Errorf("the outage is reported as %v", log.Stalled()) //nolint:errorlint // it may be nil
		}
		return nil
	})
	if log.Delivered() != before {
		t.Error("something counts as delivered that no broker took")
	}
	down.Store(false)
	run.CatchUp(t)

	records, err := topics.NewReader(t, broker.ListenAddrs()[0]).All("shop.public.items")
	must(t, err)
	next := map[string]int{}
	for _, r := range records {
		if want := fmt.Sprintf(`"v":"%d"`, next[string(r.Key)]); !strings.Contains(string(r.Value), want) {
			t.Fatalf("%s: got %s, want %s", r.Key, r.Value, want)
		}
		next[string(r.Key)]++
	}
	if len(records) != changes || !slices.ContainsFunc(records, func(r *kgo.Record) bool { return r.Partition != records[0].Partition }) {
		t.Errorf("got %d records, want %d in several partitions", len(records), changes)
	}
}

func TestLargeMessageHoldsTheTargetUntilTheLimitIsRaised(t *testing.T) {
	t.Parallel()
	url, log := "kafka://"+topics.Fake(t).ListenAddrs()[0], feedtest.New()
	log.Commit(update(41, strings.Repeat("x", 5000)))
	err := start(t, log, url+"?max-message-bytes=2000").Failure(t)
	if fault.Of(err) == nil || !strings.Contains(err.Error(), `shop.public.items with the key {"id":41}`) || log.Delivered() != 0 {
		t.Errorf("got %v, with %d delivered", err, log.Delivered())
	}
	start(t, log, url+"?max-message-bytes=9000&compression=zstd").CatchUp(t)
}

func TestRefusedWriteIsNotDelivered(t *testing.T) {
	t.Parallel()
	broker, log := topics.Fake(t), feedtest.New()
	broker.ControlKey(int16(kmsg.Produce), func(r kmsg.Request) (kmsg.Response, error, bool) {
		topic := r.(*kmsg.ProduceRequest).Topics[0]
		refused := []kmsg.ProduceResponseTopicPartition{{
			Partition: topic.Partitions[0].Partition, ErrorCode: kerr.TopicAuthorizationFailed.Code,
		}}
		reply := r.ResponseKind().(*kmsg.ProduceResponse)
		reply.Topics = []kmsg.ProduceResponseTopic{{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: refused}}
		return reply, nil, true
	})
	log.Commit(update(1, "a"))
	err := start(t, log, "kafka://"+broker.ListenAddrs()[0]).Failure(t)
	const want = "topic shop.public.items: TOPIC_AUTHORIZATION_FAILED"
	if fault.Of(err) == nil || !strings.Contains(err.Error(), want) || log.Delivered() != 0 {
		t.Errorf("got %v, with %d delivered", err, log.Delivered())
	}
}

func TestTLSAndSASL(t *testing.T) {
	t.Parallel()
	ca := testenv.NewCA(t)
	pair, err := tls.LoadX509KeyPair(ca.CertFile, ca.KeyFile)
	must(t, err)
	broker := topics.Fake(t, kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}}), kfake.EnableSASL(),
		kfake.Superuser("SCRAM-SHA-512", "app", "p@ss"), kfake.Superuser("PLAIN", "simple", "p")).ListenAddrs()[0]
	for _, c := range []struct{ user, query, failure string }{
		{"app:p%40ss", "sasl=scram-sha-512&ssl-ca=" + ca.File, ""},
		{"simple:p", "ssl-ca=" + ca.File, ""},
		{"simple:p", "ssl-ca=" + testenv.NewCA(t).File, "certificate"},
		{"simple:wrong", "ssl-ca=" + ca.File, broker},
	} {
		log := feedtest.New()
		log.Commit(update(1, "a"))
		err := start(t, log, "kafka://"+c.user+"@"+broker+"?"+c.query).Await(t)
		if (err == nil) != (c.failure == "") || !strings.Contains(fmt.Sprint(err), c.failure) {
			t.Errorf("%s: got %v, want %q", c.user, err, c.failure)
		}
	}
	trusted, err := trust.ReadAuthority(ca.File)
	must(t, err)
	login := scram.Auth{User: "app", Pass: "p@ss"}.AsSha512Mechanism()
	reader := topics.NewReader(t, broker, kgo.DialTLSConfig(&tls.Config{RootCAs: trusted}), kgo.SASL(login))
	if _, count, err := reader.Count(t.Context(), "shop."); count != 2 {
		t.Errorf("got %d records, want 2: %v", count, err)
	}
}

func TestBadURLIsRefusedWithoutItsPassword(t *testing.T) {
	for url, want := range map[string]string{
		"kafka://":                            "malformed",
		"kafka://u:hunter2/x@h:1":             "malformed",
		"kafka://h:0":                         "malformed",
		"kafka://h:1/topic":                   "malformed",
		"kafka://u:hunter2@h:1?acks=0":        "unknown parameter",
		"kafka://h:1?sasl=plain":              "no user",
		"kafka://u:hunter2@h:1?sasl=kerberos": "unknown SASL",
		"kafka://h:1?compression=rar":         "unknown compression",
		"kafka://h:1?max-message-bytes=1MB":   "max-message-bytes",
		"kafka://h:1?ssl-ca=missing.pem":      "missing.pem",
		"kafka://h:1?ssl-ca=ca.pem&tls=false": "turns TLS off",
	} {
		_, err := kafka.New(kafka.Options{URL: url})
		if !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s: got %v, want %q", url, err, want)
		}
	}
}
