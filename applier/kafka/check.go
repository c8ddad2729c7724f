package kafka

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/applier/internal/events"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

const sizeSetting = "max.message.bytes"

// rowCheck asks the broker about each topic that a row would go to, and neither creates nor writes any.
type rowCheck struct {
	*events.RowCheck
	*target
	kafka      *kgo.Client
	format     *debezium.Format
	compressor kgo.Compressor
	// limits has each topic's max.message.bytes, or 0 if that isn't known.
	limits   map[string]int
	faults   []error
	warnings []string
	message  []byte
}

func (t *target) CheckRows(ctx context.Context, owner applier.Owner, _ []*schema.Table) (applier.RowCheck, error) {
	compressor, err := kgo.DefaultCompressor(t.codec)
	if err != nil {
		return nil, err
	}
	client, err := t.connect(ctx, nil)
	if err != nil {
		return nil, err
	}
	format := cmp.Or(t.options.Format, debezium.Native(owner.Pipeline, t.options.OmitSchema, t.options.Names))
	c := &rowCheck{target: t, kafka: client, format: format, compressor: compressor, limits: map[string]int{}}
	c.RowCheck = events.NewRowCheck(owner, debezium.Options{Format: format})
	c.Refuses = c.refuses
	return c, nil
}

func (c *rowCheck) Findings() ([]string, error) {
	warnings, err := c.RowCheck.Findings()
	return append(c.warnings, warnings...), errors.Join(append(c.faults, err)...)
}

func (c *rowCheck) Close() { c.kafka.Close() }

// refuses leaves out the batch's own bytes, so that it never refuses a message which the broker would take.
func (c *rowCheck) refuses(ctx context.Context, m *debezium.Message) error {
	limit, known := c.limits[m.Topic]
	if !known {
		var err error
		limit, err = c.inspect(ctx, m.Topic)
		if err != nil {
			err = c.explain(fmt.Errorf("topic %s: %w", m.Topic, err))
			if fault.Of(err) == nil {
				return err
			}
			c.faults = append(c.faults, err)
		}
		c.limits[m.Topic] = limit
	}
	key, err := c.format.Key.Append(c.message[:0], m.Topic, m.Key)
	if err != nil {
		return err
	}
	c.message, err = c.format.Value.Append(key, m.Topic, m.Value)
	if err != nil {
		return err
	}
	if size := sizeOf(&kgo.Record{Topic: m.Topic, Value: c.message}); size > c.largest {
		return fault.Refused(fmt.Errorf("its message of %d bytes is over the limit of %d", size, c.largest), raiseLimit)
	}
	sent := c.message
	if limit > 0 && len(sent) > limit && c.compressor != nil {
		sent, _ = c.compressor.Compress(new(bytes.Buffer), sent)
	}
	if limit > 0 && len(sent) > limit {
		return fault.Refused(fmt.Errorf("its message of %d bytes is over the %d that topic %s takes", len(sent), limit, m.Topic), raiseLimit)
	}
	return nil
}

// inspect returns a topic's limit on a message, and fails as the first write to it would.
func (c *rowCheck) inspect(ctx context.Context, name string) (limit int, err error) {
	request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}, IncludeTopicAuthorizedOperations: true}
	cluster, err := request.RequestWith(ctx, c.kafka)
	if err != nil || len(cluster.Topics) == 0 {
		return 0, err
	}
	topic := cluster.Topics[0]
	if topic.ErrorCode == kerr.UnknownTopicOrPartition.Code {
		return c.tryCreate(ctx, name)
	}
	if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
		return 0, err
	}
	// A broker that doesn't tell lists none, and one that does lists at least the right to describe.
	if allowed := kadm.DecodeACLOperations(topic.AuthorizedOperations); len(allowed) > 0 && !slices.Contains(allowed, kadm.OpWrite) {
		return 0, kerr.TopicAuthorizationFailed
	}
	// Reading a topic's settings takes a right that writing doesn't.
	described, _ := kadm.NewClient(c.kafka).DescribeTopicConfigs(ctx, name)
	for _, topic := range described {
		for _, setting := range topic.Configs {
			if setting.Key == sizeSetting {
				limit, _ = strconv.Atoi(setting.MaybeValue())
			}
		}
	}
	return limit, nil
}

// tryCreate has the broker only validate the request.
func (c *rowCheck) tryCreate(ctx context.Context, name string) (limit int, err error) {
	settings := c.settingsFor(name)
	config := map[string]*string{}
	for key, value := range settings.Config {
		config[key] = &value
	}
	answers, err := kadm.NewClient(c.kafka).ValidateCreateTopics(ctx, int32(settings.Partitions), int16(settings.Replicas), config, name)
	if err != nil {
		return 0, err
	}
	answer := answers[name]
	switch {
	case errors.Is(answer.Err, kerr.TopicAuthorizationFailed) && c.options.Topics == nil:
		const cure = "unless the broker creates topics by itself, create it or allow that"
		c.warnings = append(c.warnings, "this user may not create topic "+name+"; "+cure)
	case errors.Is(answer.Err, kerr.InvalidReplicationFactor) && settings.Replicas > 1: // it would be asked for with fewer
	case errors.Is(answer.Err, kerr.TopicAlreadyExists):
	case answer.Err != nil:
		return 0, fmt.Errorf("%w (%s)", answer.Err, answer.ErrMessage)
	}
	size := answer.Configs[sizeSetting]
	limit, _ = strconv.Atoi(cmp.Or(settings.Config[sizeSetting], size.MaybeValue()))
	return limit, nil
}
