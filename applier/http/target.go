// Package http is the target that posts a log's changes to an endpoint as Debezium events, in order and at least once.
//
// A sender renders events into requests, and spreads those over lanes by their keys. Each lane posts its requests to
// the endpoint one at a time, and repeats each until it is acknowledged.
package http

import (
	"context"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/applier/internal/events"
)

type target struct {
	options  Options
	endpoint *endpoint
}

// New checks the options and reads CAFile. It does no network I/O.
func New(options Options) (applier.Target, error) { return newTarget(options, events.DefaultRetry) }

func newTarget(options Options, retry events.RetryPolicy) (applier.Target, error) {
	if err := options.checkLimits(); err != nil {
		return nil, err
	}
	to, err := newEndpoint(options, retry)
	if err != nil {
		return nil, err
	}
	return &target{options: options, endpoint: to}, nil
}

// encoding returns how a pipeline's events are made. Only a connector's messages need keys.
func (t *target) encoding(pipeline string) debezium.Options {
	if t.options.Format != nil {
		return debezium.Options{Format: t.options.Format}
	}
	return debezium.Options{Format: debezium.Native(pipeline, t.options.OmitSchema, t.options.Names), NoKeys: true}
}

// Apply returns only when ctx ends, the feed fails, or a record can't be encoded.
func (t *target) Apply(ctx context.Context, feed applier.Feed) error {
	defer t.endpoint.transport.CloseIdleConnections()
	t.endpoint.reportExposure(ctx)
	owner := feed.Owner()
	encoding := t.encoding(owner.Pipeline)
	stream, err := events.Start(feed, encoding)
	if err != nil {
		return err
	}
	lanes := newLanes(t.endpoint, stream.Acks(), t.options)
	stop := lanes.start(ctx, feed.Waiting)
	defer stop()
	return stream.Run(ctx, &sender{
		options: t.options, feed: feed, log: owner.Log, format: encoding.Format, stream: stream,
		lanes: lanes, open: make([]*request, t.options.laneCount()),
	})
}
