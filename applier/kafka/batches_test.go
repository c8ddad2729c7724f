package kafka_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"rowrelay/applier/internal/feedtest"
	"rowrelay/schema"
	"rowrelay/testenv/topics"
)

func TestBatchesFitTheTopic(t *testing.T) {
	t.Parallel()
	const changes = 2000
	for _, c := range []struct {
		name, limit, later, query string
		hidden                    bool
		size                      int
		// exact says that no batch is refused, so that no message comes twice.
		exact bool
	}{
		{name: "a low limit", limit: "3000", query: "?max-message-bytes=10485760", size: 500, exact: true},
		{name: "a limit that is lowered", limit: "1000000", later: "3000", size: 500},
		{name: "a limit that can't be read", limit: "3000", hidden: true, size: 500},
		{name: "a limit that is raised", limit: "3000", later: "5000000", size: 2 << 20, exact: true},
		{name: "a message that fits once compressed", limit: "3000", query: "?compression=zstd", size: 100_000, exact: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			broker, log := topics.Fake(t), feedtest.New()
			reader := topics.NewReader(t, broker.ListenAddrs()[0])
			must(t, broker.CreateTopic(itemsTopic, 2, map[string]string{"max.message.bytes": c.limit}))
			if c.hidden {
				hideSettings(broker)
			}
			log.Commit(update(0, "first"))
			run := start(t, log, urlOf(broker)+c.query)
			run.CatchUp(t)
			if c.later != "" {
				change := []kadm.AlterConfig{{Name: "max.message.bytes", Value: &c.later}}
				_, err := reader.AlterTopicConfigs(t.Context(), change, itemsTopic)
				must(t, err)
			}
			updates := make([]schema.Record, changes)
			for n := range updates {
				updates[n] = update(n+1, "small")
			}
			updates[changes/2] = update(changes/2+1, strings.Repeat("x", c.size))
			log.Commit(updates...)
			run.CatchUp(t)
			records, err := reader.All(itemsTopic)
			must(t, err)
			keys := map[string]bool{}
			for _, r := range records {
				keys[string(r.Key)] = true
			}
			if len(keys) != changes+1 || c.exact && len(records) != len(keys) || len(log.Losses()) > 0 {
				t.Errorf("got %d messages with %d keys, and the losses %q", len(records), len(keys), log.Losses())
			}
		})
	}
}
