package litetypes

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/coerce"
	"rowrelay/schema"
)

// affinity is what SQLite does to a value that it stores in a column.
type affinity uint8

const (
	noAffinity affinity = iota
	textAffinity
	realAffinity
	numericAffinity // INTEGER's stores alike
)

// affinityOf follows SQLite's rules for a declared type, in their order.
func affinityOf(declared string) affinity {
	declared = strings.ToUpper(declared)
	has := func(word string) bool { return strings.Contains(declared, word) }
	switch {
	case has("INT"):
		return numericAffinity
	case has("CHAR") || has("CLOB") || has("TEXT"):
		return textAffinity
	case has("BLOB") || declared == "":
		return noAffinity
	case has("REAL") || has("FLOA") || has("DOUB"): //nolint:misspell // SQLite's own rule
		return realAffinity
	}
	return numericAffinity
}

// fitAffinity marks what SQLite alters when it turns a value into an INTEGER or a REAL.
func fitAffinity(into affinity, source schema.Kind) typemap.Converter {
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		if typemap.IsNumber(source) && string(raw) == "-0" {
			return append(dst, '0'), typemap.Substituted, nil
		}
		dst = append(dst, raw...)
		text := bytes.TrimSpace(raw)
		f, err := strconv.ParseFloat(string(text), 64)
		if err != nil && !errors.Is(err, strconv.ErrRange) || bytes.ContainsAny(text, "xXnN_") {
			return dst, 0, nil // it stays text, or is an infinity already
		}
		var buffer [32]byte
		stored := strconv.AppendFloat(buffer[:0], f, 'g', -1, 64)
		n, err := strconv.ParseInt(string(text), 10, 64)
		fitsReal := -1<<53 < n && n < 1<<53
		if err == nil && (into == numericAffinity || fitsReal) {
			stored = strconv.AppendInt(buffer[:0], n, 10)
		}
		isWhole := f == math.Trunc(f) && math.Abs(f) < 1<<63
		if source == schema.Decimal && into == numericAffinity && bytes.IndexByte(text, '.') >= 0 && isWhole {
			stored = strconv.AppendInt(buffer[:0], int64(f), 10) // it goes by way of a REAL
		}
		if typemap.IsNumber(source) || source == schema.Bool {
			return dst, typemap.SubstitutedUnless(coerce.SameNumber(raw, stored)), nil
		}
		return dst, typemap.SubstitutedUnless(into == numericAffinity && bytes.Equal(raw, stored)), nil
	}
}

// canonicalNumeric follows SQLite's NUMERIC affinity.
func canonicalNumeric(dst, data []byte) []byte {
	text := string(bytes.TrimSpace(data))
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return strconv.AppendInt(dst, n, 10)
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && f == math.Trunc(f) && math.Abs(f) < 1<<63 {
		return strconv.AppendInt(dst, int64(f), 10)
	}
	return typemap.CanonicalFloat(64, false)(dst, data)
}
