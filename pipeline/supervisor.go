package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"rowrelay/cluster"
	"rowrelay/config"
	compiled "rowrelay/config/spec"
	"rowrelay/internal/fault"
)

// Errors that callers act on.
var (
	// ErrRestarting is the answer while leadership or a pipeline's settings are changing. Asking again helps.
	ErrRestarting = errors.New("the pipeline is starting or changing leader; try again")
	// ErrNotFound is in the chain of an error about an unknown pipeline or target.
	ErrNotFound = errors.New("there is no")
)

// Options are a supervisor's settings.
type Options struct {
	Logger *slog.Logger
	// Pipelines are those of the node's file. On a single node they win over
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
	// Force lets Pipelines drop targets that have undelivered events, and TakeOver lets them replace what another log has left behind.
	Force, TakeOver bool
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

// Supervisor runs a cluster's pipelines while its node leads, and carries out commands on them.
type Supervisor struct {
	node    *cluster.Node
	options Options
	// filed is set once the file's pipelines have been stored.
	filed   bool
	started time.Time
	// format is the newest that all nodes are known to read.
	format atomic.Int32

	// commanding makes the commands that change pipelines take turns. It guards term and ctx.
	commanding sync.Mutex
	term       *cluster.Term
	ctx        context.Context

	mu        sync.Mutex
	leading   bool
	pipelines map[string]*pipeline
	// unloaded has why a stored pipeline isn't running.
	unloaded map[string]error
	warnings []string

	logLimit, logShare atomic.Int64
	changed            signal
}

// NewSupervisor returns a supervisor for the node's Lead method.
func NewSupervisor(node *cluster.Node, options Options) *Supervisor {
	s := &Supervisor{node: node, options: options, started: time.Now(), pipelines: map[string]*pipeline{}, unloaded: map[string]error{}}
	s.format.Store(firstFormat)
	for _, warning := range options.Warnings {
		options.Logger.Warn(warning)
	}
	return s
}

// Lead runs the pipelines until ctx ends.
func (s *Supervisor) Lead(ctx context.Context, term *cluster.Term) {
	s.commanding.Lock()
	s.term, s.ctx = term, ctx
	for ctx.Err() == nil {
		err := s.startAll()
		if err == nil || ctx.Err() != nil {
			break
		}
		if fault.Of(err) != nil && s.options.Abort != nil {
			s.options.Abort(err)
			<-ctx.Done()
			break
		}
		s.options.Logger.Error("can't start the pipelines: " + err.Error())
		_ = sleep(ctx, time.Second)
	}
	s.locked(func() { s.leading = true })
	s.commanding.Unlock()

	s.tend(ctx)

	s.commanding.Lock()
	defer s.commanding.Unlock()
	var running map[string]*pipeline
	s.locked(func() { s.leading, running, s.pipelines = false, s.pipelines, map[string]*pipeline{} })
	var halting sync.WaitGroup
	for _, p := range running {
		halting.Go(p.halt)
	}
	halting.Wait()
	s.term = nil
}

func (s *Supervisor) locked(do func()) {
	defer s.changed.raise()
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *Supervisor) startAll() error {
	// A cluster's leader doesn't wait for the others' answers.
	if !s.options.Clustered {
		s.learnFormat(s.ctx)
	}
	if err := s.migrate(); err != nil {
		return err
	}
	if err := s.storeFile(); err != nil {
		return err
	}
	specs, err := s.specs()
	if err != nil {
		return err
	}
	free, err := s.node.Store().FreeDisk()
	if err != nil {
		return err
	}
	for _, stored := range specs {
		free += s.node.Store().Bounds(stored.Log.log()).Bytes
	}
	if s.logLimit.Store(s.options.LogLimit); s.options.LogLimit == 0 {
		s.logLimit.Store(free / 2)
	}
	for _, stored := range specs {
		s.launch(stored)
	}
	return nil
}

// specs returns the stored pipelines by name, as far as this node knows them.
func (s *Supervisor) specs() (map[string]spec, error) {
	stored, err := list[spec](s.node.Store(), specPrefix)
	specs := map[string]spec{}
	for _, one := range stored {
		specs[one.Config.Name] = s.confined(one)
	}
	return specs, err
}

// launch starts a pipeline that isn't running. The caller holds commanding.
func (s *Supervisor) launch(stored spec) {
	name := stored.Config.Name
	if why := stored.Mode.halted(name); why != nil {
		s.locked(func() { s.unloaded[name] = why })
		return
	}
	p, err := load(s.ctx, s.term, s.node.Store(), stored, &s.options, s.logShare.Load)
	if err != nil {
		var earlier error
		s.locked(func() { earlier, s.unloaded[name] = s.unloaded[name], err })
		if s.ctx.Err() == nil && (earlier == nil || earlier.Error() != err.Error()) {
			s.options.Logger.Error(err.Error(), "pipeline", name)
		}
		return
	}
	s.locked(func() {
		delete(s.unloaded, name)
		s.pipelines[name] = p
		s.logShare.Store(s.logLimit.Load() / int64(len(s.pipelines)))
	})
	if !s.options.Idle {
		p.start()
	}
	context.AfterFunc(p.ctx, func() { s.relaunch(p) })
}

// relaunch replaces a pipeline that stopped by itself, after a write that failed.
func (s *Supervisor) relaunch(p *pipeline) {
	if errors.Is(context.Cause(p.ctx), ErrRestarting) {
		return
	}
	s.commanding.Lock()
	defer s.commanding.Unlock()
	if current, _ := s.running(p.config.Name); current != p || sleep(s.ctx, time.Second) != nil {
		return
	}
	p.logger.Warn("starting again after a failed write to the log: " + context.Cause(p.ctx).Error())
	s.halt(p.config.Name)
	if specs, err := s.specs(); err == nil {
		s.launch(specs[p.config.Name])
	}
}

// halt stops a pipeline if it is running. The caller holds commanding.
func (s *Supervisor) halt(name string) {
	var p *pipeline
	s.locked(func() {
		p = s.pipelines[name]
		delete(s.pipelines, name)
		delete(s.unloaded, name)
		s.logShare.Store(s.logLimit.Load() / int64(max(1, len(s.pipelines))))
	})
	if p != nil {
		p.halt()
	}
}

func (s *Supervisor) running(name string) (*pipeline, error) {
	s.mu.Lock()
	p, leading, unloaded := s.pipelines[name], s.leading, s.unloaded[name]
	s.mu.Unlock()
	switch {
	case !leading:
		return nil, ErrRestarting
	case p != nil:
		return p, nil
	case unloaded != nil:
		return nil, unloaded
	}
	_, err := s.stored(name)
	if err == nil {
		err = ErrRestarting
	}
	return nil, err
}

func (s *Supervisor) stored(name string) (spec, error) {
	specs, err := s.specs()
	found, exists := specs[name]
	switch {
	case err != nil || exists:
		return found, err
	case len(specs) == 0:
		return found, fmt.Errorf("%w pipeline %q; this node has none", ErrNotFound, name)
	default:
		return found, fmt.Errorf("%w pipeline %q; this node has %s", ErrNotFound, name, strings.Join(slices.Sorted(maps.Keys(specs)), ", "))
	}
}

func noSuchTarget(pipeline *compiled.Pipeline, name string) error {
	var names []string
	for _, target := range pipeline.Targets {
		names = append(names, target.Name)
	}
	return fmt.Errorf("%w target %q in pipeline %s; it has %s", ErrNotFound, name, pipeline.Name, strings.Join(names, ", "))
}

// AwaitLeading returns once this node runs the pipelines.
func (s *Supervisor) AwaitLeading(ctx context.Context) error {
	return s.changed.await(ctx, func() bool {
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
	return s.changed.await(ctx, func() bool {
		_, err := s.stored(name)
		return errors.Is(err, ErrNotFound)
	})
}
