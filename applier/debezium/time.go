package debezium

import (
	"bytes"
	"math"
	"strconv"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

// Debezium's numbers for PostgreSQL's infinite timestamps, whatever the unit.
const (
	afterAllTime  = "9223372036825200000"
	beforeAllTime = "-9223372036832400000"
)

// parseTimestamp returns a real day or an infinity.
func parseTimestamp(raw []byte) (value.Timestamp, error) {
	t, err := value.ParseTimestamp(raw)
	if err == nil && t.Infinity == 0 && !t.Real() {
		err = unrealDate
	}
	return t, err
}

func (c *converter) dateCodec() codec {
	return codec{schema: logical("int32", timeTypes+"Date"), zero: "0", write: func(dst, raw []byte) ([]byte, error) {
		t, err := parseTimestamp(raw)
		var days int64
		switch {
		case err != nil:
			return dst, err
		case t.Infinity > 0:
			days, c.inexact = math.MaxInt32, infiniteDate
		case t.Infinity < 0:
			days, c.inexact = math.MinInt32, infiniteDate
		default:
			days = t.UnixDays()
		}
		return strconv.AppendInt(dst, days, 10), nil
	}}
}

func timeCodec(engine schema.Engine, t schema.Type) codec {
	clock, unit := logical("int64", timeTypes+"MicroTime"), int64(1)
	if engine == schema.Postgres && t.Scale <= 3 {
		clock, unit = logical("int32", timeTypes+"Time"), 1000
	}
	return codec{schema: clock, zero: "0", write: func(dst, raw []byte) ([]byte, error) {
		micros, err := value.ParseTime(raw)
		return strconv.AppendInt(dst, micros/unit, 10), err
	}}
}

func zonedTimeCodec() codec {
	zoned := stringCodec(logical("string", timeTypes+"ZonedTime"), func(dst, raw []byte) ([]byte, error) {
		micros, offset, err := value.ParseTimeTZ(raw)
		if err != nil {
			return dst, err
		}
		inUTC := (micros - int64(offset)*value.Second + value.Day) % value.Day
		dst = bytes.TrimRight(value.AppendTime(append(dst, '"'), inUTC, 6), "0")
		return append(bytes.TrimSuffix(dst, []byte(".")), `Z"`...), nil
	})
	zoned.zero = `"00:00:00Z"`
	return zoned
}

func timestampCodec(column schema.Type) codec {
	name, unit := "MicroTimestamp", int64(1)
	if column.Scale <= 3 {
		name, unit = "Timestamp", 1000
	}
	return codec{schema: logical("int64", timeTypes+name), zero: "0", write: func(dst, raw []byte) ([]byte, error) {
		t, err := parseTimestamp(raw)
		switch {
		case err != nil:
			return dst, err
		case t.Infinity > 0:
			return append(dst, afterAllTime...), nil
		case t.Infinity < 0:
			return append(dst, beforeAllTime...), nil
		}
		return appendSum(dst, t.UnixDays(), value.Day/unit, t.Micros/unit)
	}}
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

func zonedTimestampCodec(column schema.Type) codec {
	zoned := stringCodec(logical("string", timeTypes+"ZonedTimestamp"), func(dst, raw []byte) ([]byte, error) {
		t, err := parseTimestamp(raw)
		switch {
		case err != nil:
			return dst, err
		case t.Infinity > 0:
			return append(dst, `"infinity"`...), nil
		case t.Infinity < 0:
			return append(dst, `"-infinity"`...), nil
		}
		// ISO 8601 gives a sign to the years outside 0000 to 9999.
		if dst = append(dst, '"'); t.Year < 0 {
			dst, t.Year = append(dst, '-'), -t.Year
		} else if t.Year > 9999 {
			dst = append(dst, '+')
		}
		return append(value.AppendTime(append(t.AppendDate(dst), 'T'), t.Micros, column.Scale), `Z"`...), nil
	})
	zoned.zero = `"1970-01-01T00:00:00Z"`
	return zoned
}

func (c *converter) intervalCodec() codec {
	const (
		secondsInDay   = value.Day / value.Second
		secondsInMonth = 365.25 * secondsInDay / 12
	)
	return codec{schema: logical("int64", timeTypes+"MicroDuration"), zero: "0", write: func(dst, raw []byte) ([]byte, error) {
		interval, err := value.ParseInterval(raw)
		switch {
		case err != nil:
			return dst, err
		case interval.Infinity != 0:
			return dst, notANumber
		case interval.Months != 0:
			c.inexact = averageMonths
		}
		return appendSum(dst, interval.Months*secondsInMonth+interval.Days*secondsInDay, value.Second, interval.Micros)
	}}
}
