package fields

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

// parseTimestamp returns a real day or an infinity.
func (m *Mapper) parseTimestamp(raw []byte) (value.Timestamp, error) {
	t, err := value.ParseTimestamp(raw)
	if err != nil || t.Infinity != 0 {
		return t, err
	}
	if !t.Real() {
		return t, m.unrealDateError(t)
	}
	if t.Year < 100 && m.Faithful && m.adjustYears && m.dialect.AdjustsYears {
		t.Year += 1900
		if t.Year < 1970 {
			t.Year += 100
		}
	}
	return t, nil
}

func (m *Mapper) unrealDateError(t value.Timestamp) error {
	switch {
	case m.Faithful:
		return unrealDate
	case t == value.Timestamp{}:
		return errZeroDate
	}
	return partDate
}

// Debezium's stand-ins for the infinities, which come from the JDBC driver's.
var (
	lastDay     = value.Timestamp{Year: 5877611, Month: 6, Day: 21}
	firstDay    = value.Timestamp{Year: -5877611, Month: 6, Day: 22}
	lastMoment  = infinity{"9223372036825200000", `"+292278994-08-16T23:00:00Z"`}
	firstMoment = infinity{"-9223372036832400000", `"-292275055-05-16T23:00:00Z"`}
)

type infinity struct{ millis, text string }

func isoString(name, zeroText string, write Write) Mapping {
	return Mapping{Schema: connect.Logical("string", timeTypes+name), Zero: zeroText, Write: write}
}

func (m *Mapper) date() Mapping {
	write := func(dst, raw []byte) ([]byte, error) {
		t, err := m.parseTimestamp(raw)
		switch {
		case err != nil:
			return dst, err
		// Both lie beyond the source's calendar, so neither can be taken for a date.
		case t.Infinity < 0 && !m.Faithful:
			return strconv.AppendInt(dst, math.MinInt32, 10), nil
		case t.Infinity > 0 && !m.Faithful:
			t = lastDay
		case t.Infinity < 0:
			t = firstDay
			m.inexact = infiniteDate
		case t.Infinity > 0:
			t = lastDay
			m.inexact = infiniteDate
		}
		if m.temporal == "isostring" {
			return append(appendISODate(dst, t), `Z"`...), nil
		}
		return strconv.AppendInt(dst, t.UnixDays(), 10), nil
	}
	switch m.temporal {
	case "isostring":
		return isoString("IsoDate", `"1970-01-01Z"`, write)
	case "connect":
		return Mapping{Schema: connect.Logical("int32", connectTypes+"Date"), Zero: "0", Write: write}
	}
	return Mapping{Schema: connect.Logical("int32", timeTypes+"Date"), Zero: "0", Write: write}
}

// appendISODate opens a string. ISO 8601 gives a sign to the years outside 0000 to 9999.
func appendISODate(dst []byte, t value.Timestamp) []byte {
	dst = append(dst, '"')
	if t.Year < 0 {
		dst = append(dst, '-')
		t.Year = -t.Year
	} else if t.Year > 9999 {
		dst = append(dst, '+')
	}
	return t.AppendDate(dst)
}

// appendShortTime ends a string with a time in UTC, whose fraction has no zero at its end.
func appendShortTime(dst []byte, micros int64) []byte {
	dst = bytes.TrimRight(value.AppendTime(dst, micros, 6), "0")
	return append(bytes.TrimSuffix(dst, []byte(".")), `Z"`...)
}

// timeUnit is what a field counts time in, as a ratio to microseconds.
type timeUnit struct{ multiplier, divisor int64 }

var (
	milliseconds = timeUnit{1, 1000}
	microseconds = timeUnit{1, 1}
	nanoseconds  = timeUnit{1000, 1}
)

func (u timeUnit) of(micros int64) int64 { return micros * u.multiplier / u.divisor }

func (m *Mapper) timeOfDay(t schema.Type) Mapping {
	clock := connect.Logical("int64", timeTypes+"MicroTime")
	unit := microseconds
	switch {
	case m.temporal == "isostring":
		clock = connect.Logical("string", timeTypes+"IsoTime")
	case m.temporal == "nanoseconds":
		clock = connect.Logical("int64", timeTypes+"NanoTime")
		unit = nanoseconds
	case m.temporal == "connect":
		clock = connect.Logical("int32", connectTypes+"Time")
		unit = milliseconds
	case m.temporal == "adaptive" && m.dialect.MillisecondTimes && t.Scale <= 3:
		clock = connect.Logical("int32", timeTypes+"Time")
		unit = milliseconds
	}
	written := Mapping{Schema: clock, Zero: "0", Write: func(dst, raw []byte) ([]byte, error) {
		micros, err := value.ParseTime(raw)
		switch {
		case (micros < 0 || micros > value.Day) && clock.Type != "int64":
			return dst, longTime
		case clock.Type == "string":
			return appendShortTime(append(dst, '"'), micros%value.Day), err
		}
		return strconv.AppendInt(dst, unit.of(micros), 10), err
	}}
	if clock.Type == "string" {
		written.Zero = `"00:00:00Z"`
	}
	return written
}

func (m *Mapper) zonedTime() Mapping {
	zoned := m.asString(connect.Logical("string", timeTypes+"ZonedTime"), func(dst, raw []byte) ([]byte, error) {
		micros, offset, err := value.ParseTimeTZ(raw)
		inUTC := (micros - int64(offset)*value.Second + value.Day) % value.Day
		return appendShortTime(append(dst, '"'), inUTC), err
	})
	zoned.Zero = `"00:00:00Z"`
	return zoned
}

const epochText = `"1970-01-01T00:00:00Z"`

func (m *Mapper) timestamp(column schema.Type) Mapping {
	name := timeTypes + "MicroTimestamp"
	unit := microseconds
	last, first := strconv.Itoa(math.MaxInt64), strconv.Itoa(math.MinInt64)
	switch {
	case m.temporal == "isostring":
		last, first = lastMoment.text, firstMoment.text
	case m.temporal == "nanoseconds":
		name = timeTypes + "NanoTimestamp"
		unit = nanoseconds
	case m.temporal == "connect":
		name = connectTypes + "Timestamp"
		unit = milliseconds
		last = lastMoment.millis
		first = firstMoment.millis
	case m.temporal != "microseconds" && column.Scale <= 3:
		name = timeTypes + "Timestamp"
		unit = milliseconds
		last = lastMoment.millis
		first = firstMoment.millis
	}
	write := func(dst, raw []byte) ([]byte, error) {
		t, err := m.parseTimestamp(raw)
		switch {
		case err != nil:
			return dst, err
		case t.Infinity > 0:
			return append(dst, last...), nil
		case t.Infinity < 0:
			return append(dst, first...), nil
		case m.temporal == "isostring":
			dst = appendISODate(dst, t)
			dst = append(dst, 'T')
			return appendShortTime(dst, t.Micros), nil
		}
		out, err := appendSum(dst, t.UnixDays(), unit.of(value.Day), unit.of(t.Micros))
		if !m.Faithful && (err != nil || string(out[len(dst):]) == last) { // which stands for infinity
			return dst, lateTimestamp
		}
		return out, err
	}
	if m.temporal == "isostring" {
		return isoString("IsoTimestamp", epochText, write)
	}
	return Mapping{Schema: connect.Logical("int64", name), Zero: "0", Write: write}
}

// appendSum writes count*unit + rest, if that fits an int64.
func appendSum(dst []byte, count, unit, rest int64) ([]byte, error) {
	product := count * unit
	sum := product + rest
	if product/unit != count || (sum > product) != (rest > 0) {
		return dst, outOfRange
	}
	return strconv.AppendInt(dst, sum, 10), nil
}

func (m *Mapper) zonedTimestamp(column schema.Type) Mapping {
	zoned := m.asString(connect.Logical("string", timeTypes+"ZonedTimestamp"), func(dst, raw []byte) ([]byte, error) {
		t, err := m.parseTimestamp(raw)
		switch {
		case err != nil:
			return dst, err
		case t.Infinity > 0:
			return append(dst, `"infinity"`...), nil
		case t.Infinity < 0:
			return append(dst, `"-infinity"`...), nil
		}
		dst = append(appendISODate(dst, t), 'T')
		if m.Faithful && m.InCopy && m.dialect.TrimsCopiedInstants {
			return appendShortTime(dst, t.Micros), nil
		}
		return append(value.AppendTime(dst, t.Micros, column.Scale), `Z"`...), nil
	})
	zoned.Zero = epochText
	return zoned
}

func (m *Mapper) interval() Mapping {
	const (
		secondsInDay   = value.Day / value.Second
		secondsInMonth = 365.25 * secondsInDay / 12
	)
	write := func(dst, raw []byte) ([]byte, error) {
		interval, err := value.ParseInterval(raw)
		switch {
		case err != nil:
			return dst, err
		case interval.Infinity != 0:
			return dst, notANumber
		case m.textIntervals:
			seconds := strconv.FormatFloat(float64(interval.Micros%value.Minute)/value.Second, 'f', -1, 64)
			return fmt.Appendf(dst, `"P%dY%dM%dDT%dH%dM%sS"`, interval.Months/12, interval.Months%12, interval.Days,
				interval.Micros/value.Hour, interval.Micros/value.Minute%60, seconds), nil
		case interval.Months != 0:
			m.inexact = averageMonths
		}
		return appendSum(dst, interval.Months*secondsInMonth+interval.Days*secondsInDay, value.Second, interval.Micros)
	}
	if m.textIntervals {
		return isoString("Interval", `"P0Y0M0DT0H0M0S"`, write)
	}
	return Mapping{Schema: connect.Logical("int64", timeTypes+"MicroDuration"), Zero: "0", Write: write}
}
