package wal

import "encoding/binary"

func appendNumber(to []byte, n uint64) []byte { return binary.AppendUvarint(to, n) }

func appendText[T string | []byte](to []byte, text T) []byte {
	return append(appendNumber(to, uint64(len(text))), text...)
}

func appendTexts(to []byte, texts []string) []byte {
	to = appendNumber(to, uint64(len(texts)))
	for _, text := range texts {
		to = appendText(to, text)
	}
	return to
}

func appendFlag(to []byte, flag bool) []byte {
	if flag {
		return append(to, 1)
	}
	return append(to, 0)
}

// decoder reads what the append functions wrote. After a fault it yields zeros,
// so that callers check once, at the end.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) fail() { d.rest, d.err = nil, ErrFormat }

func (d *decoder) number() uint64 {
	n, width := binary.Uvarint(d.rest)
	if width <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[width:]
	return n
}

func (d *decoder) number32() uint32 {
	n := d.number()
	if n != uint64(uint32(n)) {
		d.fail()
	}
	return uint32(n)
}

func (d *decoder) flag() bool { return d.number() != 0 }

// count reads the length of something whose items take at least a byte each.
func (d *decoder) count() int {
	n := d.number()
	if n > uint64(len(d.rest)) {
		d.fail()
		return 0
	}
	return int(n)
}

// bytes points into the input.
func (d *decoder) bytes() []byte {
	n := d.count()
	taken := d.rest[:n:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) text() string { return string(d.bytes()) }

func (d *decoder) texts() []string {
	var texts []string
	for n := d.count(); n > 0 && d.err == nil; n-- {
		texts = append(texts, d.text())
	}
	return texts
}

// end returns the first fault, of which input that is left over is one.
func (d *decoder) end() error {
	if len(d.rest) > 0 {
		d.fail()
	}
	return d.err
}
