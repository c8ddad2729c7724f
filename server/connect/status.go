package connect

import (
	"net/http"
	"slices"

	"rowrelay/applier/debezium"
	"rowrelay/pipeline"
	"rowrelay/pipeline/registry"
	"rowrelay/pipeline/status"
)

// Connect's states of a connector or a task.
const (
	stateRunning    = "RUNNING"
	statePaused     = "PAUSED"
	stateStopped    = "STOPPED"
	stateFailed     = "FAILED"
	stateRestarting = "RESTARTING"
)

type state struct {
	State   string `json:"state"`
	Worker  string `json:"worker_id"`
	Version string `json:"version"`
	Trace   string `json:"trace,omitempty"`
}

type taskState struct {
	ID int `json:"id"`
	state
}

type connectorStatus struct {
	Name      string      `json:"name"`
	Connector state       `json:"connector"`
	Tasks     []taskState `json:"tasks"`
	Type      string      `json:"type"`
}

// statusAmong shows a task as failed only if it needs a person. One that waits for a server is running, as in Debezium.
func (a *API) statusAmong(statuses []status.Pipeline, c pipeline.Stored) connectorStatus {
	s := connectorStatus{
		Name:      c.Connector.Name,
		Connector: state{State: stateRunning, Worker: a.Worker, Version: debezium.Version},
		Tasks:     []taskState{},
		Type:      "source",
	}
	switch c.Mode {
	case registry.Stopped:
		s.Connector.State = stateStopped
		return s
	case registry.Paused:
		s.Connector.State = statePaused
	}
	task := taskState{state: s.Connector}
	if at := slices.IndexFunc(statuses, func(other status.Pipeline) bool { return other.Name == c.Name }); at >= 0 {
		own := statuses[at]
		target := own.Targets[0]
		if own.State == status.Stopped || target.State == status.Stopped {
			task.State = stateFailed
			task.Trace = own.Error
			if task.Trace == "" {
				task.Trace = target.Error
			}
		}
	}
	s.Tasks = append(s.Tasks, task)
	return s
}

func (a *API) statusOf(c pipeline.Stored) (connectorStatus, error) {
	statuses, _, err := a.Supervisor.Status("")
	if err != nil {
		return connectorStatus{}, err
	}
	return a.statusAmong(statuses, c), nil
}

func (a *API) showStatus(w http.ResponseWriter, _ *http.Request, c pipeline.Stored) error {
	s, err := a.statusOf(c)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, s)
}

// restart leaves the task alone unless it is asked for. The connector itself has nothing to restart.
func (a *API) restart(w http.ResponseWriter, r *http.Request, c pipeline.Stored) error {
	withTasks := r.URL.Query().Get("includeTasks") == "true"
	onlyFailed := r.URL.Query().Get("onlyFailed") == "true"
	if !withTasks && !onlyFailed {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	s, err := a.statusOf(c)
	if err != nil {
		return err
	}
	if !onlyFailed {
		s.Connector.State = stateRestarting
	}
	if withTasks && len(s.Tasks) > 0 && (!onlyFailed || s.Tasks[0].State == stateFailed) {
		if err := a.Supervisor.Restart(c.Name); err != nil {
			return err
		}
		s.Tasks[0].State = stateRestarting
		s.Tasks[0].Trace = ""
	}
	return reply(w, http.StatusAccepted, s)
}
