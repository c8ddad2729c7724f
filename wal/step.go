package wal

import (
	"iter"
	"maps"
	"slices"

	"rowrelay/schema/binread"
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
			encoded := step{kind: kind, number: number, head: head, body: body}.encode(headroom)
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
	to = append(to, stepFormat, byte(s.kind))
	to = appendNumber(to, s.number)
	to = appendText(to, s.head)
	return append(to, s.body...)
}

func decodeStep(encoded []byte) (step, error) {
	r := binread.New(encoded)
	format := r.Uvarint()
	s := step{kind: r.Uvarint(), number: r.Uvarint(), head: r.Counted()}
	s.body = r.Rest()
	if format != stepFormat || s.kind < stepData || s.kind > stepLast {
		return step{}, ErrFormat
	}
	return s, r.Err(ErrFormat)
}

func encodePlan(w Write) []byte {
	to := appendTexts(make([]byte, 0, 256), w.DropTails)
	to = appendFlag(to, w.Append != nil)
	if a := w.Append; a != nil {
		to = appendText(to, a.Log)
		to = appendNumber(to, a.After)
		to = appendNumber(to, uint64(a.Count))
		to = appendFlag(to, a.Closed)
	}
	to = appendNumber(to, uint64(len(w.Puts)))
	for _, key := range slices.Sorted(maps.Keys(w.Puts)) {
		to = appendText(to, key)
		to = appendText(to, w.Puts[key])
	}
	to = appendTexts(to, w.Deletes)
	to = appendTexts(to, w.DeletePrefixes)
	to = appendNumber(to, uint64(len(w.Trims)))
	for _, trim := range w.Trims {
		to = appendText(to, trim.Log)
		to = appendNumber(to, trim.Through)
	}
	return appendTexts(to, w.DropLogs)
}

func decodePlan(plan []byte) (Write, error) {
	r := binread.New(plan)
	w := Write{DropTails: readTexts(&r)}
	if readFlag(&r) {
		w.Append = &Append{Log: readText(&r), After: r.Uvarint(), Count: readNumber32(&r), Closed: readFlag(&r)}
	}
	for n := r.Count(); n > 0 && !r.Failed(); n-- {
		if w.Puts == nil {
			w.Puts = map[string][]byte{}
		}
		key := readText(&r)
		w.Puts[key] = r.Counted()
	}
	w.Deletes = readTexts(&r)
	w.DeletePrefixes = readTexts(&r)
	for n := r.Count(); n > 0 && !r.Failed(); n-- {
		w.Trims = append(w.Trims, Trim{Log: readText(&r), Through: r.Uvarint()})
	}
	w.DropLogs = readTexts(&r)
	r.ExpectEnd()
	return w, r.Err(ErrFormat)
}
