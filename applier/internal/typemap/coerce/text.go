// Package coerce has the converters that fit a value to a column of the user's, whatever the target.
// They mark as substituted what a server would round, and refuse what it would cut.
// They also refuse what it would refuse, so that `rowrelay check` can tell without a write.
package coerce

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"rowrelay/applier/internal/typemap"
)

// The errors that a target's own converters share with these.
var (
	ErrNoLabel    = errors.New("the value isn't among the column's labels")
	ErrNotNumber  = errors.New("the column holds numbers, and the value isn't one")
	ErrOutOfRange = errors.New("the value is out of the column's range")
	ErrOtherParts = errors.New("the column would drop the value's date, zone or days")
)

// Length refuses a text of more characters than that, since servers cut trailing spaces silently.
// With dropsSpaces the column keeps no spaces at the end of any text.
func Length(length int, dropsSpaces bool) typemap.Converter {
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		if len(raw) > length && utf8.RuneCount(raw) > length {
			return dst, 0, fmt.Errorf("the value is longer than the column's %d characters", length)
		}
		if trimmed := bytes.TrimRight(raw, " "); dropsSpaces && len(trimmed) < len(raw) {
			return append(dst, trimmed...), typemap.Substituted, nil
		}
		return append(dst, raw...), 0, nil
	}
}

// ByteLength refuses what a server would cut silently: the rest of a name, or spaces at the end of a TEXT. It is nil for a limit of 0.
func ByteLength(limit int) typemap.Converter {
	if limit == 0 {
		return nil
	}
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		if len(raw) > limit {
			return dst, 0, fmt.Errorf("the value is longer than the column's %d bytes", limit)
		}
		return append(dst, raw...), 0, nil
	}
}

// UTF8 refuses bytes that aren't text.
func UTF8(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	if !utf8.Valid(raw) {
		return dst, 0, errNotUTF8
	}
	return append(dst, raw...), 0, nil
}

var errNotUTF8 = errors.New("the column holds text, and the value's bytes aren't UTF-8")
