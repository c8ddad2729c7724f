package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"rowrelay/cluster"
	"rowrelay/config"
	"rowrelay/config/spec"
	"rowrelay/internal/fault"
	"rowrelay/pipeline/internal/notify"
	"rowrelay/pipeline/registry"
	"rowrelay/pipeline/state"
)

// Errors that callers act on.
var (
	// ErrRestarting is the answer while leadership or a pipeline's settings are changing. Asking again helps.
	ErrRestarting = errors.New("the pipeline is starting or changing leader; try again")
	// ErrNotFound is in the chain of an error about an unknown pipeline, target or dead letter.
	ErrNotFound = state.ErrNotFound
)

// Options are a supervisor's settings.
type Options struct {
	Logger *slog.Logger
	// Pipelines come from the node's file. On a single node they win over
	// the stored ones. In a cluster they only create what was never seen.
	Pipelines []config.Pipeline
	Clustered bool
	// Broker is the URL of the Kafka cluster that connectors write to, if there is one.
	Broker string
	// Warnings are about the node itself. They are logged once, and stay in its status.
	Warnings []string
	// Allowance is what settings that came over the API may take from this node.
	Allowance *config.Allowance
	// LogLimit is the bytes that all logs may take. 0 means half of the free disk.
	LogLimit int64
	// Scratch is a folder on the log's disk, for files that have no name.
	Scratch string
	// Idle keeps the pipelines from running, for a command on a folder whose node is stopped.
	Idle bool
	// Force lets Pipelines drop targets that have undelivered events.
	Force bool
	// TakeOver lets them replace what another log has left behind.
	TakeOver bool
	// Foreground makes a setup fault at a pipeline's start call Abort, and Once any fault then.
	Foreground, Once bool
	// Abort is also called if Pipelines are refused.
	Abort func(error)
	// Connected, if set, is called whenever a source shows that it has passed its checks.
	Connected func()
}

func (o *Options) connected() {
	if o.Connected != nil {
		o.Connected()
	}
}

func (o *Options) compile(settings config.Pipeline) *spec.Pipeline {
	return spec.Compile(settings, spec.Node{Broker: o.Broker, Clustered: o.Clustered, Scratch: o.Scratch})
}

// Supervisor runs a cluster's pipelines while its node leads, and carries out commands on them.
type Supervisor struct {
	node     *cluster.Node
	options  Options
	registry *registry.Registry
	started  time.Time
	// format is the newest that all nodes are known to read.
	format atomic.Int32
	// logLimit is for all logs, and logShare for each.
	logLimit, logShare atomic.Int64

	// commanding makes the commands that change pipelines take turns. It guards the next three.
	commanding sync.Mutex
	term       *cluster.Term
	ctx        context.Context
	// hasStoredFile is set once the file's pipelines have been stored.
	hasStoredFile bool

	mu      sync.Mutex
	changed notify.Signal
	leading bool
	runs    map[string]*run
	// notRunning has why a stored pipeline has no run.
	notRunning map[string]error
	warnings   []string
}

// NewSupervisor returns a supervisor for the node's Lead method.
func NewSupervisor(node *cluster.Node, options Options) *Supervisor {
	s := &Supervisor{
		node:       node,
		options:    options,
		registry:   registry.New(node.Store(), options.Allowance, options.Clustered),
		started:    time.Now(),
		runs:       map[string]*run{},
		notRunning: map[string]error{},
	}
	s.format.Store(registry.FirstFormat)
	for _, warning := range options.Warnings {
		options.Logger.Warn(warning)
	}
	return s
}

// Lead runs the pipelines until ctx ends.
func (s *Supervisor) Lead(ctx context.Context, term *cluster.Term) {
	s.beginTerm(ctx, term)
	s.maintain(ctx)
	s.endTerm()
}

func (s *Supervisor) beginTerm(ctx context.Context, term *cluster.Term) {
	s.commanding.Lock()
	defer s.commanding.Unlock()
	defer s.locked(func() { s.leading = true })
	s.term = term
	s.ctx = ctx
	for ctx.Err() == nil {
		err := s.startAll()
		if err == nil || ctx.Err() != nil {
			return
		}
		if fault.Of(err) != nil && s.options.Abort != nil {
			s.options.Abort(err)
			<-ctx.Done()
			return
		}
		s.options.Logger.Error("can't start the pipelines: " + err.Error())
		_ = notify.Sleep(ctx, time.Second)
	}
}

func (s *Supervisor) endTerm() {
	s.commanding.Lock()
	defer s.commanding.Unlock()
	var runs map[string]*run
	s.locked(func() {
		s.leading = false
		runs = s.runs
		s.runs = map[string]*run{}
	})
	var halting sync.WaitGroup
	for _, r := range runs {
		halting.Go(r.halt)
	}
	halting.Wait()
	s.term = nil
}

func (s *Supervisor) locked(do func()) {
	defer s.changed.Raise()
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// command runs a change to the pipelines in its turn.
func (s *Supervisor) command(do func() error) error {
	s.commanding.Lock()
	defer s.commanding.Unlock()
	if s.term == nil || s.ctx.Err() != nil {
		return ErrRestarting
	}
	err := do()
	if err != nil && s.ctx.Err() != nil {
		return ErrRestarting
	}
	return err
}

// running returns a pipeline's run, or why it has none.
func (s *Supervisor) running(name string) (*run, error) {
	s.mu.Lock()
	leading := s.leading
	r := s.runs[name]
	why := s.notRunning[name]
	s.mu.Unlock()
	switch {
	case !leading:
		return nil, ErrRestarting
	case r != nil:
		return r, nil
	case why != nil:
		return nil, why
	}
	if _, err := s.registry.Get(name); err != nil {
		return nil, err
	}
	return nil, ErrRestarting
}

// AwaitLeading returns once this node runs the pipelines.
func (s *Supervisor) AwaitLeading(ctx context.Context) error {
	return s.changed.Await(ctx, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.leading
	})
}

// AwaitRemoval returns once a pipeline is no longer stored.
func (s *Supervisor) AwaitRemoval(ctx context.Context, name string) error {
	if err := s.AwaitLeading(ctx); err != nil {
		return err
	}
	return s.changed.Await(ctx, func() bool {
		_, err := s.registry.Get(name)
		return errors.Is(err, ErrNotFound)
	})
}
