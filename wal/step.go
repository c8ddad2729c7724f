package wal

import (
	"iter"
	"maps"
	"slices"
)

// A step is a format byte, a kind, its number within its Write, a head and a
// body:
//
//	stepData  head: the log's name             body: a piece of Append.Data
//	stepPlan  head: empty                      body: a piece of the plan
//	stepLast  head: the plan's last piece      body: the last piece of Append.Data
//
// The plan is the encoded Write without its Data. Most Writes are one stepLast.
const (
	stepFormat = 1

	stepData = 1
	stepPlan = 2
	stepLast = 3

	// pieceBytes bounds a step's body, and planBytes the plan in a stepLast.
	pieceBytes = 640 << 10
	planBytes  = 128 << 10
)

type step struct {
	kind, number uint64
	head, body   []byte
}

// Steps cuts the Write into steps of under 1 MiB for Store.Apply. Each is a
// new slice that starts with headroom bytes for the caller's use, which are no
// part of the step.
func (w Write) Steps(headroom int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var number uint64
		emit := func(kind uint64, head, body []byte) bool {
			encoded := step{kind, number, head, body}.encode(headroom)
			number++
			return yield(encoded)
		}
		var data []byte
		if w.Append != nil {
			data = w.Append.Data
		}
		for ; len(data) > pieceBytes; data = data[pieceBytes:] {
			if !emit(stepData, []byte(w.Append.Log), data[:pieceBytes]) {
				return
			}
		}
		plan := encodePlan(w)
		for len(plan) > planBytes {
			size := min(len(plan), pieceBytes)
			if !emit(stepPlan, nil, plan[:size]) {
				return
			}
			plan = plan[size:]
		}
		emit(stepLast, plan, data)
	}
}

func (s step) encode(headroom int) []byte {
	to := make([]byte, headroom, headroom+len(s.head)+len(s.body)+24)
	to = appendNumber(append(to, stepFormat, byte(s.kind)), s.number)
	return append(appendText(to, s.head), s.body...)
}

func decodeStep(encoded []byte) (step, error) {
	d := decoder{rest: encoded}
	format := d.number()
	s := step{kind: d.number(), number: d.number(), head: d.bytes()}
	s.body = d.rest
	if format != stepFormat || s.kind < stepData || s.kind > stepLast {
		return step{}, ErrFormat
	}
	return s, d.err
}

func encodePlan(w Write) []byte {
	to := appendTexts(make([]byte, 0, 256), w.DropTails)
	to = appendFlag(to, w.Append != nil)
	if a := w.Append; a != nil {
		to = appendNumber(appendText(to, a.Log), a.After)
		to = appendFlag(appendNumber(to, uint64(a.Count)), a.Closed)
	}
	to = appendNumber(to, uint64(len(w.Puts)))
	for _, key := range slices.Sorted(maps.Keys(w.Puts)) {
		to = appendText(appendText(to, key), w.Puts[key])
	}
	to = appendTexts(appendTexts(to, w.Deletes), w.DeletePrefixes)
	to = appendNumber(to, uint64(len(w.Trims)))
	for _, trim := range w.Trims {
		to = appendNumber(appendText(to, trim.Log), trim.Through)
	}
	return appendTexts(to, w.DropLogs)
}

func decodePlan(plan []byte) (Write, error) {
	d := decoder{rest: plan}
	w := Write{DropTails: d.texts()}
	if d.flag() {
		w.Append = &Append{Log: d.text(), After: d.number(), Count: d.number32(), Closed: d.flag()}
	}
	for n := d.count(); n > 0 && d.err == nil; n-- {
		if w.Puts == nil {
			w.Puts = map[string][]byte{}
		}
		key := d.text()
		w.Puts[key] = d.bytes()
	}
	w.Deletes, w.DeletePrefixes = d.texts(), d.texts()
	for n := d.count(); n > 0 && d.err == nil; n-- {
		w.Trims = append(w.Trims, Trim{Log: d.text(), Through: d.number()})
	}
	w.DropLogs = d.texts()
	return w, d.end()
}
