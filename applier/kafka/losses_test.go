package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"rowrelay/applier/internal/feedtest"
	"rowrelay/testenv"
	"rowrelay/testenv/topics"
)

const itemsTopic = "shop.public.items"

// failOnce answers the next write with an error.
func failOnce(err *kerr.Error) func(*testing.T, *kfake.Cluster) {
	return func(_ *testing.T, broker *kfake.Cluster) {
		broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: err})
	}
}

func remake(t *testing.T, broker *kfake.Cluster) {
	must(t, broker.DeleteTopic(itemsTopic))
	must(t, broker.CreateTopic(itemsTopic, 3, nil))
}

// goBack has the broker say once that the partitions are empty, as after an unclean election.
func goBack(_ *testing.T, broker *kfake.Cluster) {
	asked := 0
	broker.ControlKey(int16(kmsg.ListOffsets), func(r kmsg.Request) (kmsg.Response, error, bool) {
		// The target asks again before it believes it.
		asked++
		if asked < 2 {
			broker.KeepControl()
		}
		reply := r.ResponseKind().(*kmsg.ListOffsetsResponse)
		partitions := []kmsg.ListOffsetsResponseTopicPartition{{Partition: 0}, {Partition: 1}, {Partition: 2}}
		reply.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: itemsTopic, Partitions: partitions}}
		return reply, nil, true
	})
}

func TestLossIsAGapInItsTableOnly(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, want      string
		harm            func(*testing.T, *kfake.Cluster)
		writes, stopped bool
	}{
		{name: "out of order", want: "OUT_OF_ORDER_SEQUENCE_NUMBER", harm: failOnce(kerr.OutOfOrderSequenceNumber), writes: true},
		{name: "unknown producer", want: "UNKNOWN_PRODUCER_ID", harm: failOnce(kerr.UnknownProducerID), writes: true},
		{name: "made again while idle", want: "deleted", harm: remake},
		{name: "made again while stopped", want: "made again", harm: remake, stopped: true},
		{name: "offsets went back", want: "went back from offset 1 to 0", harm: goBack},
		{name: "deleted", want: "was deleted", stopped: true, harm: func(t *testing.T, broker *kfake.Cluster) {
			must(t, broker.DeleteTopic(itemsTopic))
		}},
		{name: "more partitions", want: "more partitions", stopped: true, harm: func(t *testing.T, broker *kfake.Cluster) {
			_, err := topics.NewReader(t, broker.ListenAddrs()[0]).CreatePartitions(t.Context(), 1, itemsTopic)
			must(t, err)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			broker, log := topics.Fake(t), feedtest.New()
			log.Commit(update(1, "a"))
			insertInto(log, 2, public("other"))
			run := start(t, log, urlOf(broker))
			run.CatchUp(t)
			if c.stopped {
				run.Stop()
			}
			c.harm(t, broker)
			if c.stopped {
				run = start(t, log, urlOf(broker))
			}
			if c.writes {
				log.Commit(update(1, "b"))
			}
			reported := func() error {
				losses := log.Losses()
				if len(losses) != 1 || !strings.HasPrefix(losses[0], "1: ") || !strings.Contains(losses[0], c.want) {
					return fmt.Errorf("got the losses %q", losses)
				}
				return nil
			}
			testenv.Eventually(t, reported)
			log.Commit(update(1, "c"))
			run.CatchUp(t)
			run.Stop()
			log.Commit(update(1, "d"))
			start(t, log, urlOf(broker)).CatchUp(t)
			must(t, reported())
		})
	}
}

func TestDeposedLeaderSendsNothingMore(t *testing.T) {
	t.Parallel()
	broker, log := topics.Fake(t), feedtest.New()
	log.Commit(update(1, "a"))
	run := start(t, log, urlOf(broker))
	run.CatchUp(t)
	log.Depose()
	log.Commit(update(1, "late"))
	testenv.Eventually(t, func() error {
		if !strings.Contains(fmt.Sprint(log.Stalled()), "still leads") {
			return fmt.Errorf("the target is held by %v", log.Stalled()) //nolint:errorlint // it may be nil
		}
		return nil
	})
	if _, count, err := topics.NewReader(t, broker.ListenAddrs()[0]).Count(t.Context(), "shop"); count != 1 {
		t.Errorf("got %d messages, want 1: %v", count, err)
	}
}
