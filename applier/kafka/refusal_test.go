package kafka_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"rowrelay/applier"
	"rowrelay/applier/internal/feedtest"
	"rowrelay/applier/kafka"
	"rowrelay/testenv"
	"rowrelay/testenv/topics"
)

func TestBrokersRefusalNamesOneChange(t *testing.T) {
	t.Parallel()
	broker, log := topics.Fake(t).ListenAddrs()[0], feedtest.New()
	small := kafka.Topic{Partitions: 1, Replicas: 1, Config: map[string]string{"max.message.bytes": "20000"}}
	target, err := kafka.New(kafka.Options{URL: "kafka://" + broker, OmitSchema: true, Topics: func(string) kafka.Topic { return small }})
	must(t, err)
	// The others are too large only as a batch.
	const changes, large = 300, 200
	for n := range changes {
		size := 500
		if n == large {
			size = 30000
		}
		log.Commit(update(n, strings.Repeat("x", size)))
	}
	for range 2 {
		err = log.Start(t, target).Failure(t)
		refusal, is := errors.AsType[*applier.Refusal](err)
		if !is || refusal.Seq != 2*large+1 || log.Delivered() != 2*large || !strings.Contains(err.Error(), "max.message.bytes") {
			t.Fatalf("got %#v with %d delivered: %v", refusal, log.Delivered(), err)
		}
	}
	log.Skip(2*large + 1)
	log.Start(t, target).CatchUp(t)
	records, err := topics.NewReader(t, broker).All("shop.public.items")
	must(t, err)
	keys := map[string]bool{}
	for _, r := range records {
		keys[string(r.Key)] = true
	}
	if len(keys) != changes-1 || keys[fmt.Sprintf(`{"id":%d}`, large)] {
		t.Errorf("got %d keys, want all but one of %d", len(keys), changes)
	}
}

func TestSlowBrokerIsShown(t *testing.T) {
	t.Parallel()
	broker, log := topics.Fake(t), feedtest.New()
	woken := make(chan struct{})
	wake := sync.OnceFunc(func() { close(woken) })
	defer wake()
	broker.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		broker.SleepControl(func() { <-woken })
		return nil, nil, false
	})
	says := func(waits bool) {
		testenv.Eventually(t, func() error {
			if strings.Contains(log.Waiting(), "Kafka at") != waits {
				return fmt.Errorf("the target says %q", log.Waiting())
			}
			return nil
		})
	}
	log.Commit(update(1, "a"))
	run := start(t, log, "kafka://"+broker.ListenAddrs()[0])
	says(true)
	wake()
	run.CatchUp(t)
	says(false)
}
