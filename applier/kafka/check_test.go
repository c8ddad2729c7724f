package kafka_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"rowrelay/applier"
	"rowrelay/applier/internal/feedtest"
	"rowrelay/applier/kafka"
	"rowrelay/internal/fault"
	"rowrelay/schema"
	"rowrelay/testenv/topics"
)

func checkRows(t *testing.T, url string, rows ...schema.Row) error {
	t.Helper()
	target, err := kafka.New(kafka.Options{URL: url, OmitSchema: true})
	must(t, err)
	check, err := target.CheckRows(t.Context(), applier.Owner{Pipeline: "shop"}, []*schema.Table{items})
	must(t, err)
	defer check.Close()
	must(t, check.Try(t.Context(), items, rows))
	_, err = check.Findings()
	return err
}

func TestCheckFindsAMessageThatItsTopicWontTake(t *testing.T) {
	t.Parallel()
	broker := topics.Fake(t)
	url := urlOf(broker)
	rows := []schema.Row{feedtest.Row("1", "a"), feedtest.Row("2", strings.Repeat("b", 4000))}
	must(t, checkRows(t, url, rows...))
	// This fails if the check has made the topic.
	must(t, broker.CreateTopic(itemsTopic, 1, map[string]string{"max.message.bytes": "3000"}))
	for query, want := range map[string]string{"": "the 3000 that topic", "?max-message-bytes=2000": "the limit of 2000"} {
		err := checkRows(t, url+query, rows...)
		if fault.Of(err) == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "1 row: (id=2)") {
			t.Errorf("with %q, got %v", query, err)
		}
	}
	must(t, checkRows(t, url+"?compression=zstd", rows...))
}

func TestCheckFindsATopicThatTheUserMayNotWrite(t *testing.T) {
	t.Parallel()
	may := func(operation kmsg.ACLOperation) kfake.ACL {
		return kfake.ACL{
			Resource: kmsg.ACLResourceTypeTopic, Name: itemsTopic, Pattern: kmsg.ACLResourcePatternTypeLiteral,
			Operation: operation, Allow: true,
		}
	}
	broker := topics.Fake(t, kfake.EnableSASL(), kfake.EnableACLs(), kfake.SeedTopics(1, itemsTopic),
		kfake.User("PLAIN", "stranger", "dummy"),
		kfake.User("PLAIN", "reader", "dummy", may(kmsg.ACLOperationRead)),
		kfake.User("PLAIN", "writer", "dummy", may(kmsg.ACLOperationWrite)))
	for user, refused := range map[string]bool{"stranger": true, "reader": true, "writer": false} {
		err := checkRows(t, "kafka://"+user+":dummy@"+broker.ListenAddrs()[0]+"?tls=false", feedtest.Row("1", "a"))
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "allow this user") {
			t.Errorf("%s got %v", user, err)
		}
	}
}
