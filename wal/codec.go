package wal

import (
	"encoding/binary"
	"math"

	"rowrelay/schema/binread"
)

// Numbers are varints, and texts and lists start with their length.

func appendNumber(to []byte, n uint64) []byte { return binary.AppendUvarint(to, n) }

func appendText[T string | []byte](to []byte, text T) []byte {
	to = appendNumber(to, uint64(len(text)))
	return append(to, text...)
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

func readNumber32(r *binread.Reader) uint32 {
	n := r.Uvarint()
	if n > math.MaxUint32 {
		r.Fail()
	}
	return uint32(n)
}

func readText(r *binread.Reader) string { return string(r.Counted()) }

func readTexts(r *binread.Reader) (texts []string) {
	for n := r.Count(); n > 0 && !r.Failed(); n-- {
		texts = append(texts, readText(r))
	}
	return texts
}

func readFlag(r *binread.Reader) bool { return r.Uvarint() != 0 }
