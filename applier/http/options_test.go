package http

import (
	"path/filepath"
	"strings"
	"testing"

	"rowrelay/internal/fault"
	"rowrelay/testenv"
)

func TestHeadersAndAuth(t *testing.T) {
	r := newReceiver(t)
	host := r.Listener.Addr().String()
	const basic = "Basic YW5uOnBAc3M=" // ann:p@ss
	for _, c := range []struct {
		options      Options
		header, want string
	}{
		{Options{URL: r.URL}, "Authorization", ""},
		{Options{URL: r.URL, Username: "ann", Password: "p@ss"}, "Authorization", basic},
		{Options{URL: "http://ann:p%40ss@" + host}, "Authorization", basic},
		{Options{URL: "http://ann@" + host, Password: "p@ss"}, "Authorization", basic},
		{Options{URL: r.URL, BearerToken: "t0ken"}, "Authorization", "Bearer t0ken"},
		{Options{URL: r.URL, Headers: map[string]string{"x-tenant": "north"}}, "X-Tenant", "north"},
		{Options{URL: r.URL, Headers: map[string]string{"content-type": "text/plain"}}, "Content-Type", "text/plain"},
		{Options{URL: r.URL, Headers: map[string]string{"host": "iris.example"}}, "Host", "iris.example"},
	} {
		newLog(insert("1", "")).Start(t, hurried(t, c.options)).CatchUp(t)
		request := r.take()[0]
		header := request.Header.Clone()
		header.Set("Host", request.Host)
		equal(t, strings.Join(header.Values(c.header), ","), c.want)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	const address = "https://localhost/cdc"
	for want, options := range map[string]Options{
		"malformed URL; write it as": {URL: "https://ann:hunter2#@localhost"},
		"percent-encode spaces":      {URL: address + "?key=hunter2 x"},
		"needs a URL with http://":   {URL: "ftp://localhost/?key=hunter2"},
		"and a host":                 {URL: "http:///cdc"},
		"port outside":               {URL: "http://localhost:70000"},
		"batch size of -1":           {URL: address, BatchSize: -1},
		"from 1 to 10000":            {URL: address, BatchSize: 10001},
		"in_flight of -1":            {URL: address, InFlight: -1},
		"from 1 to 64":               {URL: address, InFlight: 65},
		"negative time-out":          {URL: address, Timeout: -1},
		"malformed header name":      {URL: address, Headers: map[string]string{"X-Key: hunter2": ""}},
		"in the header X-Key":        {URL: address, Headers: map[string]string{"X-Key": "hunter2\r\nX-Other: 1"}},
		"X-Key twice":                {URL: address, Headers: map[string]string{"X-Key": "hunter2", "x-key": "b"}},
		"Idempotency-Key itself":     {URL: address, Headers: map[string]string{"idempotency-key": "hunter2"}},
		"more than one of":           {URL: address, Username: "ann", BearerToken: "hunter2"},
		"an Authorization header":    {URL: address, BearerToken: "hunter2", Headers: map[string]string{"authorization": "hunter2"}},
		"both in its URL":            {URL: "https://ann:hunter2@localhost", Password: "hunter2"},
		"no user name":               {URL: address, Password: "hunter2"},
		"colon in its user name":     {URL: address, Username: "ann:hunter2"},
		"in its bearer token":        {URL: address, BearerToken: "hunter2\n"},
		"can't read its CA file":     {URL: address, CAFile: filepath.Join(t.TempDir(), "missing.pem")},
		"finds no certificate":       {URL: address, CAFile: testenv.NewCA(t).KeyFile},
		"its URL has no TLS":         {URL: "http://localhost", CAFile: "ca.pem"},
	} {
		_, err := New(options)
		if refusal := fault.Of(err); refusal == nil || !refusal.InSetup || strings.Contains(err.Error(), "hunter2") {
			t.Fatalf("%s: got %v", want, err)
		}
		contains(t, err.Error(), want)
	}
}
