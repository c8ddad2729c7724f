package connect

import (
	"net/http"

	"rowrelay/pipeline"
	"rowrelay/pipeline/registry"
)

// taskID names a connector's one task, which has the number 0. A connector that is stopped has none.
type taskID struct {
	Connector string `json:"connector"`
	Task      int    `json:"task"`
}

// checkTask refuses a path that names no task of the connector.
func checkTask(r *http.Request, c pipeline.Stored) error {
	task := r.PathValue("task")
	if task != "0" || c.Mode == registry.Stopped {
		return httpError{http.StatusNotFound, "Unknown task: " + c.Connector.Name + "-" + task}
	}
	return nil
}

func (a *API) showTask(w http.ResponseWriter, r *http.Request, c pipeline.Stored) error {
	if err := checkTask(r, c); err != nil {
		return err
	}
	s, err := a.statusOf(c)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, s.Tasks[0])
}

func (a *API) showTasks(w http.ResponseWriter, _ *http.Request, c pipeline.Stored) error {
	type task struct {
		ID     taskID            `json:"id"`
		Config map[string]string `json:"config"`
	}
	i := a.infoOf(c)
	tasks := []task{}
	for _, id := range i.Tasks {
		tasks = append(tasks, task{id, i.Config})
	}
	return reply(w, http.StatusOK, tasks)
}

func (a *API) showTasksConfig(w http.ResponseWriter, _ *http.Request, c pipeline.Stored) error {
	i := a.infoOf(c)
	tasks := map[string]map[string]string{}
	if len(i.Tasks) > 0 {
		tasks[i.Name+"-0"] = i.Config
	}
	return reply(w, http.StatusOK, tasks)
}

func (a *API) restartTask(w http.ResponseWriter, r *http.Request, c pipeline.Stored) error {
	if err := checkTask(r, c); err != nil {
		return err
	}
	return acknowledge(w, http.StatusNoContent, a.Supervisor.Restart(c.Name))
}
