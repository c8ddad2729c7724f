package wal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"rowrelay/testenv/damage"
	"rowrelay/wal/pebbledb"
)

// Some names are prefixes of others, and some end in the highest byte.
var (
	testLogs = []string{"a", "ab", ""}
	testKeys = []string{"", "k", "k/1", "k/2", "k\xff", "k\xff\xff", "l"}
)

// model is the plainest thing that behaves as a Store should.
type model struct {
	epoch uint32
	logs  map[string]modelLog
	keys  map[string][]byte
}

type modelLog struct {
	// entries keeps the trimmed ones too.
	entries            []Entry
	trimmed, committed uint64
}

func (l modelLog) end() uint64 {
	if len(l.entries) == 0 {
		return 0
	}
	return l.entries[len(l.entries)-1].Last
}

func (m model) clone() model { return model{m.epoch, maps.Clone(m.logs), maps.Clone(m.keys)} }

func (m model) dropTail(name string) {
	l := m.logs[name]
	l.entries = slices.DeleteFunc(slices.Clone(l.entries), func(e Entry) bool { return e.Last > l.committed })
	m.logs[name] = l
}

func (m model) after(w Write) (model, error) {
	next := m.clone()
	for _, name := range w.DropTails {
		next.dropTail(name)
	}
	if a := w.Append; a != nil {
		l := next.logs[a.Log]
		if a.After != l.end() {
			return m, ErrConflict
		}
		if a.Count > 0 {
			l.entries = append(slices.Clone(l.entries), Entry{a.After + 1, a.After + uint64(a.Count), m.epoch, a.Data})
		}
		if a.Closed {
			l.committed = l.end()
		}
		next.logs[a.Log] = l
	}
	maps.Copy(next.keys, w.Puts)
	maps.DeleteFunc(next.keys, func(key string, _ []byte) bool {
		isPrefix := func(prefix string) bool { return strings.HasPrefix(key, prefix) }
		return slices.Contains(w.Deletes, key) || slices.ContainsFunc(w.DeletePrefixes, isPrefix)
	})
	for _, trim := range w.Trims {
		l := next.logs[trim.Log]
		for _, e := range l.entries {
			if e.Last <= min(trim.Through, l.committed) {
				l.trimmed = max(l.trimmed, e.Last)
			}
		}
		next.logs[trim.Log] = l
	}
	for _, name := range w.DropLogs {
		delete(next.logs, name)
	}
	return next, nil
}

func (m model) check(t *testing.T, s *Store) {
	t.Helper()
	for _, name := range testLogs {
		l := m.logs[name]
		want := Bounds{Trimmed: l.trimmed, Committed: l.committed, End: l.end()}
		for _, e := range l.entries {
			var wantErr error
			if e.Last <= l.trimmed {
				wantErr = ErrTrimmed
			} else {
				want.Bytes += int64(len(e.Data))
				if e.Last > l.committed {
					wantErr = ErrNoEntry
				}
			}
			for _, seq := range []uint64{e.First, e.Last} {
				got, err := s.Read(name, seq-1)
				if !errors.Is(err, wantErr) || err == nil && !reflect.DeepEqual(got, e) || s.EpochAt(name, seq) != e.Epoch {
					t.Fatalf("record %d of %q: got %d to %d of epoch %d, %v; want %d to %d of epoch %d, %v",
						seq, name, got.First, got.Last, s.EpochAt(name, seq), err, e.First, e.Last, e.Epoch, wantErr)
				}
			}
		}
		if got := s.Bounds(name); got != want || s.EpochAt(name, want.End+1) != m.epoch {
			t.Fatalf("log %q has %+v, want %+v", name, got, want)
		}
	}
	for _, key := range testKeys {
		want := maps.Clone(m.keys)
		maps.DeleteFunc(want, func(k string, _ []byte) bool { return !strings.HasPrefix(k, key) })
		listed, listErr := s.List(key)
		value, err := s.Get(key)
		err = errors.Join(err, listErr)
		if err != nil || !maps.EqualFunc(listed, want, bytes.Equal) || !reflect.DeepEqual(value, m.keys[key]) {
			t.Fatalf("key %q is not as written: %v", key, err)
		}
	}
}

type dice struct {
	*rand.Rand
	noise []byte
}

func (d dice) some(of []string, oneIn int) (some []string) {
	for d.IntN(oneIn) == 0 {
		some = append(some, of[d.IntN(len(of))])
	}
	return some
}

func (d dice) data() []byte {
	size := d.IntN(40)
	if d.IntN(14) == 0 {
		size = []int{planBytes, pieceBytes, 2 * pieceBytes}[d.IntN(3)] + d.IntN(3) - 1
	}
	return d.noise[d.IntN(1000):][:size]
}

func (d dice) write(m model) Write {
	w := Write{
		DropTails: d.some(testLogs, 4), Puts: map[string][]byte{}, Deletes: d.some(testKeys, 4),
		DeletePrefixes: d.some(testKeys, 8), DropLogs: d.some(testLogs, 25),
	}
	if d.IntN(5) > 0 {
		name := testLogs[d.IntN(len(testLogs))]
		l := m.logs[name]
		after := []uint64{l.end(), l.end(), l.committed}[d.IntN(3)]
		w.Append = &Append{Log: name, After: after, Count: d.Uint32N(5), Closed: d.IntN(2) == 0}
		if w.Append.Count > 0 {
			w.Append.Data = d.data()
		}
	}
	for _, key := range d.some(testKeys, 3) {
		w.Puts[key] = d.data()
	}
	for _, name := range d.some(testLogs, 3) {
		w.Trims = append(w.Trims, Trim{name, d.Uint64N(m.logs[name].end() + 5)})
	}
	return w
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, fs vfs.FS) *Store {
	t.Helper()
	s, err := Open(pebbledb.Disk{FS: fs, Logger: slog.Default(), Fatal: damage.Exit}, "/wal")
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// receive streams one Store to another, and checks the size that was promised.
func receive(t *testing.T, from, to *Store) *Import {
	t.Helper()
	export, err := from.Export()
	must(t, err)
	defer export.Close()
	incoming, err := to.Import()
	must(t, err)
	size, err := io.CopyBuffer(incoming, export, make([]byte, 9001))
	if err != nil || size != export.Size || !bytes.Equal(export.Stamp, from.Stamp()) {
		t.Fatalf("copied %d bytes of %d: %v", size, export.Size, err)
	}
	return incoming
}

// history is a Store under test, with every state that it has been in by stamp.
type history struct {
	t      *testing.T
	dice   dice
	fs     *vfs.MemFS
	store  *Store
	states []model
	synced int
}

func (h *history) now() model { return h.states[len(h.states)-1] }

func (h *history) record(m model) []byte {
	h.states = append(h.states, m)
	return fmt.Append(nil, len(h.states)-1)
}

func (h *history) write() {
	before := h.now()
	w := h.dice.write(before)
	after, want := before.after(w)
	steps := slices.Collect(w.Steps(0))
	for _, step := range steps[:len(steps)-1] {
		must(h.t, h.store.Apply(step, h.record(before)))
		before.check(h.t, h.store)
		switch h.dice.IntN(8) {
		case 0:
			return
		case 1:
			h.move()
		}
	}
	changed := h.store.Changed()
	if err := h.store.Apply(steps[len(steps)-1], h.record(after)); !errors.Is(err, want) {
		h.t.Fatalf("got %v, want %v", err, want)
	}
	if signalled := changed != h.store.Changed(); signalled != (want == nil) {
		h.t.Fatalf("signalled: %v, after %v", signalled, want)
	}
}

// move goes on with another Store, which has installed this one's state.
func (h *history) move() {
	h.fs = vfs.NewCrashableMem()
	next := open(h.t, h.fs)
	must(h.t, receive(h.t, h.store, next).Install())
	must(h.t, h.store.Close())
	h.store = next
	h.synced = len(h.states) - 1
}

func (h *history) crash() {
	h.fs = h.fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: h.dice.IntN(2) * 50, RNG: h.dice.Rand})
	must(h.t, h.store.Close())
	h.store = open(h.t, h.fs)
	var kept int
	if stamp := h.store.Stamp(); stamp != nil {
		_, err := fmt.Sscan(string(stamp), &kept)
		must(h.t, err)
	}
	if kept < h.synced {
		h.t.Fatalf("step %d was synced, but only %d is kept", h.synced, kept)
	}
	h.states = h.states[:kept+1]
}

func (h *history) fork() {
	next := h.now().clone()
	next.epoch += 3
	for name := range next.logs {
		next.dropTail(name)
	}
	must(h.t, h.store.Fork(next.epoch, h.record(next)))
}

func TestStoreFollowsTheModelThroughCrashesAndInstalls(t *testing.T) {
	noise := make([]byte, 2*pieceBytes+2000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h := &history{t: t, dice: dice{rand.New(rand.NewPCG(seed, 0)), noise}, fs: vfs.NewCrashableMem()}
			h.store = open(t, h.fs)
			h.states = []model{{logs: map[string]modelLog{}, keys: map[string][]byte{}}}
			for range 200 {
				switch h.dice.IntN(40) {
				case 0:
					h.crash()
				case 1:
					h.move()
				case 2:
					h.fork()
				case 3, 4, 5:
					must(t, h.store.Sync())
					h.synced = len(h.states) - 1
				default:
					h.write()
				}
				h.now().check(t, h.store)
			}
			// Export's size comes from running totals, so any leaked key shows here.
			h.move()
		})
	}
}
