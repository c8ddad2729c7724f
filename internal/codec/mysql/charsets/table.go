package charsets

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// A slot numbers a code: one of one or two bytes by its value, and a longer one from longSlots.
const (
	longSlots = 1 << 16
	noSlot    = -1
	// gb18030 has four-byte codes for the rest of the BMP, and from
	// gb18030Astral on, in order, for all that is beyond it.
	gb18030Astral = longSlots + 189000
)

//go:embed differences.txt
var differencesText string

// tableCoder is made on first use: a set that no column has takes no memory.
type tableCoder struct {
	legacySet
	runes []rune  // by slot
	slots []int32 // by rune of the BMP
}

func newTableCoder(name string, set legacySet) *tableCoder {
	runs, _ := differences() // Named has returned any error
	c := &tableCoder{legacySet: set}
	c.fillRunes()
	correct(c.runes, runs[name+" decode"])
	c.fillSlots()
	correct(c.slots, runs[name+" encode"])
	return c
}

// fillRunes asks the nearest standard encoding about each well-formed code.
func (c *tableCoder) fillRunes() {
	slots := 2 * longSlots
	if c.maxBytes <= 2 {
		slots = 1 << (8 * c.maxBytes)
	}
	c.runes = slices.Repeat([]rune{noRune}, slots)
	decoder := c.nearest.NewDecoder()
	var code, text [8]byte
	for slot := range c.runes {
		code := c.appendCode(code[:0], slot)
		if found, width := c.slot(code); found != slot || width != len(code) {
			continue
		}
		n, _, err := decoder.Transform(text[:], code, true)
		r, width := utf8.DecodeRune(text[:n])
		if err == nil && width == n && r != utf8.RuneError && r <= lastOfBMP {
			c.runes[slot] = r
		}
	}
}

// fillSlots inverts runes. Of two codes for one character it takes the lower.
func (c *tableCoder) fillSlots() {
	c.slots = slices.Repeat([]int32{noSlot}, lastOfBMP+1)
	for slot, r := range slices.Backward(c.runes) {
		if r != noRune {
			c.slots[r] = int32(slot)
		}
	}
}

// run sets count entries of a table, from first on, to numbers that rise from to, or all to -1.
type run struct {
	first, count int
	to           int32
}

// differences has the runs of differences.txt, by a set's name and direction, such as "big5 decode".
var differences = sync.OnceValues(func() (map[string][]run, error) {
	all := map[string][]run{}
	for line := range strings.Lines(differencesText) {
		fields := strings.Fields(line)
		if len(fields) < 2 || fields[0] == "#" {
			continue
		}
		table := fields[0] + " " + fields[1]
		for _, text := range fields[2:] {
			var r run
			if _, err := fmt.Sscanf(text, "%x+%x=%x", &r.first, &r.count, &r.to); err != nil {
				return nil, fmt.Errorf("differences.txt: %q: %w", text, err)
			}
			all[table] = append(all[table], r)
		}
	}
	return all, nil
})

func correct(table []int32, runs []run) {
	for _, r := range runs {
		for i := range r.count {
			table[r.first+i] = r.to
			if r.to >= 0 {
				r.to++
			}
		}
	}
}

func (c *tableCoder) slot(text []byte) (slot, width int) {
	if c.width == nil || len(text) < 2 || text[0] < utf8.RuneSelf {
		return int(text[0]), 1
	}
	switch c.width(text) {
	case 2:
		return int(text[0])<<8 | int(text[1]), 2
	case 3:
		return longSlots + (int(text[1])<<8 | int(text[2])), 3
	case 4:
		return longSlots + ((int(text[0]-0x81)*10+int(text[1]-'0'))*126+int(text[2]-0x81))*10 + int(text[3]-'0'), 4
	}
	return int(text[0]), 1
}

func (c *tableCoder) appendCode(dst []byte, slot int) []byte {
	switch n := slot - longSlots; {
	case slot <= 0xFF:
		return append(dst, byte(slot))
	case n < 0:
		return append(dst, byte(slot>>8), byte(slot))
	case c.maxBytes == 3:
		return append(dst, 0x8F, byte(n>>8), byte(n))
	default:
		return append(dst, 0x81+byte(n/12600), '0'+byte(n/1260%10), 0x81+byte(n/10%126), '0'+byte(n%10))
	}
}

func (c *tableCoder) decode(text []byte) (rune, int) {
	slot, width := c.slot(text)
	if slot < len(c.runes) {
		return c.runes[slot], width
	}
	if r := rune(slot - gb18030Astral + lastOfBMP + 1); r > lastOfBMP && r <= utf8.MaxRune {
		return r, width
	}
	return noRune, width
}

func (c *tableCoder) encode(dst []byte, r rune) ([]byte, bool) {
	switch {
	case r <= lastOfBMP && c.slots[r] != noSlot:
		return c.appendCode(dst, int(c.slots[r])), true
	case r > lastOfBMP && c.maxBytes == 4:
		return c.appendCode(dst, gb18030Astral+int(r)-lastOfBMP-1), true
	}
	return dst, false
}
