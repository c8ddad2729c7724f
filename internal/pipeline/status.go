package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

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

// Status is a pipeline's. Its State and Error are those of its source.
type Status struct {
	Name     string   `json:"name"`
	State    State    `json:"state"`
	Error    string   `json:"error"`
	Warnings []string `json:"warnings"`
	Source   string   `json:"source"`
	Tables   int      `json:"tables"`
	// Changes counts the row changes captured since the pipeline started on this leader.
	Changes int64 `json:"changes"`
	// Position is the log's last committed record.
	Position uint64 `json:"position"`
	LogBytes int64  `json:"log_bytes"`
	LogLimit int64  `json:"log_limit"`
	// Copies are the tables that the source is reading, or has yet to read.
	Copies  []CopyStatus   `json:"copies"`
	Targets []TargetStatus `json:"targets"`
}

// CopyStatus is how far the source has read a table.
type CopyStatus struct {
	Table         string `json:"table"`
	Rows          int64  `json:"rows"`
	EstimatedRows int64  `json:"estimated_rows"`
}

// TargetStatus is one target's.
type TargetStatus struct {
	Name     string   `json:"name"`
	State    State    `json:"state"`
	Error    string   `json:"error"`
	Warnings []string `json:"warnings"`
	URL      string   `json:"url"`
	// Position is the last record that the target has.
	Position uint64 `json:"position"`
	// LagSeconds is the age of the oldest change that the target lacks.
	LagSeconds float64 `json:"lag_seconds"`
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
			status.State, status.Error = stateOf(unloaded[name])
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

func stateOf(err error) (State, string) {
	if fault.Of(err) != nil {
		return Stopped, err.Error()
	}
	return Waiting, err.Error()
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
				read := p.progress.of(table.ID)
				status.Copies = append(status.Copies, CopyStatus{Table: table.Name.String(), Rows: read.rows.Load(), EstimatedRows: read.estimate.Load()})
			}
		}
	})
	status.Tables = len(tables)

	warnings, err := p.source.current()
	status.Warnings = append(status.Warnings, warnings...)
	switch {
	case err != nil:
		status.State, status.Error = stateOf(err)
	case p.paused.Load():
		status.State = Paused
	case len(status.Copies) > 0:
		status.State = Copying
	case p.reached.Load() != nil || status.Changes > 0:
		status.State = Streaming
	}
	for i, d := range p.deliveries {
		d.describe(&status.Targets[i], tables)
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
	copying := false
	l.read(func() {
		for _, table := range tables {
			c := l.copies[copyKey{status.Name, table.ID}]
			if c.Gap != "" {
				status.Warnings = append(status.Warnings, fmt.Sprintf(`the events of %s have a gap: %s; "rowrelay resync %s --target %s" sends every row again, and ends this warning`,
					table.Name, c.Gap, d.pipeline.config.Name, status.Name))
			}
			if !c.exactAt(status.Position) {
				copying = true
				status.Suspended = append(status.Suspended, Suspension{table.Name.String(), "being copied: " + cmp.Or(c.Reason, "it is new to this target")})
			} else if table.InsertsOnly {
				status.Suspended = append(status.Suspended, Suspension{table.Name.String(), "published for inserts only"})
			}
		}
	})
	status.LagSeconds = d.lag(status.Position).Round(time.Millisecond).Seconds()
	switch {
	case err != nil:
		status.State, status.Error = stateOf(err)
	case d.pipeline.paused.Load():
		status.State = Paused
	case copying:
		status.State = Copying
	case d.started.Load():
		status.State = Streaming
	}
	if l.target(status.Name).Detached {
		status.State = Detached
	}
}

// lag compares the source's clock with ours, so it is no truer than they agree.
func (d *delivery) lag(delivered uint64) time.Duration {
	l, lag := d.pipeline.ledger, max(0, d.pipeline.progress.lag())
	for after := delivered; after < l.visibleEnd(); {
		records, entry, err := l.records(nil, l.keys.log(), after)
		if err != nil { // trimmed just now, or the target is detached
			break
		}
		if at := slices.IndexFunc(records, func(r schema.Record) bool { return r.Origin != nil }); at >= 0 {
			return max(lag, time.Since(records[at].Origin.Time))
		}
		after = entry.Last
	}
	return lag
}
