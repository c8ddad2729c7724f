package events_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/applier/internal/events"
	"rowrelay/applier/internal/feedtest"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

var items = &schema.Table{
	ID: 1, Engine: schema.Postgres, Name: schema.Name{Namespace: "public", Local: "items"}, Key: []int{0},
	Columns: []schema.Column{{Name: "id", Type: schema.Type{Kind: schema.Int, Length: 4}}},
}

func insert(id string) schema.Record {
	return schema.Record{Op: schema.Insert, Table: items, After: feedtest.Row(id)}
}

// recorder is the least that an event target can be. It writes down its calls, and its messages are delivered at once.
type recorder struct {
	applier.Target
	format *debezium.Format
	stream *events.Stream
	calls  []string
}

func newRecorder() *recorder {
	return &recorder{format: debezium.Native("shop", true, applier.Names{})}
}

func (r *recorder) Apply(ctx context.Context, feed applier.Feed) (err error) {
	r.stream, err = events.Start(feed, debezium.Options{Format: r.format})
	if err != nil {
		return err
	}
	return r.stream.Run(ctx, r)
}

func (r *recorder) Begin(_ context.Context, heartbeat []debezium.Message) error {
	if len(heartbeat) > 0 {
		r.calls = append(r.calls, "heartbeat")
	}
	return nil
}

func (r *recorder) Send(_ context.Context, _ uint64, _ *schema.Record, messages []debezium.Message) error {
	r.calls = append(r.calls, fmt.Sprintf("%d after %d", len(messages), r.stream.Position().Seq))
	return nil
}

func (r *recorder) End(context.Context) error {
	r.stream.Acks().Reach(r.stream.Position())
	return nil
}

func (r *recorder) Drain(ctx context.Context) error {
	r.calls = append(r.calls, "drain")
	return r.End(ctx)
}

func (r *recorder) expect(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(r.calls, ", "); got != want {
		t.Errorf("got the calls %q, want %q", got, want)
	}
}

func TestPositionPassesARecordOnlyAfterItsSend(t *testing.T) {
	log := feedtest.New()
	log.Commit(insert("1"), insert("2"))
	target := newRecorder()
	log.Start(t, target).CatchUp(t)
	target.expect(t, "1 after 0, 1 after 1, 0 after 2")
}

func TestRecordThatCannotBeEncodedIsRefusedAfterADrain(t *testing.T) {
	log := feedtest.New()
	log.Commit(insert("1"), insert("two"), insert("3"))
	target := newRecorder()
	err := log.Start(t, target).Failure(t)
	refusal, refused := errors.AsType[*applier.Refusal](err)
	if !refused || refusal.Seq != 2 || log.Delivered() != 1 {
		t.Errorf("got %v, with %d delivered", err, log.Delivered())
	}
	target.expect(t, "1 after 0, drain")
}

func TestIdleFeedHasHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		format, err := debezium.Parse(schema.Postgres, map[string]string{"topic.prefix": "shop", "heartbeat.interval.ms": "1000"})
		if err != nil {
			t.Fatal(err)
		}
		target := &recorder{format: format}
		run := feedtest.New().Start(t, target)
		time.Sleep(2500 * time.Millisecond)
		run.Stop()
		target.expect(t, "heartbeat, heartbeat, heartbeat")
	})
}

func TestOutageBacksOffAndAFaultWaitsForAPerson(t *testing.T) {
	pauses := events.RetryPolicy{First: time.Second, Longest: 4 * time.Second, Refused: time.Minute}.Backoff()
	if got := pauses.PauseAfter(fault.Refused(errors.New("no"), "allow it")); got != time.Minute {
		t.Errorf("a fault has a pause of %s", got)
	}
	for _, about := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 4 * time.Second} {
		if got := pauses.PauseAfter(errors.New("down")); (got - about).Abs() > about/4 {
			t.Errorf("an outage has a pause of %s, want about %s", got, about)
		}
	}
}
