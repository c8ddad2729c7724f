package chaos

import (
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"rowrelay/testenv/bank"
	"rowrelay/testenv/receiver"
)

// openingBalance is that of every account of a new bank.
const openingBalance = 1000

type transfer struct{ id, payer, payee, amount int64 }

// history is a source's transfers in the order of their commits.
type history []transfer

func readHistory(source *sql.DB) (h history, err error) {
	rows, err := source.Query(`SELECT transfer, payer, payee, amount FROM ledger ORDER BY transfer`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var t transfer
		if err := rows.Scan(&t.id, &t.payer, &t.payee, &t.amount); err != nil {
			return nil, err
		}
		h = append(h, t)
	}
	return h, rows.Err()
}

// checkStates requires a state with n transfers to have the first n. That catches
// a whole transfer that is missing or early, which leaves the books in balance.
func (h history) checkStates(states []bank.State) error {
	if len(states) == 0 {
		return errors.New("no state was read")
	}
	moved := make([]int64, len(h)+1)
	for i, t := range h {
		moved[i+1] = moved[i] + t.amount*(t.payee-t.payer)
	}
	for _, state := range states {
		if state.Transfers > int64(len(h)) || state.Moved != moved[state.Transfers] {
			return fmt.Errorf("the source, with its %d transfers, never had the state %+v", len(h), state)
		}
	}
	return nil
}

// change is an account with its new balance, or a transfer with its amount.
type change struct {
	op, table  string
	key, value int64
}

func (h history) changes() (changes []change, balances map[int64]int64) {
	balances = map[int64]int64{}
	move := func(account, amount int64) change {
		if _, known := balances[account]; !known {
			balances[account] = openingBalance
		}
		balances[account] += amount
		return change{"u", "accounts", account, balances[account]}
	}
	for _, t := range h {
		changes = append(changes, move(t.payer, -t.amount), change{"c", "ledger", t.id, t.amount}, move(t.payee, t.amount))
	}
	return changes, balances
}

func changeOf(event receiver.Event) change {
	number := func(column string) int64 {
		n, _ := strconv.ParseInt(string(event.After[column]), 10, 64) // 0 fails the comparison
		return n
	}
	if event.Table == "ledger" {
		return change{event.Op, event.Table, number("transfer"), number("amount")}
	}
	return change{event.Op, event.Table, number("id"), number("balance")}
}

func transfersIn(events []receiver.Event) map[int64]bool {
	transfers := map[int64]bool{}
	for _, event := range events {
		if event.Table == "ledger" {
			transfers[changeOf(event).key] = true
		}
	}
	return transfers
}

// checkEvents requires first deliveries to be the source's changes, each once and in order, from
// where their table's stream begins, and the copied rows to supply all that came before.
func (h history) checkEvents(events []receiver.Event) error {
	want, balances := h.changes()
	var streamed []change
	left := map[string]int{}
	received := map[int64]int64{}
	for _, event := range events {
		// It opens a first copy that had to start again. No transfer is ever deleted.
		if event.Op == "t" {
			continue
		}
		c := changeOf(event)
		if c.op != "r" {
			streamed = append(streamed, c)
			left[c.table]++
		}
		_, moved := balances[c.key]
		if moved && c.table == "accounts" {
			received[c.key] = c.value
		}
	}
	// Only the end of the stream is known, so the walk goes backwards.
	for at, got := range slices.Backward(streamed) {
		for len(want) > 0 && left[want[len(want)-1].table] == 0 {
			want = want[:len(want)-1]
		}
		if len(want) == 0 || want[len(want)-1] != got {
			return fmt.Errorf("a gap, a repeat or a reordering at change %d of %d: got %v, want %v",
				at+1, len(streamed), streamed[max(0, at-3):at+1], want[max(0, len(want)-4):])
		}
		want = want[:len(want)-1]
		left[got.table]--
	}
	transfers := transfersIn(events)
	if at := slices.IndexFunc(h, func(t transfer) bool { return !transfers[t.id] }); at >= 0 {
		return fmt.Errorf("transfer %d was neither copied nor streamed", h[at].id)
	}
	if len(transfers) != len(h) || !maps.Equal(received, balances) {
		return fmt.Errorf("got %d transfers and the balances %v, want %d and %v", len(transfers), received, len(h), balances)
	}
	return nil
}

func checkBallast(events []receiver.Event) error {
	copied := map[int64]bool{}
	for _, event := range events {
		if event.Table != "ballast" {
			continue
		}
		if event.Op == "t" {
			clear(copied)
		} else {
			copied[changeOf(event).key] = true
		}
	}
	if len(copied) != ballastRows {
		return fmt.Errorf("got %d rows of ballast, want %d", len(copied), ballastRows)
	}
	return nil
}
