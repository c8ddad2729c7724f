package wal

import (
	"errors"
	"io"
	"reflect"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func apply(s *Store, w Write) (err error) {
	for step := range w.Steps(0) {
		err = errors.Join(err, s.Apply(step, []byte("stamp")))
	}
	return err
}

func holding(t *testing.T, fs vfs.FS, value string) *Store {
	s := open(t, fs)
	must(t, apply(s, Write{Puts: map[string][]byte{"key": []byte(value)}}))
	must(t, s.Sync())
	return s
}

func wantValue(t *testing.T, s *Store, want string) {
	t.Helper()
	if got, err := s.Get("key"); err != nil || string(got) != want {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func TestInstallIsAtomicAndSparesOpenReaders(t *testing.T) {
	fs := vfs.NewCrashableMem()
	s := holding(t, fs, "old")
	reader, err := s.Export()
	must(t, err)
	defer reader.Close()
	incoming := receive(t, holding(t, vfs.NewMem(), "new"), s)
	wantValue(t, s, "old")
	wantValue(t, open(t, fs.CrashClone(vfs.CrashCloneCfg{})), "old")

	changed := s.Changed()
	must(t, incoming.Install())
	<-changed
	wantValue(t, s, "new")
	crashed := fs.CrashClone(vfs.CrashCloneCfg{})
	wantValue(t, open(t, crashed), "new")
	if size, err := io.Copy(io.Discard, reader); err != nil || size != reader.Size {
		t.Fatalf("the older export gave %d bytes of %d: %v", size, reader.Size, err)
	}
	must(t, errors.Join(reader.Close(), s.Close()))
	for _, fs := range []vfs.FS{fs, crashed} {
		if names, err := fs.List("/wal"); err != nil || !slices.Equal(names, []string{"2"}) {
			t.Errorf("the folder has %q: %v", names, err)
		}
	}
	if _, err := s.Get("key"); !errors.Is(err, ErrClosed) {
		t.Errorf("a closed store gave %v", err)
	}
}

func TestShortImportIsRefused(t *testing.T) {
	export, err := holding(t, vfs.NewMem(), "new").Export()
	must(t, err)
	defer export.Close()
	s := holding(t, vfs.NewMem(), "old")
	incoming, err := s.Import()
	must(t, err)
	_, err = io.CopyN(incoming, export, export.Size-1)
	must(t, err)
	if err := incoming.Install(); !errors.Is(err, ErrFormat) {
		t.Fatalf("got %v", err)
	}
	must(t, incoming.Discard())
	wantValue(t, s, "old")
}

func TestStepsAreBoundedAndNoneMayBeMissing(t *testing.T) {
	s := open(t, vfs.NewMem())
	large := make([]byte, 2<<20)
	steps := slices.Collect(Write{Append: &Append{Count: 1, Closed: true, Data: large}, Puts: map[string][]byte{"key": large}}.Steps(0))
	for _, step := range steps {
		if len(step) >= 1<<20 {
			t.Errorf("a step has %d bytes", len(step))
		}
	}
	must(t, s.Apply(steps[0], nil))
	newer := append([]byte{stepFormat + 1}, steps[1][1:]...)
	for _, step := range [][]byte{steps[2], steps[len(steps)-1], newer} {
		if err := s.Apply(step, nil); !errors.Is(err, ErrFormat) {
			t.Errorf("got %v", err)
		}
	}
	if err := apply(s, Write{Append: &Append{Data: []byte("x")}}); !errors.Is(err, errNoRecords) || s.Bounds("") != (Bounds{}) {
		t.Errorf("data without records gave %v and %+v", err, s.Bounds(""))
	}
}

func FuzzDecodeWrite(f *testing.F) {
	for _, w := range []Write{{}, {
		DropTails: []string{"a"}, Append: &Append{Log: "a", After: 1 << 40, Count: 3, Closed: true, Data: []byte("data")},
		Puts: map[string][]byte{"k": []byte("v"), "": {}}, Deletes: []string{"d"}, DeletePrefixes: []string{"p"},
		Trims: []Trim{{"a", 7}}, DropLogs: []string{"b"},
	}} {
		for step := range w.Steps(0) {
			f.Add(step)
			f.Add(step[:len(step)/2])
		}
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		st, err := decodeStep(encoded)
		var w Write
		if err == nil {
			w, err = decodePlan(st.head)
		}
		if err != nil {
			if !errors.Is(err, ErrFormat) {
				t.Fatal(err)
			}
			return
		}
		if again, err := decodePlan(encodePlan(w)); err != nil || !reflect.DeepEqual(again, w) {
			t.Fatalf("%+v came back as %+v: %v", w, again, err)
		}
	})
}
