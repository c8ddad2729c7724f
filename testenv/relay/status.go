package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"rowrelay/testenv"
)

// Status is the documented part of `status --json`.
type Status struct {
	Node      string
	Leader    string
	Pipelines []Pipeline
}

// Pipeline is one pipeline's status.
type Pipeline struct {
	Name     string
	State    string
	Error    string
	Warnings []Text
	Changes  int64
	Copies   []struct{ Rows int64 }
	Targets  []Target
}

// CopiedRows counts those that have been read of the tables that are being copied.
func (p Pipeline) CopiedRows() (rows int64) {
	for _, c := range p.Copies {
		rows += c.Rows
	}
	return rows
}

// Target is one target's status.
type Target struct {
	Name       string
	State      string
	Error      string
	LagSeconds float64 `json:"lag_seconds"`
}

// Text is any JSON value, as its source.
type Text string

// UnmarshalJSON keeps the source.
func (t *Text) UnmarshalJSON(source []byte) error {
	*t = Text(source)
	return nil
}

// Status runs `status --json`.
func (n *Node) Status() (status Status, err error) {
	stdout, err := n.succeed(testenv.Patience, "status", "--json")
	if err != nil {
		return status, err
	}
	err = json.Unmarshal([]byte(stdout), &status)
	return status, err
}

var errNoToken = errors.New("the node wants another token than the one in its data folder")

// GetStatus decodes the API's status into a value. That costs far less than a command. It is safe for concurrent use.
func (n *Node) GetStatus(ctx context.Context, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.Addr+"/api/v1/status", nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+n.Token())
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	switch response.StatusCode {
	case http.StatusOK:
		return json.Unmarshal(body, into)
	case http.StatusUnauthorized:
		return errNoToken
	default:
		return fmt.Errorf("%s: %s", response.Status, body)
	}
}

// Pipeline is the status of the pipeline that has the node's Name.
func (n *Node) Pipeline() (Pipeline, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	var status Status
	err := n.GetStatus(ctx, &status)
	if errors.Is(err, errNoToken) {
		status, err = n.Status() // the command knows where else a token may be
	}
	if err != nil {
		return Pipeline{}, err
	}
	for _, pipeline := range status.Pipelines {
		if pipeline.Name == n.Name {
			return pipeline, nil
		}
	}
	return Pipeline{}, fmt.Errorf("no pipeline %s in %+v", n.Name, status)
}

// Poll waits until check accepts the pipeline's status. It gives up at once if the node exits.
func (n *Node) Poll(timeout time.Duration, check func(Pipeline) error) error {
	return testenv.Poll(timeout, func() error {
		if n.Process.Exited() {
			result, _ := n.Process.Result(timeout) // fails only while it runs
			return testenv.Abort(fmt.Errorf("the node ended: %s", result))
		}
		pipeline, err := n.Pipeline()
		if err != nil {
			return err
		}
		if err := check(pipeline); err != nil {
			return fmt.Errorf("%w, in %+v", err, pipeline)
		}
		return nil
	})
}

// Sync waits until the node answers, then until the targets have all that the source has committed.
func (n *Node) Sync(timeout time.Duration) error {
	if err := n.Poll(timeout, func(Pipeline) error { return nil }); err != nil {
		return err
	}
	if _, err := n.succeed(timeout+time.Minute, "wait", n.Name, "--timeout", timeout.String()); err != nil {
		pipeline, statusErr := n.Pipeline()
		return errors.Join(fmt.Errorf("%w\nstatus: %+v", err, pipeline), statusErr)
	}
	return nil
}
