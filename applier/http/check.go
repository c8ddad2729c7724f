package http

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/applier/internal/events"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// Check only connects, since any request might count as an event.
func (t *target) Check(ctx context.Context, _ string, _ []*schema.Table) ([]string, error) {
	e := &t.endpoint
	e.reportExposure(ctx)
	ctx, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	if proxy, _ := e.transport.Proxy(&http.Request{URL: e.address}); proxy != nil {
		return []string{e.String() + " is behind a proxy, and was not tried; watch `rowrelay status` after the start"}, nil
	}
	dial := new(net.Dialer).DialContext
	if e.address.Scheme == "https" {
		dial = (&tls.Dialer{Config: e.transport.TLSClientConfig}).DialContext
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(e.address.Hostname(), cmp.Or(e.address.Port(), e.address.Scheme)))
	if err != nil {
		if ctx.Err() != nil {
			return nil, fault.Setup(e.unreachable(ctx, err), "check the host and the port in the URL, and any firewall between")
		}
		return nil, e.unreachable(ctx, err)
	}
	return nil, conn.Close()
}

func (t *target) CheckRows(_ context.Context, owner applier.Owner, _ []*schema.Table) (applier.RowCheck, error) {
	format := cmp.Or(t.options.Format, debezium.Native(owner.Pipeline, t.options.OmitSchema, t.options.Names))
	return events.NewRowCheck(owner, debezium.Options{Format: format, NoKeys: t.options.Format == nil}), nil
}
