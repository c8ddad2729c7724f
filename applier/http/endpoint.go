package http

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"rowrelay/applier"
	"rowrelay/applier/internal/events"
	"rowrelay/internal/fault"
)

const (
	keyHeader = "Idempotency-Key"
	// maxReplyBytes is how much of a reply is read. A longer one costs its connection.
	maxReplyBytes = 64 << 10
	// maxRetryAfter keeps one mistaken reply from silencing a target for good.
	maxRetryAfter = time.Hour
)

// endpoint posts requests until they are acknowledged.
type endpoint struct {
	address *url.URL
	header  http.Header
	// transport is used without a client, which would follow redirects and quote the URL in errors.
	transport *http.Transport
	timeout   time.Duration
	retry     events.RetryPolicy
	secrets   secrets

	mu sync.Mutex
	// heldUntil is the end of the latest Retry-After, which holds for every lane.
	heldUntil time.Time
}

// String leaves out the path too, which is the credential of many webhooks.
func (e *endpoint) String() string { return e.address.Scheme + "://" + e.address.Host }

// errSplit says that a batch was refused for something in it.
var errSplit = errors.New("the batch is to be sent event by event")

// deliver returns nil once the request is acknowledged. It fails only with errSplit, or when ctx ends.
func (e *endpoint) deliver(ctx context.Context, r *request, attempts *stopwatch, failed func(error)) error {
	backoff := e.retry.Backoff()
	var pause time.Duration
	for {
		if err := e.wait(ctx, pause); err != nil {
			return err
		}
		attempts.start(r)
		retryAfter, err := e.post(ctx, r)
		attempts.stop(r)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		e.holdBack(retryAfter)
		if errors.Is(err, errSplit) {
			return err
		}
		failed(err)
		pause = backoff.PauseAfter(err)
	}
}

// wait lasts for a pause, and further for as long as a Retry-After is in force. Another lane may get a later one meanwhile.
func (e *endpoint) wait(ctx context.Context, pause time.Duration) error {
	pause = max(pause, e.heldFor())
	for pause > 0 {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		pause = e.heldFor()
	}
	return nil
}

// holdBack keeps all requests waiting for at least that long.
func (e *endpoint) holdBack(pause time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if until := time.Now().Add(pause); until.After(e.heldUntil) {
		e.heldUntil = until
	}
}

func (e *endpoint) heldFor() time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	return time.Until(e.heldUntil)
}

// post makes one attempt. With an error it returns the pause that the endpoint asked for.
func (e *endpoint) post(ctx context.Context, r *request) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	post, err := http.NewRequestWithContext(r.traced(ctx), http.MethodPost, e.address.String(), bytes.NewReader(r.body))
	if err != nil {
		return 0, e.unreachable(ctx, err)
	}
	post.Header = e.header.Clone()
	maps.Copy(post.Header, r.header)
	post.Header.Set(keyHeader, r.key)
	post.Host = e.header.Get("Host")

	reply, err := e.transport.RoundTrip(post)
	if err != nil {
		e.transport.CloseIdleConnections() // or HTTP/2 would go on using a dead one
		return 0, e.unreachable(ctx, err)
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 == 2 {
		_, _ = io.CopyN(io.Discard, reply.Body, maxReplyBytes) // only to keep the connection
		return 0, nil
	}
	return parseRetryAfter(reply.Header, time.Now()), e.rejected(reply, r)
}

// unreachable explains an attempt that got no reply.
func (e *endpoint) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%s didn't answer within %s", e, e.timeout)
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("can't reach %s: %w", e, network)
	}
	// The other errors may quote what the endpoint sent.
	cause := fmt.Errorf("can't post to %s: %s", e, e.secrets.excerpt(err.Error()))
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.Refused(cause, "renew the endpoint's certificate, or set ca_file to the authority that signed it")
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fault.Refused(cause, "use http:// for an endpoint without TLS")
	}
	return cause
}

// rejected explains a reply other than 2xx: a plain error if it passes by itself, or else a fault.
func (e *endpoint) rejected(reply *http.Response, r *request) error {
	code := reply.StatusCode
	answer := strings.TrimSpace(strconv.Itoa(code) + " " + http.StatusText(code))
	// A body that breaks off is left out: it might end in half of a secret. That of a 101 never ends.
	if code != http.StatusSwitchingProtocols {
		body, err := io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes))
		excerpt := e.secrets.excerpt(string(body))
		if err == nil && excerpt != "" {
			answer += ": " + excerpt
		}
	}
	if code/100 == 5 || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests {
		return fmt.Errorf("%s answered %s", e, answer)
	}
	err := fault.Refused(fmt.Errorf("%s refused %s with %s", e, r.subject(), answer), cureFor(code))
	switch {
	case !slices.Contains(bodyStatuses, code):
		return err
	case len(r.events) > 1:
		return errSplit
	case r.events[0].table == nil: // a heartbeat or a transaction's end, which is no change
		return err
	}
	return &applier.Refusal{Err: err, Seq: r.events[0].seq, Part: r.events[0].part}
}

// bodyStatuses are about the body, so that one event may get them while others pass.
var bodyStatuses = []int{http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}

func cureFor(status int) string {
	switch {
	case status/100 == 3:
		return "redirects aren't followed, so set the target's URL to the final address"
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return "check the target's username and password, or its bearer_token"
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		return "check the path in the target's URL"
	case status == http.StatusRequestEntityTooLarge:
		return "raise the endpoint's limit on a request's size"
	default:
		return "delivery goes on from there once the endpoint answers 2xx"
	}
}

// parseRetryAfter reads Retry-After, as seconds or as a date. A date is measured by
// the endpoint's own clock if the reply shows that.
func parseRetryAfter(header http.Header, now time.Time) time.Duration {
	text := header.Get("Retry-After")
	seconds, err := strconv.ParseUint(text, 10, 32)
	if err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		now = date
	}
	return min(max(until.Sub(now), 0), maxRetryAfter)
}
