// Package bank moves money between accounts on a source, and checks that a target only ever shows
// whole transfers, each once.
//
// A transfer updates two rows of accounts and adds one to ledger, which has no key.
package bank

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	accounts       = 50
	openingBalance = 1000
)

// Create makes and fills the tables, on PostgreSQL or MySQL.
func Create(source *sql.DB) error {
	rows := make([]string, accounts)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d, %d)", i+1, openingBalance)
	}
	_, err := source.Exec(`
		CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL);
		CREATE TABLE ledger (transfer bigint NOT NULL, payer int NOT NULL, payee int NOT NULL, amount int NOT NULL);
		INSERT INTO accounts VALUES ` + strings.Join(rows, ", "))
	return err
}

// lastTransfer numbers attempts, so that a commit whose outcome is unknown is never tried again.
var lastTransfer atomic.Int64

// Workload is transfers in progress. It carries on through the source's outages.
type Workload struct {
	committed atomic.Int64
	stop      context.CancelFunc
	writers   sync.WaitGroup
}

// Start runs transfers on several connections, each of which rests for pause between two.
func Start(source *sql.DB, seed uint64, writers int, pause time.Duration) *Workload {
	ctx, stop := context.WithCancel(context.Background())
	w := &Workload{stop: stop}
	for writer := range writers {
		random := rand.New(rand.NewPCG(seed, uint64(writer)))
		w.writers.Go(func() {
			for ctx.Err() == nil {
				if transfer(source, random) != nil {
					time.Sleep(20 * time.Millisecond)
					continue
				}
				w.committed.Add(1)
				time.Sleep(pause)
			}
		})
	}
	return w
}

// Committed counts the transfers that the source acknowledged.
func (w *Workload) Committed() int64 { return w.committed.Load() }

// Stop lets the transfers under way end. It may be called again.
func (w *Workload) Stop() {
	w.stop()
	w.writers.Wait()
}

func transfer(source *sql.DB, random *rand.Rand) error {
	// Locking the lower id first rules out deadlocks, and a negative amount goes the other way.
	payer := 1 + random.IntN(accounts-1)
	payee := payer + 1 + random.IntN(accounts-payer)
	amount := (1 + random.IntN(100)) * (1 - 2*random.IntN(2))
	tx, err := source.Begin()
	if err != nil {
		return err
	}
	_, err = tx.Exec(fmt.Sprintf(`
		UPDATE accounts SET balance = balance - (%[4]d) WHERE id = %[2]d;
		INSERT INTO ledger VALUES (%[1]d, %[2]d, %[3]d, %[4]d);
		UPDATE accounts SET balance = balance + (%[4]d) WHERE id = %[3]d`, lastTransfer.Add(1), payer, payee, amount))
	if err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}
