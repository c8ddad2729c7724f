package http

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"

	"rowrelay/applier"
	"rowrelay/applier/internal/events"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// Check only connects, since any request might count as an event.
func (t *target) Check(ctx context.Context, _ string, _ []*schema.Table) ([]string, error) {
	e := t.endpoint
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
	if err == nil {
		return nil, conn.Close()
	}
	if ctx.Err() != nil {
		return nil, fault.Setup(e.unreachable(ctx, err), "check the host and the port in the URL, and any firewall between")
	}
	return nil, e.unreachable(ctx, err)
}

func (t *target) CheckRows(_ context.Context, owner applier.Owner, _ []*schema.Table) (applier.RowCheck, error) {
	return events.NewRowCheck(owner, t.encoding(owner.Pipeline)), nil
}
