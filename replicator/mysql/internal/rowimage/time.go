package rowimage

import (
	"strconv"
	"time"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"rowrelay/schema/binread"
)

// microsPerUnit is the worth of a stored fraction, by its size in bytes.
var microsPerUnit = [4]int64{0, 10000, 100, 1}

func (c *Column) formatTime(dst, data []byte) (_ []byte, ok bool) {
	switch c.code {
	case protocol.MYSQL_TYPE_YEAR:
		if data[0] == 0 {
			return append(dst, '0'), true
		}
		return strconv.AppendInt(dst, 1900+int64(data[0]), 10), true
	case protocol.MYSQL_TYPE_DATE:
		n := binread.LittleEndian(data)
		return appendDate(dst, n>>9, n>>5&15, n&31), true
	case protocol.MYSQL_TYPE_DATETIME2:
		return appendPackedDateTime(dst, repack(data, 5), c.scale), true
	case protocol.MYSQL_TYPE_TIME2:
		return appendPackedTime(dst, repack(data, 3), c.scale), true
	case protocol.MYSQL_TYPE_TIMESTAMP2:
		micros := binread.BigEndian(data[4:]) * uint64(microsPerUnit[len(data)-4])
		return appendInstant(dst, binread.BigEndian(data[:4]), micros, c.scale), true

	// These are the forms from before fractions of a second, which old tables keep.
	case protocol.MYSQL_TYPE_TIMESTAMP:
		return appendInstant(dst, binread.LittleEndian(data), 0, 0), true
	case protocol.MYSQL_TYPE_DATETIME:
		n := binread.LittleEndian(data)
		dst = append(appendDate(dst, n/1e10, n/1e8%100, n/1e6%100), ' ')
		return appendClock(dst, n/1e4%100, n/100%100, n%100, 0, 0), true
	case protocol.MYSQL_TYPE_TIME:
		dst, n := appendSign(dst, signed(data))
		return appendClock(dst, n/1e4, n/100%100, n%100, 0, 0), true
	}
	return dst, false
}

// repack turns a stored time, whose whole seconds take the first bytes, into the
// server's packed form: a signed number with microseconds in its low 24 bits.
func repack(data []byte, whole int) int64 {
	n := int64(binread.BigEndian(data) - 1<<(8*len(data)-1))
	sign := int64(1)
	if n < 0 {
		sign = -1
		n = -n
	}
	fractionSize := len(data) - whole
	seconds := n >> (8 * fractionSize)
	fraction := n & (1<<(8*fractionSize) - 1)
	return sign * (seconds<<24 | fraction*microsPerUnit[fractionSize])
}

func appendPackedDate(dst []byte, packed int64) []byte {
	date := uint64(packed) >> 41
	months := date >> 5 // 13 to a year, since a month may be 0
	return appendDate(dst, months/13, months%13, date&31)
}

func appendPackedDateTime(dst []byte, packed int64, scale int) []byte {
	return appendPackedTime(append(appendPackedDate(dst, packed), ' '), packed&(1<<41-1), scale)
}

func appendPackedTime(dst []byte, packed int64, scale int) []byte {
	dst, n := appendSign(dst, packed)
	return appendClock(dst, n>>36&1023, n>>30&63, n>>24&63, n&(1<<24-1), scale)
}

func appendInstant(dst []byte, seconds, micros uint64, scale int) []byte {
	if seconds == 0 && micros == 0 {
		return appendPackedDateTime(dst, 0, scale)
	}
	year, month, day := time.Unix(int64(seconds), 0).UTC().Date()
	dst = append(appendDate(dst, uint64(year), uint64(month), uint64(day)), ' ')
	return appendClock(dst, seconds/3600%24, seconds/60%60, seconds%60, micros, scale)
}

func appendSign(dst []byte, n int64) (_ []byte, magnitude uint64) {
	if n < 0 {
		return append(dst, '-'), uint64(-n)
	}
	return dst, uint64(n)
}

func appendDate(dst []byte, year, month, day uint64) []byte {
	dst = append(appendPadded(dst, year, 4), '-')
	dst = append(appendPadded(dst, month, 2), '-')
	return appendPadded(dst, day, 2)
}

func appendClock(dst []byte, hour, minute, second, micros uint64, scale int) []byte {
	if hour >= 100 {
		dst = appendPadded(dst, hour/100, 1)
	}
	dst = append(appendPadded(dst, hour, 2), ':')
	dst = append(appendPadded(dst, minute, 2), ':')
	dst = appendPadded(dst, second, 2)
	if scale == 0 {
		return dst
	}
	dst = appendPadded(append(dst, '.'), micros, 6)
	return dst[:len(dst)-6+scale]
}
