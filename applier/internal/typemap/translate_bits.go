package typemap

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

var errNotBits = errors.New("the column holds bits, and the value isn't zeros and ones")

// checkBitCount marks a varbit whose length the column doesn't keep. A length of 0 stands for a number, which keeps no leading zero.
func checkBitCount(source *schema.Type, length int) Converter {
	if source.Base != "varbit" {
		return nil
	}
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		exact := len(raw) == length
		if length == 0 {
			exact = string(raw) == "0" || bytes.HasPrefix(raw, []byte("1"))
		}
		return append(dst, raw...), substitutedUnless(exact), nil
	}
}

// checkWholeBytes marks a varbit that has the same bytes as one with more leading zeros.
func checkWholeBytes(from *side) Converter {
	if from.name != "varbit" {
		return nil
	}
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		return append(dst, raw...), substitutedUnless(len(raw)%8 == 0), nil
	}
}

func bitTextAsNumber(dst, raw []byte) ([]byte, Outcome, error) {
	packed, err := value.AppendPackedBits(nil, raw)
	if err != nil {
		return dst, 0, err
	}
	return new(big.Int).SetBytes(packed).Append(dst, 10), 0, nil
}

func numberAsBitText(dst, raw []byte) ([]byte, Outcome, error) {
	n, ok := new(big.Int).SetString(string(raw), 10)
	if !ok || n.Sign() < 0 {
		return dst, 0, errOutOfRange
	}
	return n.Append(dst, 2), 0, nil
}

func bytesAsBitText(dst, raw []byte) ([]byte, Outcome, error) {
	dst, err := value.AppendBitText(dst, raw, 8*len(raw))
	return dst, 0, err
}

// asBits gives as many zeros and ones as the column has. Text is read as the target's own server reads a
// literal for such a column: as zeros and ones by PostgreSQL, and as a number by MySQL.
func (t Target) asBits(from, into *side) Converter {
	length, varies := into.Length, into.name == "bit varying" || into.Length == 0
	// A value whose own length varies has to fill the column, or it would be the same as another.
	fills := false
	var read Converter
	switch {
	case from.is(bitStrings):
		fills = from.name == "varbit"
	case from.is(binaries):
		read, fills = bytesAsBitText, from.name != "binary"
	case from.is(written) && t.Engine == Postgres:
		fills = true
	default:
		read = chain(checkDigits(&from.Type), chain(fitScale(0), numberAsBitText))
	}
	whole := length
	if from.is(binaries) {
		whole = (length + 7) / 8 * 8
	}
	return chain(read, func(dst, raw []byte) ([]byte, Outcome, error) {
		if len(bytes.Trim(raw, "01")) > 0 {
			return dst, 0, errNotBits
		}
		if varies && (length == 0 || len(raw) <= length) {
			return append(dst, raw...), 0, nil
		}
		digits := bytes.TrimLeft(raw, "0")
		if len(digits) > length {
			return dst, 0, fmt.Errorf("the value is longer than the column's %d bits", length)
		}
		dst = append(dst, bytes.Repeat([]byte("0"), length-len(digits))...)
		return append(dst, digits...), substitutedUnless(!fills || len(raw) == whole && !varies), nil
	})
}
