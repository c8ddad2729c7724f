package debezium

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

const connectTypes = "org.apache.kafka.connect.data."

// parseTimestamp returns a real day or an infinity.
func (c *converter) parseTimestamp(engine schema.Engine, raw []byte) (value.Timestamp, error) {
	t, err := value.ParseTimestamp(raw)
	switch {
	case err != nil || t.Infinity != 0 || t.Real():
	case c.faithful:
		err = unrealDate
	case t == value.Timestamp{}:
		err = errZeroDate
	default:
		err = partDate
	}
	if c.adjustYears && engine == schema.MySQL && t.Year < 100 {
		if t.Year += 1900; t.Year < 1970 {
			t.Year += 100
		}
	}
	return t, err
}

// Debezium's stand-ins for PostgreSQL's infinities, which come from its driver's.
var (
	lastDay, firstDay       = value.Timestamp{Year: 5877611, Month: 6, Day: 21}, value.Timestamp{Year: -5877611, Month: 6, Day: 22}
	lastMoment, firstMoment = infinity{"9223372036825200000", `"+292278994-08-16T23:00:00Z"`}, infinity{"-9223372036832400000", `"-292275055-05-16T23:00:00Z"`}
)

type infinity struct{ millis, text string }

func isoCodec(name, zero string, write writer) mapping {
	return mapping{schema: logical("string", timeTypes+name), zero: zero, write: write}
}

func (c *converter) dateCodec(engine schema.Engine) mapping {
	write := func(dst, raw []byte) ([]byte, error) {
		t, err := c.parseTimestamp(engine, raw)
		switch {
		case err != nil:
			return dst, err
		// Both lie beyond PostgreSQL's calendar, so neither can be taken for a date.
		case t.Infinity < 0 && !c.faithful:
			return strconv.AppendInt(dst, math.MinInt32, 10), nil
		case t.Infinity > 0 && !c.faithful:
			t = lastDay
		case t.Infinity < 0:
			t, c.inexact = firstDay, infiniteDate
		case t.Infinity > 0:
			t, c.inexact = lastDay, infiniteDate
		}
		if c.temporal == "isostring" {
			return append(appendISODate(dst, t), `Z"`...), nil
		}
		return strconv.AppendInt(dst, t.UnixDays(), 10), nil
	}
	switch c.temporal {
	case "isostring":
		return isoCodec("IsoDate", `"1970-01-01Z"`, write)
	case "connect":
		return mapping{schema: logical("int32", connectTypes+"Date"), zero: "0", write: write}
	}
	return mapping{schema: logical("int32", timeTypes+"Date"), zero: "0", write: write}
}

// appendISODate opens a string. ISO 8601 gives a sign to the years outside 0000 to 9999.
func appendISODate(dst []byte, t value.Timestamp) []byte {
	if dst = append(dst, '"'); t.Year < 0 {
		dst, t.Year = append(dst, '-'), -t.Year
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

func (c *converter) timeCodec(engine schema.Engine, t schema.Type) mapping {
	clock, times, per := logical("int64", timeTypes+"MicroTime"), int64(1), int64(1)
	switch {
	case c.temporal == "isostring":
		clock = logical("string", timeTypes+"IsoTime")
	case c.temporal == "nanoseconds":
		clock, times = logical("int64", timeTypes+"NanoTime"), 1000
	case c.temporal == "connect":
		clock, per = logical("int32", connectTypes+"Time"), 1000
	case c.temporal == "adaptive" && engine == schema.Postgres && t.Scale <= 3:
		clock, per = logical("int32", timeTypes+"Time"), 1000
	}
	written := mapping{schema: clock, zero: "0", write: func(dst, raw []byte) ([]byte, error) {
		micros, err := value.ParseTime(raw)
		switch {
		case (micros < 0 || micros > value.Day) && clock.Type != "int64":
			return dst, longTime
		case clock.Type == "string":
			return appendShortTime(append(dst, '"'), micros%value.Day), err
		}
		return strconv.AppendInt(dst, micros*times/per, 10), err
	}}
	if clock.Type == "string" {
		written.zero = `"00:00:00Z"`
	}
	return written
}

func (c *converter) zonedTimeCodec() mapping {
	zoned := c.stringCodec(logical("string", timeTypes+"ZonedTime"), func(dst, raw []byte) ([]byte, error) {
		micros, offset, err := value.ParseTimeTZ(raw)
		return appendShortTime(append(dst, '"'), (micros-int64(offset)*value.Second+value.Day)%value.Day), err
	})
	zoned.zero = `"00:00:00Z"`
	return zoned
}

const epochText = `"1970-01-01T00:00:00Z"`

func (c *converter) timestampCodec(engine schema.Engine, column schema.Type) mapping {
	name, times, per := timeTypes+"MicroTimestamp", int64(1), int64(1)
	last, first := strconv.Itoa(math.MaxInt64), strconv.Itoa(math.MinInt64)
	switch {
	case c.temporal == "isostring":
		last, first = lastMoment.text, firstMoment.text
	case c.temporal == "nanoseconds":
		name, times = timeTypes+"NanoTimestamp", 1000
	case c.temporal == "connect":
		name, per, last, first = connectTypes+"Timestamp", 1000, lastMoment.millis, firstMoment.millis
	case c.temporal != "microseconds" && column.Scale <= 3:
		name, per, last, first = timeTypes+"Timestamp", 1000, lastMoment.millis, firstMoment.millis
	}
	write := func(dst, raw []byte) ([]byte, error) {
		t, err := c.parseTimestamp(engine, raw)
		switch {
		case err != nil:
			return dst, err
		case t.Infinity > 0:
			return append(dst, last...), nil
		case t.Infinity < 0:
			return append(dst, first...), nil
		case c.temporal == "isostring":
			return appendShortTime(append(appendISODate(dst, t), 'T'), t.Micros), nil
		}
		out, err := appendSum(dst, t.UnixDays(), value.Day*times/per, t.Micros*times/per)
		if !c.faithful && (err != nil || string(out[len(dst):]) == last) { // which stands for infinity
			return dst, lateTimestamp
		}
		return out, err
	}
	if c.temporal == "isostring" {
		return isoCodec("IsoTimestamp", epochText, write)
	}
	return mapping{schema: logical("int64", name), zero: "0", write: write}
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

func (c *converter) zonedTimestampCodec(engine schema.Engine, column schema.Type) mapping {
	zoned := c.stringCodec(logical("string", timeTypes+"ZonedTimestamp"), func(dst, raw []byte) ([]byte, error) {
		t, err := c.parseTimestamp(engine, raw)
		switch {
		case err != nil:
			return dst, err
		case t.Infinity > 0:
			return append(dst, `"infinity"`...), nil
		case t.Infinity < 0:
			return append(dst, `"-infinity"`...), nil
		}
		if dst = append(appendISODate(dst, t), 'T'); c.faithful && c.inCopy && engine == schema.MySQL {
			return appendShortTime(dst, t.Micros), nil
		}
		return append(value.AppendTime(dst, t.Micros, column.Scale), `Z"`...), nil
	})
	zoned.zero = epochText
	return zoned
}

func (c *converter) intervalCodec() mapping {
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
		case c.textIntervals:
			seconds := strconv.FormatFloat(float64(interval.Micros%value.Minute)/value.Second, 'f', -1, 64)
			return fmt.Appendf(dst, `"P%dY%dM%dDT%dH%dM%sS"`, interval.Months/12, interval.Months%12, interval.Days,
				interval.Micros/value.Hour, interval.Micros/value.Minute%60, seconds), nil
		case interval.Months != 0:
			c.inexact = averageMonths
		}
		return appendSum(dst, interval.Months*secondsInMonth+interval.Days*secondsInDay, value.Second, interval.Micros)
	}
	if c.textIntervals {
		return isoCodec("Interval", `"P0Y0M0DT0H0M0S"`, write)
	}
	return mapping{schema: logical("int64", timeTypes+"MicroDuration"), zero: "0", write: write}
}
