package connect

import (
	"cmp"
	"net/http"
	"slices"

	"rowrelay/applier/debezium"
	"rowrelay/pipeline"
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

type status struct {
	Name      string      `json:"name"`
	Connector state       `json:"connector"`
	Tasks     []taskState `json:"tasks"`
	Type      string      `json:"type"`
}

// statusAmong shows a task as failed only if it needs a person. One that waits for a server is running, as in Debezium.
func (a *API) statusAmong(statuses []pipeline.Status, c pipeline.Stored) status {
	own := state{State: "RUNNING", Worker: a.Worker, Version: debezium.Version}
	switch c.Mode {
	case pipeline.ModeStopped:
		own.State = "STOPPED"
		return status{c.Connector.Name, own, []taskState{}, "source"}
	case pipeline.ModePaused:
		own.State = "PAUSED"
	}
	task := own
	if at := slices.IndexFunc(statuses, func(s pipeline.Status) bool { return s.Name == c.Name }); at >= 0 {
		if s := statuses[at]; s.State == pipeline.Stopped || s.Targets[0].State == pipeline.Stopped {
			task.State, task.Trace = "FAILED", cmp.Or(s.Error, s.Targets[0].Error)
		}
	}
	return status{c.Connector.Name, own, []taskState{{state: task}}, "source"}
}

func (a *API) statusOf(c pipeline.Stored) (status, error) {
	statuses, _, err := a.Supervisor.Status("")
	return a.statusAmong(statuses, c), err
}

func (a *API) showStatus(w http.ResponseWriter, _ *http.Request, c pipeline.Stored) error {
	s, err := a.statusOf(c)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, s)
}

func checkTask(r *http.Request, c pipeline.Stored) error {
	if task := r.PathValue("task"); task != "0" || c.Mode == pipeline.ModeStopped {
		return refusal{http.StatusNotFound, "Unknown task: " + c.Connector.Name + "-" + task}
	}
	return nil
}

func (a *API) showTask(w http.ResponseWriter, r *http.Request, c pipeline.Stored) error {
	s, err := a.statusOf(c)
	if err := cmp.Or(checkTask(r, c), err); err != nil {
		return err
	}
	return reply(w, http.StatusOK, s.Tasks[0])
}

func (a *API) showTasks(w http.ResponseWriter, _ *http.Request, c pipeline.Stored) error {
	type task struct {
		ID     taskID            `json:"id"`
		Config map[string]string `json:"config"`
	}
	i, tasks := a.infoOf(c), []task{}
	for _, id := range i.Tasks {
		tasks = append(tasks, task{id, i.Config})
	}
	return reply(w, http.StatusOK, tasks)
}

func (a *API) showTasksConfig(w http.ResponseWriter, _ *http.Request, c pipeline.Stored) error {
	i, tasks := a.infoOf(c), map[string]map[string]string{}
	if len(i.Tasks) > 0 {
		tasks[i.Name+"-0"] = i.Config
	}
	return reply(w, http.StatusOK, tasks)
}

func (a *API) restartTask(w http.ResponseWriter, r *http.Request, c pipeline.Stored) error {
	err := checkTask(r, c)
	if err == nil {
		err = a.Supervisor.Restart(c.Name)
	}
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// restart leaves the task alone unless it is asked for. The connector itself has nothing to restart.
func (a *API) restart(w http.ResponseWriter, r *http.Request, c pipeline.Stored) error {
	withTasks, onlyFailed := r.URL.Query().Get("includeTasks") == "true", r.URL.Query().Get("onlyFailed") == "true"
	if !withTasks && !onlyFailed {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	s, err := a.statusOf(c)
	if !onlyFailed {
		s.Connector.State = "RESTARTING"
	}
	if err == nil && withTasks && len(s.Tasks) > 0 && (!onlyFailed || s.Tasks[0].State == "FAILED") {
		s.Tasks[0].State, s.Tasks[0].Trace, err = "RESTARTING", "", a.Supervisor.Restart(c.Name)
	}
	if err != nil {
		return err
	}
	return reply(w, http.StatusAccepted, s)
}
