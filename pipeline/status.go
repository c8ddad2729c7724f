package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	compiled "rowrelay/config/spec"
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
	// InStep says that all its targets are.
	InStep bool   `json:"in_step"`
	Error  string `json:"error"`
	// Cure is the end of Error that says what to do.
	Cure     string   `json:"cure"`
	Warnings []string `json:"warnings"`
	Source   string   `json:"source"`
	Tables   int      `json:"tables"`
	// Changes counts the row changes that the pipeline has captured.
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
	Name  string `json:"name"`
	State State  `json:"state"`
	// InStep says that "wait" would have returned for this target a moment ago. If not, Shortfall says why.
	InStep    bool     `json:"in_step"`
	Shortfall string   `json:"shortfall"`
	Error     string   `json:"error"`
	Cure      string   `json:"cure"`
	Warnings  []string `json:"warnings"`
	URL       string   `json:"url"`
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
	// Tables counts its tables by their state.
	Tables map[TableState]int `json:"tables"`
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
	warnings = append([]string{}, slices.Concat(s.options.Warnings, s.warnings)...)
	s.mu.Unlock()

	statuses = []Status{}
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		if p := running[name]; p != nil {
			statuses = append(statuses, p.status())
			continue
		}
		status := s.storedStatus(specs[name])
		switch {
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

// storedStatus is that of a pipeline that isn't running here. Its lag counts from when it was last known to have everything.
func (s *Supervisor) storedStatus(stored spec) Status {
	// What can't be read is the pipeline's error when it loads.
	source, _ := get[sourceRecord](s.node.Store(), stored.Log.source())
	changes, _ := get[changeCount](s.node.Store(), stored.Log.changes())
	records, _ := list[targetRecord](s.node.Store(), stored.Log.targets())
	definitions, _ := list[definition](s.node.Store(), stored.Log.definitions())
	status := blankStatus(s.options.compile(stored.Config))
	status.Tables = countLive(definitions)
	status.Changes, status.LagSeconds = int64(changes), since(cmp.Or(source.Whole, s.started))
	for i, settings := range stored.Config.Targets {
		target := &status.Targets[i]
		target.Shortfall, target.LagSeconds = "the pipeline isn't running", status.LagSeconds
		for _, record := range records {
			if record.ID == stored.identityOf(settings).ID {
				target.Position, target.LagSeconds = record.Recorded, max(target.LagSeconds, since(cmp.Or(record.Whole, s.started)))
			}
		}
	}
	return status
}

func countLive(definitions []definition) int {
	live := map[schema.TableID]bool{}
	for _, d := range definitions {
		live[d.Table.ID] = true
	}
	for _, d := range definitions {
		if d.Table.Dropped {
			delete(live, d.Table.ID)
		}
	}
	return len(live)
}

func blankStatus(settings *compiled.Pipeline) Status {
	status := Status{Name: settings.Name, State: Starting, Warnings: []string{}, Source: settings.Source.URL, Copies: []CopyStatus{}}
	for _, target := range settings.Targets {
		status.Targets = append(status.Targets, TargetStatus{
			Name: target.Name, State: Starting, Warnings: []string{}, URL: target.URL,
			Tables: map[TableState]int{}, Suspended: []Suspension{},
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
	status.Changes, status.Position = p.appender.changesDurable.Load(), p.ledger.visibleEnd()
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
	case p.hasStreamed():
		status.State = Streaming
	}
	p.describePositions(&status)
	lag, known := p.captureLag()
	status.LagSeconds, status.InStep = seconds(lag), true
	for i, d := range p.deliveries {
		target := &status.Targets[i]
		lacks := d.shortfall(p.due.Load().seq)
		d.describe(target, tables)
		d.describeLag(target, &status, lacks)
		if lacks == inStep && (!known || lag > captureTolerance || p.reached.Load() == nil) {
			lacks = "the source has not been read to its end"
		}
		if lack := p.lack.Load(); lacks == inStep && lack != nil {
			lacks = shortfall((*lack).Error())
		}
		target.InStep, target.Shortfall = lacks == inStep, string(lacks)
		status.InStep = status.InStep && target.InStep
	}
	return status
}

// awaitsRows reports whether the source has yet to finish reading a table. The caller holds mu.
func (l *ledger) awaitsRows(table schema.TableID) bool {
	for name, target := range l.targets {
		if c := l.replicas[replicaKey{name, table}]; !target.Detached && (c.wanted() || c.underWay()) {
			return true
		}
	}
	return false
}

func (d *delivery) describe(status *TargetStatus, tables []*schema.Table) {
	l, word := d.pipeline.ledger, d.report()
	warnings, err := d.health.current()
	status.Position, status.Warnings = word.delivered, append(status.Warnings, warnings...)
	if refused := d.refusal(); refused != nil && refused.record != nil {
		status.Refused = new(describeChange(refused.record))
	}
	lastLetter := map[schema.TableID]uint64{}
	for _, parked := range d.deadLetters() {
		status.DeadLetters++
		lastLetter[parked.Table] = parked.Seq
	}
	if status.DeadLetters > 0 {
		status.Warnings = append(status.Warnings, fmt.Sprintf(
			"it has refused changes, and gone on without them (%d); see: rowrelay dead-letters list %s",
			status.DeadLetters, d.pipeline.config.Name))
	}
	target, copying := l.target(d.id), false
	l.read(func() {
		for _, table := range tables {
			r := l.replicaOf(d.id, table.ID, word)
			copying = copying || r.Stage != TableStreaming
			status.Tables[r.state()]++
			d.describeTable(status, target, table, r, lastLetter[table.ID])
		}
	})
	switch {
	case err != nil:
		status.State, status.Error, status.Cure = stateOf(err)
	case d.pipeline.paused.Load():
		status.State = Paused
	case copying:
		status.State = Copying
	case word.known:
		status.State = Streaming
	}
	if target.Detached {
		status.State = Detached
	}
	if target.Verified.Result != "" {
		status.Verified = &target.Verified
	}
}

// describeTable adds what keeps one table from being exact.
func (d *delivery) describeTable(status *TargetStatus, target targetRecord, table *schema.Table, r replica, lastLetter uint64) {
	suspend := func(reason string) {
		status.Suspended = append(status.Suspended, Suspension{table.Name.String(), reason})
	}
	for _, n := range r.Notes {
		status.Warnings = append(status.Warnings, fmt.Sprintf("%s (count: %d)", n.Text, n.Count))
	}
	switch {
	case r.Gap != "" && target.Database:
		suspend(fmt.Sprintf("inexact: %s; %s copies it again", r.Gap, d.resyncCommand(table)))
	case r.Gap != "":
		status.Warnings = append(status.Warnings, d.gapWarning(table, r))
	}
	switch {
	case r.Stage == TableStaged:
		suspend("staged: its new copy has yet to replace its rows")
	case r.Stage != TableStreaming || r.Resend.Owed != 0:
		suspend("being copied: " + cmp.Or(r.Reason, firstReason))
	case lastLetter >= r.Begin:
		suspend("missing its dead letters")
	case table.InsertsOnly:
		suspend("published for inserts only, or otherwise in part")
	}
}
