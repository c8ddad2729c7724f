package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"rowrelay/applier"
	"rowrelay/schema"
)

const (
	// askPatience bounds one question to a database, and askAgain is the pause before the next.
	askPatience, askAgain = 30 * time.Second, 200 * time.Millisecond
	// answerLasts is how long an answer counts for a database that has no session to watch it, as during a pause.
	answerLasts = 5 * time.Second
)

// report is a target's latest word on what it holds.
type report struct {
	delivered uint64
	staged    []schema.TableID
	// known is false until the target has spoken in this run of the pipeline.
	known bool
	// current says that a session watches the target, or that it has just been asked.
	current bool
}

func (d *delivery) report() report {
	d.mu.Lock()
	defer d.mu.Unlock()
	return report{
		delivered: d.delivered.Load(), staged: d.staged,
		known:   d.watched || !d.answered.IsZero(),
		current: d.watched || time.Since(d.answered) < answerLasts,
	}
}

// replicaOf returns a table in a target, as of that target's report. The caller holds mu or editing.
func (l *ledger) replicaOf(target string, table schema.TableID, word report) replica {
	r := l.replicas[replicaKey{target, table}]
	if word.known {
		r.confirm(word)
	}
	return r
}

// shortfall says why a target is not in step. It is empty for one that is.
type shortfall string

const (
	inStep shortfall = ""
	// behind is the one shortfall of a target that works and has every table.
	behind     shortfall = "it has changes yet to apply"
	unanswered shortfall = "it has not been reached"
)

// shortfall is the one answer to whether a target is in step with the log up to a record.
func (d *delivery) shortfall(seq uint64) shortfall {
	l, word := d.pipeline.ledger, d.report()
	l.mu.RLock()
	defer l.mu.RUnlock()
	target := l.targets[d.id]
	switch {
	case target.Ahead:
		return "it is ahead of the data folder"
	case target.Detached:
		return "it is detached"
	case d.health.failing.Load():
		return "it has an error"
	}
	// Until a target has spoken, all that can be said is whether the log has all that it needs.
	assumed := word
	assumed.known = true
	var first *schema.Table
	for id, table := range l.tables {
		r := l.replicaOf(d.id, id, assumed)
		if !table.Dropped && (r.Stage != TableStreaming || r.owes(seq)) && (first == nil || id < first.ID) {
			first = table
		}
	}
	switch {
	case first != nil:
		return shortfall(fmt.Sprintf("table %s is %s", first.Name, l.replicaOf(d.id, first.ID, assumed).state()))
	case word.delivered < seq:
		return behind
	case !word.current:
		return unanswered
	}
	return inStep
}

func (c *capture) Lacks(refusal error) {
	p := c.pipeline
	if refusal == nil {
		p.lack.Store(nil)
		return
	}
	p.lack.Store(new(p.source.mask.Error(refusal)))
}

// wait returns once every target has all that the source has committed by now, and says what they have gone on without.
func (p *pipeline) wait(ctx context.Context) (omissions []string, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.ctx, func() { cancel(ErrRestarting) })()
	if err := p.awaitInStep(ctx, p.deliveries...); err != nil {
		return nil, err
	}
	if lack := p.lack.Load(); lack != nil {
		return nil, *lack
	}
	for _, d := range p.deliveries {
		omissions = append(omissions, d.omissions()...)
	}
	return omissions, nil
}

// awaitInStep returns once targets are in step with the source as it is now, and each database, asked afresh, says so too.
func (p *pipeline) awaitInStep(ctx context.Context, targets ...*delivery) error {
	seq, err := p.awaitHead(ctx)
	if err != nil {
		return err
	}
	// A paused target has no session to answer for it, and only the question can.
	all := func(asked bool) bool {
		return !slices.ContainsFunc(targets, func(d *delivery) bool {
			lacks := d.shortfall(seq)
			return lacks != inStep && (asked || lacks != unanswered || !p.paused.Load())
		})
	}
	// Nobody is there to resume a pipeline for a command that is to run once.
	isStuck := func() bool { return p.options.Once && p.paused.Load() && !all(false) }
	for {
		if err := p.awaitDelivery(ctx, func() bool { return all(false) || isStuck() }); err != nil {
			return err
		}
		if isStuck() {
			return fmt.Errorf(`pipeline %s is paused, so its targets can't catch up; run "rowrelay resume %[1]s" first`, p.config.Name)
		}
		var asking errgroup.Group
		for _, d := range targets {
			asking.Go(func() error { return d.ask(ctx) })
		}
		if asking.Wait() == nil && all(true) {
			return nil
		}
		if err := sleep(ctx, askAgain); err != nil {
			return err
		}
	}
}

// awaitHead returns where the log ends once it has all that the source has committed by now.
func (p *pipeline) awaitHead(ctx context.Context) (uint64, error) {
	barrier := p.barrier.Add(1)
	err := p.ledger.changed.await(ctx, func() bool {
		reached := p.reached.Load()
		return reached != nil && reached.barrier >= barrier
	})
	if err != nil {
		return 0, err
	}
	return p.reached.Load().seq, nil
}

// awaitDelivery returns once a condition on the ledger and the targets' positions holds.
func (p *pipeline) awaitDelivery(ctx context.Context, holds func() bool) error {
	for {
		delivered, changed := p.delivered.raised(), p.ledger.changed.raised()
		if holds() {
			return nil
		}
		select {
		case <-delivered:
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

var errOutOfStep = errors.New("the target doesn't hold what it was sent")

// ask fails unless a database holds what it has reported. One that doesn't starts again from what it has.
// An event target can't be asked: its acknowledgements are all that it ever says.
func (d *delivery) ask(ctx context.Context) error {
	p := d.pipeline
	record, expected := p.ledger.target(d.id), d.delivered.Load()
	if !record.Database {
		d.noteAnswer()
		return nil
	}
	standing, err := d.standing(ctx)
	if err != nil {
		if ctx.Err() == nil {
			d.health.warn("ask", "it can't be asked whether it is in step: "+err.Error())
		}
		return err
	}
	d.health.warn("ask", "")
	// A target that has been sent nothing since it joined needs no checkpoint.
	checkpoint := standing.Checkpoint
	holds := checkpoint != nil && checkpoint.Seq >= expected && p.ledger.has(*checkpoint)
	if !holds && expected != record.Joined {
		d.doubt()
		return errOutOfStep
	}
	if missing := d.among(standing.Missing); len(missing) > 0 {
		defer d.interrupt()
		needs := &applier.NeedsCopy{Tables: missing, Reason: "in the target it is gone, was replaced or has lost a column"}
		return errors.Join(errOutOfStep, d.copyAgain(ctx, needs))
	}
	if len(d.among(standing.Staged)) > 0 {
		return errOutOfStep
	}
	d.noteAnswer()
	return nil
}

func (d *delivery) standing(ctx context.Context) (applier.Standing, error) {
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	database, err := openDatabase(d.config)
	if err != nil {
		return applier.Standing{}, err
	}
	return database.Standing(ctx, d.owner())
}

// among returns those of some tables that are supposed to be whole in the target.
func (d *delivery) among(tables []schema.TableID) (whole []schema.TableID) {
	l, word := d.pipeline.ledger, d.report()
	word.known = true
	l.read(func() {
		for _, id := range tables {
			table := l.tables[id]
			if table != nil && !table.Dropped && l.replicaOf(d.id, id, word).Stage == TableStreaming {
				whole = append(whole, id)
			}
		}
	})
	return whole
}

func (d *delivery) noteAnswer() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.answered = time.Now()
}

// doubt forgets the target's word, and ends the session that gave it. The next one reads the checkpoint anew.
func (d *delivery) doubt() {
	d.mu.Lock()
	watched := d.watched
	d.watched, d.answered = false, time.Time{}
	d.mu.Unlock()
	// A session that is still starting is about to read it anyway.
	if watched {
		d.interrupt()
	}
}

// omissions says what a target has gone on without.
func (d *delivery) omissions() (texts []string) {
	l, name := d.pipeline.ledger, d.pipeline.config.Name
	if parked := d.deadLetters(); len(parked) > 0 {
		texts = append(texts, fmt.Sprintf(
			`Target %s has gone on without changes that it refused, which are parked (%d); see "rowrelay dead-letters list %s".`,
			d.config.Name, len(parked), name))
	}
	l.read(func() {
		for _, table := range l.liveTables() {
			// A gap that a copy is to make up for is later than what was waited for.
			if r := l.replicas[replicaKey{d.id, table.ID}]; r.Gap != "" && r.Resend.Owed == 0 && !r.wanted() {
				texts = append(texts, fmt.Sprintf("Target %s lacks changes of %s: %s; %s copies it again.",
					d.config.Name, table.Name, r.Gap, d.resyncCommand(table)))
			}
		}
	})
	return texts
}
