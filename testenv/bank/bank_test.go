package bank_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/bank"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestCheckerAcceptsTheSourceAndCatchesEachBreach(t *testing.T) {
	for breach, damage := range map[string]string{
		"total is wrong": `UPDATE accounts SET balance = balance + 1 WHERE id = 1`,
		"row twice":      `INSERT INTO ledger SELECT * FROM ledger LIMIT 1`,
		"don't match":    `DELETE FROM ledger WHERE transfer = (SELECT max(transfer) FROM ledger)`,
		"went back":      `DELETE FROM ledger; UPDATE accounts SET balance = 1000`,
	} {
		t.Run(breach, func(t *testing.T) {
			db := testenv.Postgres(t).NewDatabase(t)
			if err := bank.Create(db.DB); err != nil {
				t.Fatal(err)
			}
			checker := bank.Watch(db.DB, time.Millisecond)
			workload := bank.Start(db.DB, 1, 2, 0)
			defer workload.Stop()
			testenv.Eventually(t, func() error {
				if state, _ := checker.Latest(); state.Transfers < 20 {
					return fmt.Errorf("only %+v", state)
				}
				return nil
			})
			workload.Stop()
			if _, err := checker.Latest(); err != nil {
				t.Fatal(err)
			}
			db.Exec(t, damage)
			testenv.Eventually(t, func() error {
				if _, err := checker.Latest(); err == nil {
					return fmt.Errorf("unnoticed: %s", damage)
				}
				return nil
			})
			if _, err := checker.Stop(); !strings.Contains(err.Error(), breach) {
				t.Fatal(err)
			}
		})
	}
}
