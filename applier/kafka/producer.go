package kafka

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/applier/internal/acks"
	"rowrelay/applier/internal/events"
	"rowrelay/applier/kafka/internal/catalog"
	"rowrelay/schema"
)

// producer is the [events.Sink] that hands a feed's messages to the client, for as long as one connection lasts.
type producer struct {
	brokers  *brokers
	newTopic func(name string) Topic
	registry *catalog.Registry
	learned  *learned
	topics   *openTopics
	renderer renderer

	// fail ends the connection, with its cause.
	fail  context.CancelCauseFunc
	lease *lease
	// client's batches fit their topics, so it takes no message that is larger.
	// Those go through bulkClient, which is connected for the first.
	client, bulkClient *kgo.Client
	stream             *events.Stream

	// group is where the next messages go, and onAck is the client's callback for them.
	group *acks.Group
	onAck func(*kgo.Record, error)
	// queued counts the bytes that were sent since all were last acknowledged.
	queued int
	// alone is the record of the only message in flight, if there is one. A truncation has one for each partition.
	alone *schema.Record
	// proven says that the broker has taken a change. The first goes alone, so that
	// nothing behind a change that is refused again and again is repeated.
	proven bool
}

// run connects, and sends the feed until ctx ends or something fails.
func (p *producer) run(ctx context.Context, feed applier.Feed) (err error) {
	ctx, p.fail = context.WithCancelCause(ctx)
	defer p.fail(nil)
	p.lease = &lease{renew: func() (time.Time, error) { return feed.Lease(ctx) }}
	p.client, err = p.brokers.connect(ctx, p.lease, kgo.MaxBufferedBytes(bufferBytes), kgo.ProducerBatchMaxBytesFn(p.topics.batchLimit))
	if err != nil {
		return err
	}
	defer p.disconnect()
	admin := catalog.NewAdmin(p.client, p.newTopic)
	p.topics.catalog = catalog.New(admin, p.registry, feed, p.renderer.format, p.renderer.isConnector)
	// A feed that has started may count as in step, so any gap is found before.
	if err := p.topics.catalog.Reconcile(ctx); err != nil {
		return err
	}
	p.stream, err = events.Start(feed, debezium.Options{Format: p.renderer.format})
	if err != nil {
		return err
	}
	stalls := stallWatcher{
		acks: p.stream.Acks(), brokers: p.brokers.String(), waiting: feed.Waiting,
		ping: func(ctx context.Context) error { return p.brokers.explain(p.client.Ping(ctx)) },
	}
	var watchers sync.WaitGroup
	watchers.Go(func() { stalls.watch(ctx) })
	watchers.Go(func() { p.fail(p.topics.catalog.Watch(ctx)) })
	p.fail(p.stream.Run(ctx, p))
	watchers.Wait()
	p.stream.Acks().Close()
	feed.Waiting("")
	return context.Cause(ctx)
}

func (p *producer) disconnect() {
	p.client.Close()
	if p.bulkClient != nil {
		p.bulkClient.Close()
	}
}

func (p *producer) Begin(ctx context.Context, heartbeat []debezium.Message) error {
	p.openGroup()
	return p.produce(ctx, &schema.Record{}, heartbeat)
}

func (p *producer) Send(ctx context.Context, _ uint64, record *schema.Record, messages []debezium.Message) error {
	if p.renderer.isConnector && (record.Op == schema.Define || record.Op == schema.CopyBegin) {
		p.topics.catalog.WarnOfOverlap(record.Table)
	}
	return p.produce(ctx, record, messages)
}

func (p *producer) End(context.Context) error {
	p.closeGroup()
	return nil
}

func (p *producer) Drain(ctx context.Context) error {
	p.closeGroup()
	return p.client.Flush(ctx)
}

// openGroup comes before the group's first message, so that a topic which can't be opened shows as a stall too.
func (p *producer) openGroup() {
	group := &acks.Group{}
	tracker := p.stream.Acks()
	tracker.Open(group, p.stream.Position())
	p.group = group
	p.onAck = func(r *kgo.Record, err error) {
		if err == nil {
			err = p.registry.Acknowledge(r)
		}
		if err != nil {
			p.fail(&sendError{record: r, err: err})
			return
		}
		tracker.Acknowledge(group)
	}
}

// closeGroup lets the group count as delivered once its messages are acknowledged.
func (p *producer) closeGroup() {
	p.stream.Acks().Reach(p.stream.Position())
	p.stream.Acks().Acknowledge(p.group)
}

// flush waits until all that was sent through a client is acknowledged.
func (p *producer) flush(ctx context.Context, client *kgo.Client) error {
	p.closeGroup()
	p.openGroup()
	p.queued = 0
	if err := client.Flush(ctx); err != nil {
		return err
	}
	return context.Cause(ctx)
}

func (p *producer) produce(ctx context.Context, record *schema.Record, messages []debezium.Message) error {
	if len(messages) == 0 {
		return context.Cause(ctx)
	}
	rendered, err := p.renderer.render(ctx, record, messages)
	if err != nil {
		return err
	}
	window := p.learned.window
	fillsWindow := window > 0 && rendered.size >= window
	overflowsWindow := window > 0 && p.queued+rendered.size > window
	alone := !p.proven || rendered.oversize || p.renderer.isTruncation(record) || fillsWindow
	if p.queued > 0 && (alone || overflowsWindow) {
		if err := p.flush(ctx, p.client); err != nil {
			return err
		}
	}
	if alone {
		return p.produceAlone(ctx, record, rendered)
	}
	for i := range rendered.records {
		p.enqueue(ctx, p.client, &rendered.records[i])
	}
	p.queued += rendered.size
	return context.Cause(ctx)
}

func (p *producer) enqueue(ctx context.Context, client *kgo.Client, r *kgo.Record) {
	p.group.Expect()
	client.Produce(ctx, r, p.onAck)
}

// produceAlone sends each message in a batch of its own, so that a refusal is of that message. Nothing is in flight.
func (p *producer) produceAlone(ctx context.Context, record *schema.Record, rendered rendering) error {
	client, err := p.clientFor(ctx, rendered)
	if err != nil {
		return err
	}
	p.alone = record
	for i := range rendered.records {
		p.enqueue(ctx, client, &rendered.records[i])
		// A truncation's messages go to different partitions, so they are in batches of their own anyway.
		if p.renderer.isTruncation(record) && i < len(rendered.records)-1 {
			continue
		}
		if err := p.flush(ctx, client); err != nil {
			return err
		}
	}
	p.alone = nil
	if record.Table != nil {
		p.proven = true
	}
	return nil
}

func (p *producer) clientFor(ctx context.Context, rendered rendering) (_ *kgo.Client, err error) {
	if !rendered.oversize {
		return p.client, nil
	}
	if p.bulkClient == nil {
		p.bulkClient, err = p.brokers.connect(ctx, p.lease, kgo.ProducerBatchMaxBytes(int32(p.renderer.maxMessageBytes)))
	}
	return p.bulkClient, err
}
