package value

import (
	"bytes"
	"time"
)

// Lengths of time, in microseconds.
const (
	Second = 1_000_000
	Minute = 60 * Second
	Hour   = 60 * Minute
	Day    = 24 * Hour
)

// Timestamp is a date, with or without a time of day, from any engine.
type Timestamp struct {
	// Infinity is 1 or -1 for PostgreSQL's infinities, whose other fields are zero.
	Infinity int
	// Year is astronomical: 1 BC is 0. MySQL's Month and Day may be 0, or past the month's end.
	Year, Month, Day int
	// Micros is the time of day.
	Micros int64
}

// ParseTimestamp reads a Date, a Timestamp or a TimestampTZ, which is in UTC.
func ParseTimestamp(raw []byte) (Timestamp, error) {
	switch string(raw) {
	case "infinity":
		return Timestamp{Infinity: 1}, nil
	case "-infinity":
		return Timestamp{Infinity: -1}, nil
	}
	var t Timestamp
	s := scanner{rest: raw}
	t.Year = int(s.number(4, 7))
	s.expect("-")
	t.Month = int(s.number(2, 2))
	s.expect("-")
	t.Day = int(s.number(2, 2))
	if len(s.rest) > len(" BC") {
		s.expect(" ")
		t.Micros = int64(s.clock(2))
		s.accept("+00")
	}
	if s.accept(" BC") {
		t.Year = 1 - t.Year
	}
	if !s.done() || t.Month > 12 || t.Day > 31 || t.Micros >= Day {
		return Timestamp{}, Malformed("date")
	}
	return t, nil
}

// Real reports whether the day is in the proleptic Gregorian calendar. The
// infinities, and MySQL's zero and impossible dates, are not.
func (t Timestamp) Real() bool {
	if t.Month == 0 || t.Day == 0 {
		return false
	}
	return t.Day <= 28 || t.Time().Day() == t.Day
}

// Time returns a real timestamp, in UTC. A day past its month's end runs over into the next.
func (t Timestamp) Time() time.Time {
	return time.Date(t.Year, time.Month(t.Month), t.Day, 0, 0, int(t.Micros/Second), int(t.Micros%Second)*1000, time.UTC)
}

// UnixDays returns the days from 1970-01-01 to a real date.
func (t Timestamp) UnixDays() int64 {
	return Timestamp{Year: t.Year, Month: t.Month, Day: t.Day}.Time().Unix() / (Day / Second)
}

// AppendDate appends YYYY-MM-DD. The year must not be negative.
func (t Timestamp) AppendDate(dst []byte) []byte {
	dst = append(appendPadded(dst, uint64(t.Year), 4), '-')
	dst = append(appendPadded(dst, uint64(t.Month), 2), '-')
	return appendPadded(dst, uint64(t.Day), 2)
}

// ParseTime reads a Time as microseconds. MySQL's may be negative, or many days.
func ParseTime(raw []byte) (int64, error) {
	s := scanner{rest: raw}
	sign := s.sign()
	micros := int64(s.clock(3))
	if !s.done() {
		return 0, Malformed("time")
	}
	return sign * micros, nil
}

// ParseTimeTZ reads a TimeTZ as its local time in microseconds, and its zone in seconds east of UTC.
func ParseTimeTZ(raw []byte) (micros int64, offset int, err error) {
	s := scanner{rest: raw}
	micros = int64(s.clock(2))
	sign := s.sign()
	seconds := s.number(2, 2) * 3600
	for unit := uint64(60); unit > 0 && s.accept(":"); unit /= 60 {
		seconds += s.number(2, 2) * unit
	}
	if !s.done() {
		return 0, 0, Malformed("time with time zone")
	}
	return micros, int(sign) * int(seconds), nil
}

// AppendTime appends [-]HH:MM:SS and the first digits, up to 6, of the fraction.
func AppendTime(dst []byte, micros int64, digits int) []byte {
	n := uint64(micros)
	if micros < 0 {
		dst = append(dst, '-')
		n = -n
	}
	dst = append(appendPadded(dst, n/Hour, 2), ':')
	dst = append(appendPadded(dst, n/Minute%60, 2), ':')
	dst = appendPadded(dst, n/Second%60, 2)
	if digits <= 0 {
		return dst
	}
	dst = appendPadded(append(dst, '.'), n%Second, 6)
	return dst[:len(dst)-6+min(digits, 6)]
}

// Interval is PostgreSQL's interval. Each part has its own sign.
type Interval struct {
	// Infinity is 1 or -1 for the infinities, whose other fields are zero.
	Infinity     int
	Months, Days int64
	Micros       int64
}

// ParseInterval reads an Interval, such as "1 year -2 mons +3 days -04:05:06.7".
func ParseInterval(raw []byte) (Interval, error) {
	switch string(raw) {
	case "infinity":
		return Interval{Infinity: 1}, nil
	case "-infinity":
		return Interval{Infinity: -1}, nil
	}
	var v Interval
	s := scanner{rest: raw}
	for more := true; more; more = s.accept(" ") {
		sign := s.sign()
		if bytes.IndexByte(s.rest, ' ') < 0 {
			v.Micros = sign * int64(s.clock(10))
			break
		}
		n := sign * int64(s.number(1, 10))
		switch {
		case s.accept(" year"):
			v.Months += 12 * n
		case s.accept(" mon"):
			v.Months += n
		default:
			s.expect(" day")
			v.Days += n
		}
		s.accept("s")
	}
	if !s.done() {
		return Interval{}, Malformed("interval")
	}
	return v, nil
}

func appendPadded(dst []byte, n uint64, width int) []byte {
	var digits [20]byte
	i := len(digits)
	for ; n > 0 || len(digits)-i < width; n /= 10 {
		i--
		digits[i] = '0' + byte(n%10)
	}
	return append(dst, digits[i:]...)
}
