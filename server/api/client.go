package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v5"

	"rowrelay/pipeline"
)

// leaderChange is how long a command is repeated while the cluster has no leader.
const leaderChange = 10 * time.Second

// ErrUnreachable is in the chain of the error of a call that no node answered.
var ErrUnreachable = errors.New("no node answers")

// Client calls one node.
type Client struct {
	// Address is a URL such as http://127.0.0.1:8083.
	Address string
	// Token is sent to whatever is at the address. Without one, a node of this user's gets the token that it made.
	Token string
	// CAFile, if set, says whom to trust, as in [trusting].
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
		base, err = trusting(c.CAFile)
	}
	if c.Token == "" {
		return owner{base}, err
	}
	return base, err
}

// Status returns the cluster's state.
func (c Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, http.MethodGet, "/status", nil)
}

// Apply creates or updates pipelines.
func (c Client) Apply(ctx context.Context, application pipeline.Application) (Result, error) {
	return post(ctx, c, "/apply", application, leaderChange)
}

// Wait returns once a pipeline's targets have all that its source has committed by now, through any change of leader.
func (c Client) Wait(ctx context.Context, name string) (Result, error) {
	return post(ctx, c, pipelinePath(name, "wait"), struct{}{}, 0)
}

// Tables lists a pipeline's.
func (c Client) Tables(ctx context.Context, name string) (pipeline.TableList, error) {
	return persist[pipeline.TableList](ctx, c, http.MethodGet, pipelinePath(name, "tables"), nil, leaderChange)
}

// Pause stops a pipeline's delivery.
func (c Client) Pause(ctx context.Context, name string) (Result, error) {
	return post(ctx, c, pipelinePath(name, "pause"), struct{}{}, leaderChange)
}

// Resume undoes Pause.
func (c Client) Resume(ctx context.Context, name string) (Result, error) {
	return post(ctx, c, pipelinePath(name, "resume"), struct{}{}, leaderChange)
}

// Resync asks for new copies.
func (c Client) Resync(ctx context.Context, name string, resync pipeline.Resync) (Result, error) {
	return post(ctx, c, pipelinePath(name, "resync"), resync, leaderChange)
}

// Verify compares a pipeline's targets with its source. After a change of leader it starts again.
func (c Client) Verify(ctx context.Context, name string, verify pipeline.Verify) (pipeline.Report, error) {
	encoded, _ := json.Marshal(verify) // it can't fail
	return persist[pipeline.Report](ctx, c, http.MethodPost, pipelinePath(name, "verify"), encoded, leaderChange)
}

// Remove takes a pipeline or a target away.
func (c Client) Remove(ctx context.Context, name string, removal pipeline.Removal) (Result, error) {
	return post(ctx, c, pipelinePath(name, "remove"), removal, leaderChange)
}

// ChangeCluster carries out "add", "remove" or "transfer".
func (c Client) ChangeCluster(ctx context.Context, action string, peer Peer) error {
	_, err := post(ctx, c, "/cluster/"+action, peer, leaderChange)
	return err
}

func pipelinePath(name, action string) string {
	return "/pipelines/" + url.PathEscape(name) + "/" + action
}

type unavailableError struct{ error }

func post[T request](ctx context.Context, c Client, path string, body T, patience time.Duration) (Result, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return Result{}, err
	}
	return persist[Result](ctx, c, http.MethodPost, path, encoded, patience)
}

// persist repeats a call while the node asks for that, for as long as patience, or for ever if that is 0.
func persist[T reply](ctx context.Context, c Client, method, path string, body []byte, patience time.Duration) (T, error) {
	return backoff.Retry(ctx, func() (T, error) {
		result, err := call[T](ctx, c, method, path, body)
		if _, unavailable := errors.AsType[unavailableError](err); err != nil && !unavailable {
			return result, backoff.Permanent(err)
		}
		return result, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(patience))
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
	if err != nil {
		return answer, fmt.Errorf("%w at %s (%w); start one, or give its address with --addr", ErrUnreachable, request.URL.Host, errors.Unwrap(err))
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
