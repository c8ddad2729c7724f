package chaos

import (
	"encoding/json"
	"slices"
	"strconv"
	"testing"

	"rowrelay/testenv/bank"
	"rowrelay/testenv/receiver"
)

var threeTransfers = history{{1, 1, 2, 10}, {2, 2, 4, 7}, {4, 1, 4, -3}}

func eventOf(op string, c change) receiver.Event {
	key := "id"
	value := "balance"
	if c.table == "ledger" {
		key = "transfer"
		value = "amount"
	}
	number := func(n int64) json.RawMessage { return strconv.AppendInt(nil, n, 10) }
	return receiver.Event{Op: op, Table: c.table, After: map[string]json.RawMessage{key: number(c.key), value: number(c.value)}}
}

func TestCheckerRefusesWrongEvents(t *testing.T) {
	changes, _ := threeTransfers.changes()
	var right []receiver.Event
	for i, c := range changes {
		if i < 3 { // the first transfer is in the copy
			c.op = "r"
		}
		right = append(right, eventOf(c.op, c))
	}
	must(t, threeTransfers.checkEvents(right))
	for name, wrong := range map[string][]receiver.Event{
		"a gap":                    slices.Concat(right[:6], right[7:]),
		"a gap after the copy":     slices.Concat(right[:3], right[6:]),
		"a missing end":            right[:6],
		"a repeat with a new id":   slices.Concat(right[:6], right[3:]),
		"transactions out of turn": slices.Concat(right[:3], right[6:], right[3:6]),
		"changes out of turn":      slices.Concat(right[:6], right[7:8], right[6:7], right[8:]),
		"nothing":                  nil,
	} {
		if threeTransfers.checkEvents(wrong) == nil {
			t.Errorf("%s passed", name)
		}
	}
}

func TestCheckerRefusesWrongStates(t *testing.T) {
	must(t, threeTransfers.checkStates([]bank.State{{Transfers: 1, Moved: 10}, {Transfers: 3, Moved: 15}}))
	for name, wrong := range map[string][]bank.State{
		"the third transfer before the second": {{Transfers: 2, Moved: 1}},
		"a transfer too many":                  {{Transfers: 4, Moved: 15}},
		"nothing":                              nil,
	} {
		if threeTransfers.checkStates(wrong) == nil {
			t.Errorf("%s passed", name)
		}
	}
}
