package kafka

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/applier/internal/events"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

func (t *target) CheckRows(_ context.Context, owner applier.Owner, _ []*schema.Table) (applier.RowCheck, error) {
	format := cmp.Or(t.options.Format, debezium.Native(owner.Pipeline, t.options.OmitSchema, t.options.Names))
	check := events.NewRowCheck(owner, debezium.Options{Format: format})
	var sizer producer
	check.Refuses = func(_ *schema.Table, m *debezium.Message) error {
		r := &kgo.Record{Topic: m.Topic, Key: sizer.keep(format.Key, m.Key), Value: sizer.keep(format.Value, m.Value)}
		for _, header := range m.Headers {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: header.Name, Value: sizer.keep(format.Header, header.Value)})
		}
		if size := sizeOf(r); size > t.largest {
			return fault.Refused(fmt.Errorf("its message of %d bytes is over the limit of %d", size, t.largest), raiseLimit)
		}
		return nil
	}
	return check, nil
}
