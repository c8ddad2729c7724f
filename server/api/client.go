package api

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"

	"rowrelay/internal/trust"
	"rowrelay/pipeline"
	"rowrelay/pipeline/deadletter"
	"rowrelay/pipeline/display"
	"rowrelay/pipeline/status"
	"rowrelay/pipeline/verify"
)

// How long a call is repeated while the cluster has no leader.
const (
	leaderChangeTimeout = 10 * time.Second
	noTimeout           = 0
)

// ErrUnreachable is in the chain of the error of a call that no node answered.
var ErrUnreachable = errors.New("no node answers")

// Client calls one node.
type Client struct {
	// Address is a URL such as http://127.0.0.1:8083.
	Address string
	// Token is sent to whatever is at the address. Without one, a node of this user's gets the token that it made.
	Token string
	// CAFile, if set, says whom to trust, as in [transportTrusting].
	CAFile string

	// leader, if set, carries a follower's call to its leader.
	leader http.RoundTripper
}

func (c Client) transport() (_ http.RoundTripper, err error) {
	if c.leader != nil {
		return c.leader, nil
	}
	base := http.DefaultTransport.(*http.Transport)
	if c.CAFile != "" {
		base, err = transportTrusting(c.CAFile)
		if err != nil {
			return nil, err
		}
	}
	if c.Token == "" {
		return ownerTransport{base}, nil
	}
	return base, nil
}

// transportTrusting returns a transport for a node whose certificate is signed by an authority in a PEM
// file, or is itself in the file, whatever names it has.
func transportTrusting(path string) (*http.Transport, error) {
	settings := &tls.Config{}
	mismatch := fmt.Errorf("the node's certificate is not the one in %s", path)
	if err := trust.UseAuthorityOrPin(settings, path, mismatch); err != nil {
		return nil, fmt.Errorf("%s can't be read, or holds no certificate; name a PEM file in ROWRELAY_CA_FILE", path)
	}
	return &http.Transport{TLSClientConfig: settings, DisableKeepAlives: true}, nil
}

// Status returns the cluster's state.
func (c Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, http.MethodGet, "/status", nil)
}

// Apply creates or updates pipelines.
func (c Client) Apply(ctx context.Context, application pipeline.Application) (Result, error) {
	return post(ctx, c, "/apply", application, leaderChangeTimeout)
}

// Wait returns once a pipeline's targets have all that its source has committed by now, through any change of leader.
func (c Client) Wait(ctx context.Context, name string) (Result, error) {
	return post(ctx, c, pipelinePath(name, "wait"), struct{}{}, noTimeout)
}

// Tables lists a pipeline's tables.
func (c Client) Tables(ctx context.Context, name string) (status.TableList, error) {
	return callWithRetry[status.TableList](ctx, c, http.MethodGet, pipelinePath(name, "tables"), nil, leaderChangeTimeout)
}

// Pause stops a pipeline's delivery.
func (c Client) Pause(ctx context.Context, name string) (Result, error) {
	return post(ctx, c, pipelinePath(name, "pause"), struct{}{}, leaderChangeTimeout)
}

// Resume undoes Pause.
func (c Client) Resume(ctx context.Context, name string) (Result, error) {
	return post(ctx, c, pipelinePath(name, "resume"), struct{}{}, leaderChangeTimeout)
}

// Resync asks for new copies.
func (c Client) Resync(ctx context.Context, name string, resync pipeline.Resync) (Result, error) {
	return post(ctx, c, pipelinePath(name, "resync"), resync, leaderChangeTimeout)
}

// Verify compares a pipeline's targets with its source. After a change of leader it starts again.
func (c Client) Verify(ctx context.Context, name string, request verify.Request) (verify.Report, error) {
	encoded, _ := json.Marshal(request) // it can't fail
	return callWithRetry[verify.Report](ctx, c, http.MethodPost, pipelinePath(name, "verify"), encoded, leaderChangeTimeout)
}

// Remove takes a pipeline or a target away.
func (c Client) Remove(ctx context.Context, name string, removal pipeline.Removal) (Result, error) {
	return post(ctx, c, pipelinePath(name, "remove"), removal, leaderChangeTimeout)
}

// Changes returns a page of a pipeline's changes, through any change of leader.
func (c Client) Changes(ctx context.Context, name string, q display.Query) (display.Page, error) {
	query := url.Values{"table": q.Tables, "op": q.Ops, "limit": {strconv.Itoa(cmp.Or(q.Limit, largestLimit))}}
	if q.After != nil {
		query.Set("after", fmt.Sprint(*q.After))
	}
	path := pipelinePath(name, "changes?"+query.Encode())
	return callWithRetry[display.Page](ctx, c, http.MethodGet, path, nil, noTimeout)
}

// DeadLetters returns the page of dead letters that follows a position.
func (c Client) DeadLetters(ctx context.Context, name, target string, after uint64) (DeadLetterPage, error) {
	query := url.Values{"target": {target}, "after": {fmt.Sprint(after)}}
	path := pipelinePath(name, "dead-letters?"+query.Encode())
	return callWithRetry[DeadLetterPage](ctx, c, http.MethodGet, path, nil, leaderChangeTimeout)
}

// ResolveDeadLetters carries out "retry" or "discard".
func (c Client) ResolveDeadLetters(ctx context.Context, name, action string, letters deadletter.Selection) (Result, error) {
	return post(ctx, c, pipelinePath(name, "dead-letters/"+action), letters, leaderChangeTimeout)
}

// Skip gives up the change that holds a target.
func (c Client) Skip(ctx context.Context, name string, skip pipeline.Skip) (Result, error) {
	return post(ctx, c, pipelinePath(name, "skip"), skip, leaderChangeTimeout)
}

// Rewind has an event target get changes again.
func (c Client) Rewind(ctx context.Context, name string, rewind pipeline.Rewind) (Result, error) {
	return post(ctx, c, pipelinePath(name, "rewind"), rewind, leaderChangeTimeout)
}

// ChangeCluster carries out "add", "remove" or "transfer".
func (c Client) ChangeCluster(ctx context.Context, action string, peer Peer) error {
	_, err := post(ctx, c, "/cluster/"+action, peer, leaderChangeTimeout)
	return err
}

func pipelinePath(name, action string) string {
	return "/pipelines/" + url.PathEscape(name) + "/" + action
}

// unavailableError is a node's answer that the call may succeed later, as when the cluster has no leader.
type unavailableError struct{ error }

func post[T request](ctx context.Context, c Client, path string, body T, timeout time.Duration) (Result, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return Result{}, err
	}
	return callWithRetry[Result](ctx, c, http.MethodPost, path, encoded, timeout)
}

// callWithRetry repeats a call while the node asks for that, until the timeout.
func callWithRetry[T reply](ctx context.Context, c Client, method, path string, body []byte, timeout time.Duration) (T, error) {
	return backoff.Retry(ctx, func() (T, error) {
		result, err := call[T](ctx, c, method, path, body)
		if _, unavailable := errors.AsType[unavailableError](err); err != nil && !unavailable {
			return result, backoff.Permanent(err)
		}
		return result, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(timeout))
}

func call[T reply](ctx context.Context, c Client, method, path string, body []byte) (answer T, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.Address+prefix+path, bytes.NewReader(body))
	if err != nil {
		return answer, errors.New("the node's address is no URL; write it like http://127.0.0.1:8083")
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	transport, err := c.transport()
	if err != nil {
		return answer, err
	}
	response, err := (&http.Client{Transport: transport}).Do(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return answer, fmt.Errorf("%w; name the PEM file of its authority in ROWRELAY_CA_FILE", errors.Unwrap(err))
	}
	if err != nil && errors.Is(ctx.Err(), context.Canceled) {
		return answer, errors.New("interrupted before the node answered")
	}
	if err != nil {
		return answer, fmt.Errorf("%w at %s (%w); start one, or give its address with --addr",
			ErrUnreachable, request.URL.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	encoded, err := io.ReadAll(response.Body)
	if err != nil {
		return answer, fmt.Errorf("read the node's answer: %w", err)
	}
	var refusal failure
	switch {
	case response.StatusCode == http.StatusOK && json.Unmarshal(encoded, &answer) == nil:
		return answer, nil
	case json.Unmarshal(encoded, &refusal) != nil || refusal.Error == "":
		return answer, fmt.Errorf("%s answered %s, but not as a node does; check --addr", request.URL.Host, response.Status)
	case response.StatusCode == http.StatusServiceUnavailable:
		return answer, unavailableError{errors.New(refusal.Error)}
	default:
		return answer, errors.New(refusal.Error)
	}
}
