package bank

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"time"
)

// State is what one read of a database shows.
type State struct {
	Accounts, Total      int64
	Transfers, Different int64 // the ledger's rows, and its distinct transfers
	// Weighted sums balances times account ids. Moved is how far the ledger says that it has changed.
	Weighted, Moved int64
}

// Read reads a source or a target of any engine. It is one statement, and so one snapshot.
func Read(ctx context.Context, db *sql.DB) (s State, err error) {
	err = db.QueryRowContext(ctx, `
		SELECT * FROM
		(SELECT count(*) AS n, coalesce(sum(balance), 0) AS total, coalesce(sum(balance * id), 0) AS weighted FROM accounts) a,
		(SELECT count(*) AS n, count(DISTINCT transfer) AS different, coalesce(sum(amount * (payee - payer)), 0) AS moved FROM ledger) l`,
	).Scan(&s.Accounts, &s.Total, &s.Weighted, &s.Transfers, &s.Different, &s.Moved)
	return s, err
}

// Check returns an error if the source can't have had this state, or had it before previous.
func (s State) Check(previous State) error {
	const openingWeighted = openingBalance * accounts * (accounts + 1) / 2
	switch {
	case s.Accounts != accounts || s.Total != accounts*openingBalance:
		return fmt.Errorf("the total is wrong: %+v", s)
	case s.Transfers != s.Different:
		return fmt.Errorf("the ledger has a row twice: %+v", s)
	case s.Weighted != openingWeighted+s.Moved:
		return fmt.Errorf("the balances don't match the ledger: %+v", s)
	case s.Transfers < previous.Transfers:
		return fmt.Errorf("the ledger went back from %d rows: %+v", previous.Transfers, s)
	}
	return nil
}

// Checker reads a target over and over. Reads that fail, as during an outage, don't count.
type Checker struct {
	stop    context.CancelFunc
	stopped chan struct{}

	mu     sync.Mutex
	latest State
	states int
	breach error
}

// Watch starts a checker on a target that has its first copy.
func Watch(target *sql.DB, pause time.Duration) *Checker {
	ctx, stop := context.WithCancel(context.Background())
	c := &Checker{stop: stop, stopped: make(chan struct{})}
	go func() {
		defer close(c.stopped)
		for ctx.Err() == nil {
			if state, err := Read(context.WithoutCancel(ctx), target); err == nil {
				c.observe(state)
			}
			time.Sleep(pause)
		}
	}()
	return c
}

func (c *Checker) observe(state State) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.breach == nil {
		c.breach = state.Check(c.latest)
	}
	if state != c.latest {
		c.latest = state
		c.states++
	}
}

// Latest is the last state read, and the first breach so far.
func (c *Checker) Latest() (State, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest, c.breach
}

// Stop returns how many different states were read, and the first breach. It may be called again.
func (c *Checker) Stop() (states int, breach error) {
	c.stop()
	<-c.stopped
	return c.states, c.breach
}
