package pipeline

import (
	"context"
	"maps"
	"slices"

	"rowrelay/config"
	"rowrelay/pipeline/deadletter"
	"rowrelay/pipeline/display"
	"rowrelay/pipeline/state"
	"rowrelay/pipeline/status"
	"rowrelay/pipeline/verify"
)

// This file has what users ask of the pipelines without changing their settings.

// Status returns every pipeline's status by name, and the node's warnings. If
// this node doesn't lead, they are all waiting for the given reason.
func (s *Supervisor) Status(notLeading string) (statuses []status.Pipeline, warnings []string, err error) {
	entries, err := s.registry.All()
	s.mu.Lock()
	runs := maps.Clone(s.runs)
	notRunning := maps.Clone(s.notRunning)
	warnings = append([]string{}, slices.Concat(s.options.Warnings, s.warnings)...)
	s.mu.Unlock()

	statuses = []status.Pipeline{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if r := runs[name]; r != nil {
			statuses = append(statuses, r.tracker.Status())
			continue
		}
		entry := entries[name]
		names := statusNames(entry, s.options.compile(entry.Config))
		shown := status.NotRunning(names, state.Summarize(s.node.Store(), entry.Keys), s.started)
		switch {
		case notLeading != "":
			shown.SetWaiting(notLeading)
		case notRunning[name] != nil:
			shown.SetError(notRunning[name])
		}
		statuses = append(statuses, shown)
	}
	return statuses, warnings, err
}

// Tables lists a pipeline's.
func (s *Supervisor) Tables(name string) (status.TableList, error) {
	r, err := s.running(name)
	if err != nil {
		return status.TableList{}, err
	}
	return r.tracker.Tables(), nil
}

// Wait returns once a pipeline's targets have all that its source has committed by now. Its notes say what they have gone on without.
func (s *Supervisor) Wait(ctx context.Context, name string) (notes []string, err error) {
	r, err := s.running(name)
	if err != nil {
		return nil, err
	}
	ctx, release := r.bound(ctx)
	defer release()
	return r.tracker.Wait(ctx)
}

// Verify compares database targets with the source, while both are being written.
func (s *Supervisor) Verify(ctx context.Context, name string, request verify.Request) (verify.Report, error) {
	r, err := s.running(name)
	if err != nil {
		return verify.Report{}, err
	}
	if _, err := r.selectTargets(request.Target); err != nil {
		return verify.Report{}, err
	}
	ctx, release := r.bound(ctx)
	defer release()
	return r.verifier.Verify(ctx, request)
}

// Changes reads a pipeline's log for display.
func (s *Supervisor) Changes(ctx context.Context, name string, query display.Query) (display.Page, error) {
	r, err := s.running(name)
	if err != nil {
		return display.Page{}, err
	}
	return display.ReadPage(ctx, r.state, r.log, r.newConcealer(), query)
}

// DeadLetters returns about limit of them past a position, oldest first: of one target, or of all.
func (s *Supervisor) DeadLetters(name, target string, after uint64, limit int) ([]deadletter.Entry, error) {
	r, err := s.running(name)
	if err != nil {
		return nil, err
	}
	selected, err := r.selectTargets(target)
	if err != nil {
		return nil, err
	}
	var queues []*deadletter.Queue
	for _, d := range selected {
		queues = append(queues, d.DeadLetters())
	}
	return deadletter.List(queues, r.newConcealer(), after, limit)
}

// Mask hides the values of a stored pipeline's references.
func (s *Supervisor) Mask(name string) config.Mask {
	entry, _ := s.registry.Get(name) // there is nothing to hide then
	return s.options.compile(entry.Config).Mask()
}
