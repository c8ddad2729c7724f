package translate

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/coerce"
	"rowrelay/applier/internal/typemap/family"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

var errNotBits = errors.New("the column holds bits, and the value isn't zeros and ones")

// checkBitCount marks a varbit whose length the column doesn't keep. A length of 0 stands for a number, which keeps no leading zero.
func checkBitCount(source *schema.Type, length int) typemap.Converter {
	if source.Base != "varbit" {
		return nil
	}
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		exact := len(raw) == length
		if length == 0 {
			exact = string(raw) == "0" || bytes.HasPrefix(raw, []byte("1"))
		}
		return append(dst, raw...), typemap.SubstitutedUnless(exact), nil
	}
}

// checkWholeBytes marks a varbit that has the same bytes as one with more leading zeros.
func checkWholeBytes(from *family.Type) typemap.Converter {
	if from.Name != "varbit" {
		return nil
	}
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		return append(dst, raw...), typemap.SubstitutedUnless(len(raw)%8 == 0), nil
	}
}

func bitTextAsNumber(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	packed, err := value.AppendPackedBits(nil, raw)
	if err != nil {
		return dst, 0, err
	}
	return new(big.Int).SetBytes(packed).Append(dst, 10), 0, nil
}

func numberAsBitText(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	n, ok := new(big.Int).SetString(string(raw), 10)
	if !ok || n.Sign() < 0 {
		return dst, 0, coerce.ErrOutOfRange
	}
	return n.Append(dst, 2), 0, nil
}

func bytesAsBitText(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	dst, err := value.AppendBitText(dst, raw, 8*len(raw))
	return dst, 0, err
}

// asBits gives as many zeros and ones as the column has. Text is read as the target's own server reads a literal for such a column.
func (r Rules) asBits(from, into *family.Type) typemap.Converter {
	length := into.Length
	varies := into.Name == "bit varying" || into.Length == 0
	// A value whose own length varies has to fill the column, or it would be the same as another.
	fills := false
	var read typemap.Converter
	switch {
	case from.Is(family.BitStrings):
		fills = from.Name == "varbit"
	case from.Is(family.Binaries):
		read = bytesAsBitText
		fills = from.Name != "binary"
	case from.Is(family.Written) && r.ReadsTextAsBits:
		fills = true
	default:
		read = typemap.Chain(coerce.Digits(&from.Type), coerce.Scale(0), numberAsBitText)
	}
	whole := length
	if from.Is(family.Binaries) {
		whole = (length + 7) / 8 * 8
	}
	return typemap.Chain(read, func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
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
		return append(dst, digits...), typemap.SubstitutedUnless(!fills || len(raw) == whole && !varies), nil
	})
}
