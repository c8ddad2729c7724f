package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"rowrelay/pipeline"
)

const usualLimit, largestLimit = 100, 1000

// LetterPage is some dead letters, oldest first.
type LetterPage struct {
	Letters []pipeline.DeadLetter `json:"dead_letters"`
}

// routeChanges adds the routes about single changes.
func (s *Server) routeChanges(mux *http.ServeMux) {
	handleQuery(mux, "/pipelines/{name}/changes", func(r *http.Request, after *uint64, limit int) (pipeline.ChangePage, error) {
		query := r.URL.Query()
		return s.Supervisor.Changes(r.Context(), r.PathValue("name"), pipeline.ChangeQuery{After: after, Tables: query["table"], Ops: query["op"], Limit: limit})
	})
	handleQuery(mux, "/pipelines/{name}/dead-letters", func(r *http.Request, after *uint64, limit int) (page LetterPage, err error) {
		page.Letters, err = s.Supervisor.DeadLetters(r.PathValue("name"), r.FormValue("target"), *cmp.Or(after, new(uint64)), limit)
		return page, err
	})
	handle(mux, "/pipelines/{name}/dead-letters/retry", func(r *http.Request, letters pipeline.Letters) (result Result, err error) {
		result.Notes, err = s.Supervisor.RetryLetters(r.PathValue("name"), letters)
		return result, err
	})
	handle(mux, "/pipelines/{name}/dead-letters/discard", func(r *http.Request, letters pipeline.Letters) (result Result, err error) {
		result.Notes, err = s.Supervisor.DiscardLetters(r.PathValue("name"), letters)
		return result, err
	})
	handle(mux, "/pipelines/{name}/skip", func(r *http.Request, skip pipeline.Skip) (Result, error) {
		skipped, err := s.Supervisor.Skip(r.PathValue("name"), skip)
		return Result{Notes: []string{fmt.Sprintf("The %s of %s %s is skipped.", skipped.Op, skipped.Table, skipped.Key)}}, err
	})
	handle(mux, "/pipelines/{name}/rewind", func(r *http.Request, rewind pipeline.Rewind) (result Result, err error) {
		result.Notes, err = s.Supervisor.Rewind(r.PathValue("name"), rewind)
		return result, err
	})
}

func handleQuery[T reply](mux *http.ServeMux, path string, do func(r *http.Request, after *uint64, limit int) (T, error)) {
	mux.HandleFunc("GET "+prefix+path, func(w http.ResponseWriter, r *http.Request) {
		position, err := strconv.ParseUint(cmp.Or(r.FormValue("after"), "0"), 10, 63)
		limit, _ := strconv.Atoi(cmp.Or(r.FormValue("limit"), strconv.Itoa(usualLimit)))
		if err != nil || limit < 1 || limit > largestLimit {
			writeJSON(w, http.StatusBadRequest, failure{fmt.Sprintf(`"after" must be a position, and "limit" a number from 1 to %d`, largestLimit)})
			return
		}
		after := &position
		if r.FormValue("after") == "" {
			after = nil
		}
		if page, err := do(r, after, limit); err != nil {
			writeJSON(w, codeOf(err), failure{err.Error()})
		} else {
			writeJSON(w, http.StatusOK, page)
		}
	})
}

// Changes returns a page of a pipeline's changes, through any change of leader.
func (c Client) Changes(ctx context.Context, name string, q pipeline.ChangeQuery) (pipeline.ChangePage, error) {
	query := url.Values{"table": q.Tables, "op": q.Ops, "limit": {strconv.Itoa(cmp.Or(q.Limit, largestLimit))}}
	if q.After != nil {
		query.Set("after", fmt.Sprint(*q.After))
	}
	return persist[pipeline.ChangePage](ctx, c, http.MethodGet, pipelinePath(name, "changes?"+query.Encode()), nil, 0)
}

// DeadLetters returns the page of them that follows a position.
func (c Client) DeadLetters(ctx context.Context, name, target string, after uint64) (LetterPage, error) {
	query := url.Values{"target": {target}, "after": {fmt.Sprint(after)}}
	return persist[LetterPage](ctx, c, http.MethodGet, pipelinePath(name, "dead-letters?"+query.Encode()), nil, leaderChange)
}

// SettleLetters carries out "retry" or "discard".
func (c Client) SettleLetters(ctx context.Context, name, action string, letters pipeline.Letters) (Result, error) {
	return post(ctx, c, pipelinePath(name, "dead-letters/"+action), letters, leaderChange)
}

// Skip gives up the change that holds a target.
func (c Client) Skip(ctx context.Context, name string, skip pipeline.Skip) (Result, error) {
	return post(ctx, c, pipelinePath(name, "skip"), skip, leaderChange)
}

// Rewind has an event target get changes again.
func (c Client) Rewind(ctx context.Context, name string, rewind pipeline.Rewind) (Result, error) {
	return post(ctx, c, pipelinePath(name, "rewind"), rewind, leaderChange)
}
