package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/applier/internal/events"
	"rowrelay/applier/kafka/internal/catalog"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// rowCheck asks the broker about each topic that a row would go to, and neither creates nor writes any.
type rowCheck struct {
	*events.RowCheck
	brokers    *brokers
	client     *kgo.Client
	admin      catalog.Admin
	format     *debezium.Format
	compressor kgo.Compressor
	// maxMessageBytes is the target's own limit, and limits has each topic's.
	maxMessageBytes int
	limits          map[string]int
	faults          []error
	warnings        []string
	// message is scratch space.
	message []byte
}

func (t *target) CheckRows(ctx context.Context, owner applier.Owner, _ []*schema.Table) (applier.RowCheck, error) {
	compressor, err := kgo.DefaultCompressor(t.brokers.codec)
	if err != nil {
		return nil, err
	}
	client, err := t.brokers.connect(ctx, nil)
	if err != nil {
		return nil, err
	}
	format := t.format(owner.Pipeline)
	c := &rowCheck{
		RowCheck: events.NewRowCheck(owner, debezium.Options{Format: format}),
		brokers:  t.brokers, client: client, admin: catalog.NewAdmin(client, t.options.Topics), format: format, compressor: compressor,
		maxMessageBytes: t.maxMessageBytes, limits: map[string]int{},
	}
	c.Refuses = c.refuses
	return c, nil
}

func (c *rowCheck) Findings() ([]string, error) {
	warnings, err := c.RowCheck.Findings()
	return append(c.warnings, warnings...), errors.Join(append(c.faults, err)...)
}

func (c *rowCheck) Close() { c.client.Close() }

// refuses leaves out the batch's own bytes, so that it never refuses a message which the broker would take.
func (c *rowCheck) refuses(ctx context.Context, m *debezium.Message) error {
	limit, err := c.limitOf(ctx, m.Topic)
	if err != nil {
		return err
	}
	key, err := c.format.Key.Append(c.message[:0], m.Topic, m.Key)
	if err != nil {
		return err
	}
	c.message, err = c.format.Value.Append(key, m.Topic, m.Value)
	if err != nil {
		return err
	}
	if size := sizeOf(&kgo.Record{Topic: m.Topic, Value: c.message}); size > c.maxMessageBytes {
		return fault.Refused(fmt.Errorf("its message of %d bytes is over the limit of %d", size, c.maxMessageBytes), raiseLimit)
	}
	sent := c.message
	if limit > 0 && len(sent) > limit && c.compressor != nil {
		sent, _ = c.compressor.Compress(new(bytes.Buffer), sent)
	}
	if limit > 0 && len(sent) > limit {
		cause := fmt.Errorf("its message of %d bytes is over the %d that topic %s takes", len(sent), limit, m.Topic)
		return fault.Refused(cause, raiseLimit)
	}
	return nil
}

// limitOf inspects a topic when it is first met. What is wrong with the topic itself becomes a finding, and no error.
func (c *rowCheck) limitOf(ctx context.Context, topic string) (int, error) {
	if limit, known := c.limits[topic]; known {
		return limit, nil
	}
	limit, warning, err := c.admin.Inspect(ctx, topic)
	if warning != "" {
		c.warnings = append(c.warnings, warning)
	}
	if err != nil {
		err = c.brokers.explain(fmt.Errorf("topic %s: %w", topic, err))
		if fault.Of(err) == nil {
			return 0, err
		}
		c.faults = append(c.faults, err)
	}
	c.limits[topic] = limit
	return limit, nil
}
