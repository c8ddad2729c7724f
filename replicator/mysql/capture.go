package mysql

import (
	"context"
	"sync"
	"time"

	"rowrelay/replicator"
	"rowrelay/replicator/internal/readers"
	"rowrelay/replicator/mysql/internal/server"
	"rowrelay/replicator/mysql/internal/snapshot"
	"rowrelay/replicator/mysql/internal/wire"
)

// pollEvery spaces the questions to the host. The server's heartbeats end the
// wait for an event, so that one goroutine does all the work.
const pollEvery = 20 * time.Millisecond

// capture is one run of a source.
type capture struct {
	follower *follower
	copies   *dueCopies
	tasks    replicator.Scheduler
	barriers replicator.Barriers
	// alarm is rung when there are tasks.
	alarm wire.Alarm

	// barrier is the last number that was seen, and barrierGoal the head at that time.
	barrier     uint64
	barrierGoal goal
	polledAt    time.Time
}

// runCapture wires a capture's parts, and runs them until something fails.
func runCapture(ctx context.Context, s *server.Server, options replicator.Options, host replicator.Host) error {
	pool := readers.New(host.Monitor)
	f := newFollower(s, readerOf(host.Resume()), options, host)
	defer f.close()
	snapshots := snapshot.NewTaker(s, pool, options.Scratch)
	defer snapshots.Close()
	c := &capture{follower: f, copies: newDueCopies(f, snapshots, pool, host), tasks: host.Scheduler, barriers: host.Barriers}

	demand, err := s.Demand(ctx)
	if err != nil {
		return err
	}
	if err := pool.Admit(demand, host.Resume()); err != nil {
		return err
	}
	s.ResizePool(pool.Spare())
	if err := f.checkServer(ctx); err != nil {
		return err
	}
	if err := f.open(ctx); err != nil {
		return err
	}
	host.Offer(&chunker{server: s, readers: pool, progress: &f.progress, alarm: &c.alarm})
	if err := f.start(ctx, host.Scheduler); err != nil {
		return err
	}

	var monitoring sync.WaitGroup
	defer monitoring.Wait()
	monitorCtx, stop := context.WithCancel(ctx)
	defer stop()
	m := &monitor{server: s, readers: pool, progress: &f.progress, durable: host.Durable, report: host.ReportLag}
	monitoring.Go(func() { m.run(monitorCtx) })
	return c.run(ctx)
}

func (c *capture) run(ctx context.Context) error {
	for {
		copied, err := c.betweenTransactions(ctx)
		if err != nil {
			return err
		}
		if copied {
			continue
		}
		sent, err := c.follower.await(&c.alarm)
		if err != nil {
			return err
		}
		if !sent {
			c.polledAt = time.Time{}
			continue
		}
		if err := c.follower.advance(ctx); err != nil {
			return err
		}
	}
}

// betweenTransactions does what is due, and reports whether it made a copy.
// Tasks, barriers and copies wait until the stream has caught up with what was the head at the start.
func (c *capture) betweenTransactions(ctx context.Context) (copied bool, err error) {
	f := c.follower
	if err := f.finishCatchingUp(ctx); err != nil {
		return false, err
	}
	if f.isCaughtUp() && !f.log.IsDirty() {
		if err := c.tasks.RunPending(); err != nil {
			return false, err
		}
	}
	now := time.Now()
	due := now.Sub(c.polledAt) >= pollEvery
	if due {
		if err := c.pollBarrier(ctx); err != nil {
			return false, err
		}
	}
	if f.isCaughtUp() && c.barrierGoal.take(f.at.Point) {
		if err := c.answerBarrier(ctx); err != nil {
			return false, err
		}
	}
	if !due {
		return false, nil
	}
	if err := f.maintain(ctx, now); err != nil {
		return false, err
	}
	if f.isCaughtUp() {
		copied, err = c.copies.run(ctx)
	}
	if !copied {
		c.polledAt = time.Now()
	}
	return copied, err
}

// pollBarrier notes the head for a new barrier, unless an earlier one is still to be answered.
func (c *capture) pollBarrier(ctx context.Context) (err error) {
	if c.barrierGoal.isSet() {
		return nil
	}
	barrier := c.barriers.Barrier()
	if barrier == c.barrier {
		return nil
	}
	c.barrier = barrier
	c.barrierGoal.head, err = c.follower.head(ctx)
	return err
}

func (c *capture) answerBarrier(ctx context.Context) error {
	if err := c.follower.watchForGap(ctx); err != nil {
		return err
	}
	if err := c.follower.reviewLacks(ctx); err != nil {
		return err
	}
	if err := c.follower.save(); err != nil {
		return err
	}
	return c.barriers.Reached(c.barrier)
}
