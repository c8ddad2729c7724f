package fields

import (
	"errors"
	"math/big"

	"rowrelay/applier/debezium/internal/javajson"
	"rowrelay/internal/value"
)

// noEqual is the error of a [Write] for a value that the format can't hold at all. The value's substitute is written instead.
type noEqual string

func (n noEqual) Error() string { return string(n) }

const sentAsSubstitute = " was sent as null, or as zero in a NOT NULL column"

// UnavailableValue is the reason for a substitute in place of a value that the source didn't send.
const UnavailableValue = "an unchanged value that the source left out" + sentAsSubstitute

// The reasons for a substitute.
const (
	notANumber       noEqual = "NaN or an infinity" + sentAsSubstitute
	unrealDate       noEqual = "a zero or impossible date" + sentAsSubstitute
	partDate         noEqual = "a partly zero or impossible date was sent as null"
	lateTimestamp    noEqual = "a timestamp beyond 64 bits was sent as null"
	hiddenLabel              = "an ENUM's invalid value, or a SET's empty label, was sent as the text of another value"
	outOfRange       noEqual = "a time beyond 64 bits" + sentAsSubstitute
	longTime         noEqual = "a time outside one day" + sentAsSubstitute
	emptyGeometry    noEqual = "a spatial value of no bytes" + sentAsSubstitute
	infiniteDate             = "an infinite date was sent as a day millions of years away"
	averageMonths            = "an interval's months were sent as 30.4375 days each"
	unknownCharacter         = "a character with no equal in Unicode was sent as U+FFFD"
	lostZeros                = "a varbit was sent without its leading zeros"
	wrapped                  = "a BIGINT UNSIGNED of 2^63 or more was sent as a negative number; " +
		"bigint.unsigned.handling.mode=precise avoids that"
	lostBounds = "an array that doesn't start at index 1 was sent without its bounds"
)

// errZeroDate is the error of a [Write] for the all-zero date, which the native format maps to null.
var errZeroDate = errors.New("the zero date")

// Writer writes values by the mappings of its mappers, which share its scratch space. It serves one goroutine.
type Writer struct {
	Modes
	// InCopy says that the row was copied. Some connectors spell some values otherwise then.
	InCopy bool

	// inexact is the reason why the value being written isn't exact, if any.
	inexact string
	// first and second hold the stages of one scalar's conversion.
	first, second         []byte
	number, product, term big.Int
}

// Append writes one value, or the substitute if the format can't hold it. It returns the reason if that wasn't exact.
func (w *Writer) Append(dst []byte, with *Mapping, raw []byte, substitute string) (out []byte, reason string, err error) {
	w.inexact = ""
	out, err = w.writeOr(dst, with.Write, raw, substitute)
	return out, w.inexact, err
}

func (w *Writer) writeOr(dst []byte, write Write, raw []byte, substitute string) ([]byte, error) {
	out, err := write(dst, raw)
	if err == nil {
		return out, nil
	}
	if errors.Is(err, errZeroDate) {
		return append(dst, javajson.Null...), nil
	}
	if reason, ok := errors.AsType[noEqual](err); ok {
		w.inexact = string(reason)
		return append(dst, substitute...), nil
	}
	return dst, err
}

// Decode returns a decoded value, which is valid until the next call. reason is noted, unless it is empty, if the value isn't exact.
func (w *Writer) Decode(decoder value.Decoder, raw []byte, reason string) (decoded []byte, err error) {
	if decoder.Append == nil {
		return raw, nil
	}
	var exact bool
	w.first, exact, err = decoder.Append(w.first[:0], raw)
	if !exact && reason != "" {
		w.inexact = reason
	}
	return w.first, err
}

// AppendText writes a JSON string, and notes a byte that isn't UTF-8.
func (w *Writer) AppendText(dst, text []byte) []byte {
	dst, exact := javajson.AppendString(dst, text)
	if !exact {
		w.inexact = unknownCharacter
	}
	return dst
}

func (w *Writer) writeText(dst, raw []byte) ([]byte, error) { return w.AppendText(dst, raw), nil }
