package pipeline

import (
	"fmt"
	"strings"
	"time"

	"rowrelay/config/spec"
	"rowrelay/pipeline/deadletter"
	"rowrelay/pipeline/delivery"
	"rowrelay/pipeline/display"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// This file has the commands on a running pipeline and its targets.

// Resync says what to copy again. Without Tables, a database may also give up a history that the data
// folder has lost. Without Target too, the pipeline may start over at the source's head if its position is lost.
type Resync struct {
	Tables []string `json:"tables,omitempty"`
	Target string   `json:"target,omitempty"`
	// TakeOver allows replacing the slot and the tables that another log has left behind.
	TakeOver bool `json:"take_over,omitempty"`
}

// Resync asks for new copies, and returns the names of the tables.
func (s *Supervisor) Resync(name string, request Resync) (tables []string, err error) {
	err = s.onRun(name, func(r *run) (err error) {
		tables, err = r.resync(request)
		return err
	})
	return tables, err
}

func (r *run) resync(request Resync) (names []string, err error) {
	selected, err := r.selectTargets(request.Target)
	if err != nil {
		return nil, err
	}
	only := ""
	if request.Target != "" {
		only = selected[0].ID()
	}
	var pickErr error
	err = r.state.Update(func(e *state.Edit) {
		var tables []*schema.Table
		tables, pickErr = state.Pick(e.LiveTables(), request.Tables)
		if pickErr != nil {
			return
		}
		for _, table := range tables {
			names = append(names, table.Name.String())
		}
		e.Resync(only, tables, len(request.Tables) == 0)
		if request.TakeOver {
			e.AllowTakeOver(only)
		}
	})
	if err != nil {
		return nil, err
	}
	r.capture.NoteResync()
	r.deliveries.Interrupt()
	return names, pickErr
}

// Skip names a refused change.
type Skip struct {
	// Target may be left out if the pipeline has only one.
	Target string `json:"target,omitempty"`
	// Position, if set, must be that of the change that holds the target.
	Position uint64 `json:"position,omitempty"`
}

// Skip gives up the change that holds a target, and returns it.
func (s *Supervisor) Skip(name string, request Skip) (skipped display.RowChange, err error) {
	err = s.onTarget(name, request.Target, func(d *delivery.Delivery) (err error) {
		skipped, err = d.Skip(request.Position)
		return err
	})
	return skipped, err
}

// RetryDeadLetters has a target get the changes again, after all that the log has by now.
func (s *Supervisor) RetryDeadLetters(name string, selection deadletter.Selection) (notes []string, err error) {
	return s.changeDeadLetters(name, selection, (*deadletter.Queue).Retry)
}

// DiscardDeadLetters gives the changes up.
func (s *Supervisor) DiscardDeadLetters(name string, selection deadletter.Selection) (notes []string, err error) {
	return s.changeDeadLetters(name, selection, (*deadletter.Queue).Discard)
}

func (s *Supervisor) changeDeadLetters(
	name string, selection deadletter.Selection, change func(*deadletter.Queue, deadletter.Selection) ([]string, error),
) (notes []string, err error) {
	err = s.onTarget(name, selection.Target, func(d *delivery.Delivery) error {
		return d.WhileIdle(func() (err error) {
			notes, err = change(d.DeadLetters(), selection)
			return err
		})
	})
	return notes, err
}

// Rewind says where an event target is to go back to.
type Rewind struct {
	// Target may be left out if the pipeline has only one.
	Target string    `json:"target,omitempty"`
	Time   time.Time `json:"time"`
}

// Rewind has an event target get all changes from a time on again.
func (s *Supervisor) Rewind(name string, request Rewind) (notes []string, err error) {
	err = s.onTarget(name, request.Target, func(d *delivery.Delivery) error {
		if err := d.Rewind(request.Time); err != nil {
			return err
		}
		notes = []string{fmt.Sprintf("Target %s gets the changes since %s again.", d.Name(), request.Time.UTC().Format(time.RFC3339))}
		return nil
	})
	return notes, err
}

// onRun carries out a command on a running pipeline.
func (s *Supervisor) onRun(name string, do func(*run) error) error {
	return s.command(func() error {
		r, err := s.running(name)
		if err != nil {
			return err
		}
		return do(r)
	})
}

// onTarget carries out a command on one target, whose name may be left out if there is no other.
func (s *Supervisor) onTarget(name, target string, do func(*delivery.Delivery) error) error {
	return s.onRun(name, func(r *run) error {
		selected, err := r.selectTargets(target)
		if err != nil {
			return err
		}
		if len(selected) != 1 {
			return fmt.Errorf("pipeline %s has several targets; name one with --target", name)
		}
		return do(selected[0])
	})
}

// selectTargets returns the one with a name, or all if that is empty.
func (r *run) selectTargets(name string) (delivery.Group, error) {
	if name == "" {
		return r.deliveries, nil
	}
	if d := r.deliveries.Named(name); d != nil {
		return delivery.Group{d}, nil
	}
	return nil, noSuchTarget(r.settings, name)
}

func noSuchTarget(settings *spec.Pipeline, name string) error {
	var names []string
	for _, target := range settings.Targets {
		names = append(names, target.Name)
	}
	return fmt.Errorf("%w target %q in pipeline %s; it has %s", ErrNotFound, name, settings.Name, strings.Join(names, ", "))
}
