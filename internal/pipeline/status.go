package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rowrelay/internal/config"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// State is what a pipeline or a target is doing.
type State string

// The states.
const (
	Starting  State = "starting"
	Copying   State = "copying"
	Streaming State = "streaming"
	// Waiting is for a server that is down, or for a leader.
	Waiting State = "waiting"
	// Stopped is for a person to cure the error. It is tried again every few seconds.
	Stopped State = "stopped"
	Paused  State = "paused"
	// Detached is a database that the log no longer waits for.
	Detached State = "detached"
)

// States lists them all.
var States = []State{Starting, Copying, Streaming, Waiting, Stopped, Paused, Detached}

// Status is a pipeline's. Its State and Error are those of its source.
type Status struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	Error string `json:"error"`
	// Cure is the end of Error that says what to do.
	Cure     string   `json:"cure"`
	Warnings []string `json:"warnings"`
	Source   string   `json:"source"`
	Tables   int      `json:"tables"`
	// Changes counts the row changes captured since the pipeline started on this leader.
	Changes int64 `json:"changes"`
	// Position is the log's last committed record.
	Position uint64 `json:"position"`
	LogBytes int64  `json:"log_bytes"`
	LogLimit int64  `json:"log_limit"`
	// LogFullSeconds is how long the log has room, if it is growing.
	LogFullSeconds *float64 `json:"log_full_seconds"`
	// SourcePosition is where the source's own log ends, and CapturedPosition how far it has been read.
	SourcePosition   string `json:"source_position"`
	CapturedPosition string `json:"captured_position"`
	// LagSeconds and LagBytes are what lies between the two.
	LagSeconds float64 `json:"lag_seconds"`
	LagBytes   int64   `json:"lag_bytes"`
	// SlotBytes is the WAL that PostgreSQL keeps for the pipeline.
	SlotBytes int64 `json:"slot_bytes"`
	// Copies are the tables that the source is reading, or has yet to read.
	Copies []CopyStatus `json:"copies"`
	// Verifying is the comparison that is running, if any.
	Verifying *Verifying     `json:"verifying"`
	Targets   []TargetStatus `json:"targets"`
}

// CopyStatus is how far the source has read a table.
type CopyStatus struct {
	Table         string   `json:"table"`
	Rows          int64    `json:"rows"`
	EstimatedRows int64    `json:"estimated_rows"`
	SecondsLeft   *float64 `json:"seconds_left"`
}

// TargetStatus is one target's.
type TargetStatus struct {
	Name     string   `json:"name"`
	State    State    `json:"state"`
	Error    string   `json:"error"`
	Cure     string   `json:"cure"`
	Warnings []string `json:"warnings"`
	URL      string   `json:"url"`
	// Position is the last record that the target has.
	Position uint64 `json:"position"`
	// LagSeconds is the age of the oldest change that the target lacks.
	LagSeconds float64 `json:"lag_seconds"`
	// LagBytes is about how much of the log it lacks.
	LagBytes int64 `json:"lag_bytes"`
	// AppliedPosition is where in the source's own log that begins.
	AppliedPosition string `json:"applied_position"`
	// Refused is the change that holds the target, if one does.
	Refused     *RowChange `json:"refused"`
	DeadLetters int        `json:"dead_letters"`
	// Verified is its last comparison with the source, if any.
	Verified *Verified `json:"verified"`
	// Suspended are the tables that may show a state that the source never had.
	Suspended []Suspension `json:"suspended"`
}

// Suspension is why a table isn't exact just now.
type Suspension struct {
	Table  string `json:"table"`
	Reason string `json:"reason"`
}

// Status returns every pipeline's status by name, and the node's warnings. If
// this node doesn't lead, they are all waiting for the given reason.
func (s *Supervisor) Status(notLeading string) (statuses []Status, warnings []string, err error) {
	specs, err := s.specs()
	s.mu.Lock()
	running, unloaded := maps.Clone(s.pipelines), maps.Clone(s.unloaded)
	warnings = append([]string{}, s.warnings...)
	s.mu.Unlock()

	statuses = []Status{}
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		status := blankStatus(specs[name].Config)
		switch p := running[name]; {
		case p != nil:
			status = p.status()
		case notLeading != "":
			status.State, status.Error = Waiting, notLeading
			for i := range status.Targets {
				status.Targets[i].State = Waiting
			}
		case unloaded[name] != nil:
			status.State, status.Error, status.Cure = stateOf(unloaded[name])
		}
		statuses = append(statuses, status)
	}
	return statuses, warnings, err
}

func blankStatus(settings config.Pipeline) Status {
	status := Status{Name: settings.Name, State: Starting, Warnings: []string{}, Source: config.Redacted(settings.Source.URL), Copies: []CopyStatus{}}
	for _, target := range settings.Targets {
		status.Targets = append(status.Targets, TargetStatus{
			Name: target.Name, State: Starting, Warnings: []string{}, URL: config.Redacted(target.URL), Suspended: []Suspension{},
		})
	}
	return status
}

func stateOf(err error) (state State, text, cure string) {
	found, text := fault.Of(err), err.Error()
	if found == nil {
		const patience = "it is tried again by itself; if this lasts, check the server and the network to it"
		return Waiting, text + "; " + patience, patience
	}
	if at := strings.LastIndex(text, found.Cure); at > 0 {
		cure = text[at:]
	}
	return Stopped, text, cure
}

func (p *pipeline) status() Status {
	status := blankStatus(p.config)
	status.Changes, status.Position = p.progress.changes.Load(), p.ledger.visibleEnd()
	status.LogBytes, status.LogLimit = p.ledger.store.Bounds(p.ledger.keys.log()).Bytes, p.room.limit()
	var tables []*schema.Table
	p.ledger.read(func() {
		tables = p.ledger.liveTables()
		for _, table := range tables {
			if p.ledger.awaitsRows(table.ID) {
				status.Copies = append(status.Copies, p.progress.of(table.ID).status(table.Name))
			}
		}
	})
	status.Tables, status.Verifying = len(tables), p.audit.progress.Load()

	warnings, err := p.source.current()
	status.Warnings = append(status.Warnings, warnings...)
	switch {
	case err != nil:
		status.State, status.Error, status.Cure = stateOf(err)
	case p.paused.Load():
		status.State = Paused
	case len(status.Copies) > 0:
		status.State = Copying
	case p.reached.Load() != nil || status.Changes > 0:
		status.State = Streaming
	}
	p.describePositions(&status)
	for i, d := range p.deliveries {
		d.describe(&status.Targets[i], tables)
		d.describeLag(&status.Targets[i], &status)
	}
	return status
}

// awaitsRows reports whether the source has yet to finish reading a table. The caller holds mu.
func (l *ledger) awaitsRows(table schema.TableID) bool {
	for name, target := range l.targets {
		if c := l.copies[copyKey{name, table}]; !target.Detached && (c.wanted() || c.underWay()) {
			return true
		}
	}
	return false
}

func (d *delivery) describe(status *TargetStatus, tables []*schema.Table) {
	l := d.pipeline.ledger
	warnings, err := d.health.current()
	status.Position, status.Warnings = d.delivered.Load(), append(status.Warnings, warnings...)
	if refused, is := errors.AsType[*refusedChange](err); is {
		status.Refused = new(describeChange(&refused.record))
	}
	copying, lastLetter := false, map[schema.TableID]uint64{}
	for _, parked := range l.lettersOf(status.Name) {
		if !parked.Discarded {
			status.DeadLetters, lastLetter[parked.Table] = status.DeadLetters+1, parked.Seq
		}
	}
	if status.DeadLetters > 0 {
		status.Warnings = append(status.Warnings, fmt.Sprintf("it has refused changes, and gone on without them (%d); see: rowrelay dead-letters list %s", status.DeadLetters, d.pipeline.config.Name))
	}
	l.read(func() {
		for _, table := range tables {
			c := l.copies[copyKey{status.Name, table.ID}]
			if c.Gap != "" && l.targets[status.Name].Database {
				status.Suspended = append(status.Suspended, Suspension{table.Name.String(), fmt.Sprintf(`inexact: %s; "rowrelay resync %s --target %s --table %s" copies it again`,
					c.Gap, d.pipeline.config.Name, status.Name, table.Name)})
			} else if c.Gap != "" {
				status.Warnings = append(status.Warnings, fmt.Sprintf(`the events of %s have a gap: %s; "rowrelay resync %s --target %s" sends every row again, and ends this warning`,
					table.Name, c.Gap, d.pipeline.config.Name, status.Name))
			}
			switch {
			case !c.exactAt(status.Position):
				copying = true
				status.Suspended = append(status.Suspended, Suspension{table.Name.String(), "being copied: " + cmp.Or(c.Reason, "it is new to this target")})
			case lastLetter[table.ID] > c.Begin:
				status.Suspended = append(status.Suspended, Suspension{table.Name.String(), "missing its dead letters"})
			case table.InsertsOnly:
				status.Suspended = append(status.Suspended, Suspension{table.Name.String(), "published for inserts only"})
			}
		}
	})
	switch {
	case err != nil:
		status.State, status.Error, status.Cure = stateOf(err)
	case d.pipeline.paused.Load():
		status.State = Paused
	case copying:
		status.State = Copying
	case d.started.Load():
		status.State = Streaming
	}
	target := l.target(status.Name)
	if target.Detached {
		status.State = Detached
	}
	if target.Verified.Result != "" {
		status.Verified = &target.Verified
	}
}
