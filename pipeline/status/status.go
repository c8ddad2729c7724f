// Package status tells how a pipeline is doing: its state, its lag, and the one answer to whether a target is in step (instep.go).
// The status, the metrics, the health routes, the console and "rowrelay wait" all go by that answer.
package status

import (
	"cmp"
	"strings"
	"time"

	"rowrelay/internal/fault"
	"rowrelay/pipeline/display"
	"rowrelay/pipeline/state"
	"rowrelay/pipeline/verify"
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

// Pipeline is a pipeline's status. Its State and Error are those of its source.
type Pipeline struct {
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
	Copies []Copy `json:"copies"`
	// Verifying is the comparison that is running, if any.
	Verifying *verify.Progress `json:"verifying"`
	Targets   []Target         `json:"targets"`
}

// Copy is how far the source has read a table.
type Copy struct {
	Table         string   `json:"table"`
	Rows          int64    `json:"rows"`
	EstimatedRows int64    `json:"estimated_rows"`
	SecondsLeft   *float64 `json:"seconds_left"`
}

// Target is one target's status.
type Target struct {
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
	Refused     *display.RowChange `json:"refused"`
	DeadLetters int                `json:"dead_letters"`
	// Verified is its last comparison with the source, if any.
	Verified *state.Verified `json:"verified"`
	// Tables counts its tables by their state.
	Tables map[state.TableState]int `json:"tables"`
	// Suspended are the tables that may show a state that the source never had.
	Suspended []Suspension `json:"suspended"`
}

// Suspension is why a table isn't exact just now.
type Suspension struct {
	Table  string `json:"table"`
	Reason string `json:"reason"`
}

// Names is what a pipeline's status shows of its settings.
type Names struct {
	Pipeline, SourceURL string
	Targets             []TargetNames
}

// TargetNames is what it shows of a target's, and the target's id in the state.
type TargetNames struct {
	ID, Name, URL string
}

func blank(names Names) Pipeline {
	p := Pipeline{Name: names.Pipeline, State: Starting, Warnings: []string{}, Source: names.SourceURL, Copies: []Copy{}}
	for _, target := range names.Targets {
		p.Targets = append(p.Targets, Target{
			Name:      target.Name,
			State:     Starting,
			Warnings:  []string{},
			URL:       target.URL,
			Tables:    map[state.TableState]int{},
			Suspended: []Suspension{},
		})
	}
	return p
}

// NotRunning returns the status of a pipeline that isn't running on this node. Its lag
// counts from when it was last known to have everything, or else from when the node started.
func NotRunning(names Names, summary state.Summary, nodeStarted time.Time) Pipeline {
	p := blank(names)
	p.Tables = summary.Tables
	p.Changes = summary.Changes
	p.LagSeconds = lagSince(cmp.Or(summary.Source.CaughtUpAt, nodeStarted))
	for i := range p.Targets {
		target := &p.Targets[i]
		target.Shortfall = "the pipeline isn't running"
		target.LagSeconds = p.LagSeconds
		if record, known := summary.Targets[names.Targets[i].ID]; known {
			target.Position = record.Recorded
			target.LagSeconds = max(target.LagSeconds, lagSince(cmp.Or(record.CaughtUpAt, nodeStarted)))
		}
	}
	return p
}

// SetWaiting shows that the pipeline and its targets wait for something.
func (p *Pipeline) SetWaiting(reason string) {
	p.State = Waiting
	p.Error = reason
	for i := range p.Targets {
		p.Targets[i].State = Waiting
	}
}

// SetError shows an error of the pipeline as a whole, or of its source.
func (p *Pipeline) SetError(err error) { p.State, p.Error, p.Cure = explain(err) }

func explain(err error) (_ State, text, cure string) {
	text = err.Error()
	found := fault.Of(err)
	if found == nil {
		cure = "it is tried again by itself; if this lasts, check the server and the network to it"
		return Waiting, text + "; " + cure, cure
	}
	if at := strings.LastIndex(text, found.Cure); at > 0 {
		cure = text[at:]
	}
	return Stopped, text, cure
}
