package binread_test

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"rowrelay/schema/binread"
)

type reader = binread.Reader

// fields has an input for each kind of read, which takes all of it. Text is compared as a big-endian number.
var fields = []struct {
	name  string
	input string
	read  func(*reader) uint64
	want  uint64
}{
	{"Byte", "\xfe", func(r *reader) uint64 { return uint64(r.Byte()) }, 0xfe},
	{"Uint16BE", "\x01\x02", func(r *reader) uint64 { return uint64(r.Uint16BE()) }, 0x0102},
	{"Uint16LE", "\x01\x02", func(r *reader) uint64 { return uint64(r.Uint16LE()) }, 0x0201},
	{"Uint32BE", "\x01\x02\x03\x04", func(r *reader) uint64 { return uint64(r.Uint32BE()) }, 0x01020304},
	{"Uint32LE", "\x01\x02\x03\x04", func(r *reader) uint64 { return uint64(r.Uint32LE()) }, 0x04030201},
	{"Uint64BE", "\x01\x02\x03\x04\x05\x06\x07\xff", (*reader).Uint64BE, 0x01020304050607ff},
	{"Uint64LE", "\x01\x02\x03\x04\x05\x06\x07\xff", (*reader).Uint64LE, 0xff07060504030201},
	{"UintBE", "\x01\x02\x03", func(r *reader) uint64 { return r.UintBE(3) }, 0x010203},
	{"UintLE", "\x01\x02\x03", func(r *reader) uint64 { return r.UintLE(3) }, 0x030201},
	{"Uvarint", "\xac\x02", (*reader).Uvarint, 300},
	{"Bytes", "\x01\x02", func(r *reader) uint64 { return binread.BigEndian(r.Bytes(2)) }, 0x0102},
	{"Counted", "\x02\x01\x02", func(r *reader) uint64 { return binread.BigEndian(r.Counted()) }, 0x0102},
	{"CString", "\x01\x02\x00", func(r *reader) uint64 { return binread.BigEndian(r.CString()) }, 0x0102},
}

func TestEachReadTakesItsFieldAndNoMore(t *testing.T) {
	for _, f := range fields {
		r := binread.New([]byte(f.input + "next"))
		got := f.read(&r)
		if got != f.want || r.Failed() || string(r.Rest()) != "next" {
			t.Errorf("%s gave %#x, left %q and failed: %t", f.name, got, r.Rest(), r.Failed())
		}
	}
}

func TestAFieldThatIsCutShortFailsAllLaterReads(t *testing.T) {
	for _, f := range fields {
		for size := range len(f.input) {
			r := binread.New([]byte(f.input[:size]))
			got := f.read(&r)
			if got != 0 || !r.Failed() || r.Len() != 0 {
				t.Errorf("%s of %d bytes gave %#x, left %d and failed: %t", f.name, size, got, r.Len(), r.Failed())
			}
			for _, later := range fields {
				if later.read(&r) != 0 || !errors.Is(r.Err(io.ErrUnexpectedEOF), io.ErrUnexpectedEOF) {
					t.Errorf("%s succeeded after %s had failed", later.name, f.name)
				}
			}
		}
	}
}

func TestImpossibleSizesFail(t *testing.T) {
	huge := append(bytes.Repeat([]byte{0xff}, 9), 1)
	for name, read := range map[string]func(*reader){
		"a negative length":        func(r *reader) { r.Skip(-1) },
		"a length of 64 bits":      func(r *reader) { r.Counted() },
		"a count beyond the input": func(r *reader) { r.Count() },
		"input that is left over":  (*reader).ExpectEnd,
	} {
		r := binread.New(huge)
		read(&r)
		if !r.Failed() {
			t.Errorf("%s was accepted", name)
		}
	}
	r := binread.New(append([]byte{0xff}, huge...))
	if r.Uvarint() != 0 || !r.Failed() {
		t.Error("a varint of more than 64 bits was accepted")
	}
}

func TestEmptyFieldsAreNoFailure(t *testing.T) {
	r := binread.New([]byte{0, 0})
	size := len(r.CString()) + len(r.Counted()) + len(r.Bytes(0))
	r.ExpectEnd()
	if size != 0 || r.Err(io.ErrUnexpectedEOF) != nil {
		t.Errorf("read %d bytes and failed: %t", size, r.Failed())
	}
}

func TestAppendingToAFieldSparesTheInput(t *testing.T) {
	r := binread.New([]byte("abcd"))
	longer := append(r.Bytes(2), 'x')
	if string(longer) != "abx" || string(r.Rest()) != "cd" {
		t.Errorf("the field is %q and the rest %q", longer, r.Rest())
	}
}

func TestReadsDoNotAllocate(t *testing.T) {
	input := []byte("\x00\x01text\x00\x02ab")
	allocations := testing.AllocsPerRun(10, func() {
		r := binread.New(input)
		r.Uint16BE()
		r.CString()
		r.Counted()
		r.Uint64LE()
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
