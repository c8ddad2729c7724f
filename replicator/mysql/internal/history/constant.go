package history

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"rowrelay/replicator/mysql/internal/history/ddl"
	"rowrelay/schema"
)

var (
	numeral      = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)
	plainNumeral = regexp.MustCompile(`^(0|-?[1-9]\d{0,29})(\.\d{1,30})?$`)
	fullYear     = regexp.MustCompile(`^(0000|[12]\d{3})$`)
	clockTime    = regexp.MustCompile(`^(-?)(\d{1,2}|[1-8]\d\d):(\d\d)(?::(\d\d)(?:\.(\d*))?)?$`)
	dateTime     = regexp.MustCompile(`^(\d{4})-(\d\d?)-(\d\d?)(?:[ T](\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d*))?)?)?$`)
)

const zeroTime = "0000-00-00 00:00:00"

// constant returns what a column of the type stores for a literal, in the form
// that package schema gives. It is not exact unless the answer is certain.
func (s *session) constant(l ddl.Literal, t schema.Type) (data string, exact bool) {
	if l.Form != ddl.String && l.Form != ddl.Number && l.Form != ddl.Binary {
		return "", false
	}
	switch t.Kind {
	case schema.Int, schema.Decimal:
		return s.fixedPoint(l, t.Scale)
	case schema.Float32, schema.Float64:
		return floatingPoint(l, t)
	case schema.Bits:
		return bitString(l, t.Length)
	case schema.Text, schema.Bytes:
		return s.characters(l, t)
	case schema.Enum, schema.Set:
		return s.members(l, t)
	case schema.Year:
		year, _ := strconv.Atoi(l.Text)
		return strconv.Itoa(year), fullYear.MatchString(l.Text) || l == ddl.Literal{Form: ddl.Number, Text: "0"}
	case schema.Time, schema.Date, schema.Timestamp, schema.TimestampTZ:
		return s.temporal(l, t)
	default:
		return "", false
	}
}

func (s *session) fixedPoint(l ddl.Literal, scale int) (string, bool) {
	n := new(big.Rat)
	if l.Form == ddl.Binary {
		n.SetInt(new(big.Int).SetBytes([]byte(l.Text)))
		return n.FloatString(scale), !s.mariaDB && l.Charset == "" && len(l.Text) < 8
	}
	if !numeral.MatchString(l.Text) {
		return "", false
	}
	n.SetString(l.Text)
	digits := n.FloatString(scale) // rounds halves away from zero, as the server does
	rounded, _ := new(big.Rat).SetString(digits)
	// With an exponent it is a double, which rounds otherwise.
	return rounded.FloatString(scale), !strings.ContainsAny(l.Text, "eE") || rounded.Cmp(n) == 0 && len(digits) <= 15
}

func floatingPoint(l ddl.Literal, t schema.Type) (string, bool) {
	n, err := strconv.ParseFloat(l.Text, 64)
	if err != nil || l.Form == ddl.Binary || !numeral.MatchString(l.Text) || n == 0 && math.Signbit(n) {
		return "", false
	}
	var digits, scale int
	if _, err := fmt.Sscanf(t.Native, t.Base+"(%d,%d)", &digits, &scale); err == nil {
		unit := math.Pow10(scale)
		n = math.Floor(n) + math.RoundToEven(float64((n-math.Floor(n))*unit))/unit
	}
	if t.Kind == schema.Float32 {
		return strconv.FormatFloat(float64(float32(n)), 'g', -1, 32), true
	}
	return strconv.FormatFloat(n, 'g', -1, 64), true
}

func bitString(l ddl.Literal, length int) (string, bool) {
	n := new(big.Int).SetBytes([]byte(l.Text))
	if l.Form == ddl.Number {
		if _, whole := n.SetString(l.Text, 10); !whole {
			return "", false
		}
	}
	if n.Sign() < 0 || n.BitLen() > length || l.Form == ddl.String && !isASCII(l.Text) {
		return "", false
	}
	return string(n.FillBytes(make([]byte, (length+7)/8))), true
}

func (s *session) characters(l ddl.Literal, t schema.Type) (string, bool) {
	if l.Form == ddl.Number && plainNumeral.MatchString(l.Text) {
		l = ddl.Literal{Form: ddl.String, Text: l.Text, Charset: "ascii"}
	}
	if t.Kind == schema.Bytes {
		data, exact := s.text(l, "binary")
		if t.Base == "binary" {
			data += strings.Repeat("\x00", max(t.Length-len(data), 0))
		}
		return data, exact
	}
	text, exact := s.text(l, t.Charset)
	if t.Base == "char" {
		text = strings.TrimRight(text, " ")
	}
	data, _ := encode(text, t.Charset)
	return data, exact && (largeBytes(t.Base) > 0 || utf8.RuneCountInString(text) <= t.Length)
}

func (s *session) members(l ddl.Literal, t schema.Type) (string, bool) {
	text, exact := s.text(l, t.Charset)
	if t.Charset != "binary" {
		text = strings.TrimRight(text, " ")
	}
	if t.Kind == schema.Enum {
		at := findLabel(t.Labels, text)
		return strconv.Itoa(at + 1), exact && at >= 0
	}
	if text == "" {
		return "0", exact
	}
	var mask uint64
	for member := range strings.SplitSeq(text, ",") {
		at := findLabel(t.Labels, member)
		if at < 0 {
			return "", false
		}
		mask |= 1 << at
	}
	return strconv.FormatUint(mask, 10), exact
}

// findLabel may ignore case: had the collation minded it, the server would have refused the default.
func findLabel(labels []string, text string) int {
	if at := slices.Index(labels, text); at >= 0 {
		return at
	}
	return slices.IndexFunc(labels, func(label string) bool { return strings.EqualFold(label, text) })
}

func (s *session) temporal(l ddl.Literal, t schema.Type) (string, bool) {
	two := func(digits string) string { return strings.Repeat("0", max(2-len(digits), 0)) + digits }
	if l.Text == "0" && l.Form == ddl.Number {
		return implicitDefault(t)
	}
	if m := clockTime.FindStringSubmatch(l.Text); m != nil && t.Kind == schema.Time {
		tail, exact := fraction(m[5], t.Scale)
		negativeZero := m[1] != "" && strings.Trim(l.Text, "-0:.") == ""
		return m[1] + two(m[2]) + ":" + m[3] + ":" + two(m[4]) + tail, exact && !negativeZero
	}
	m := dateTime.FindStringSubmatch(l.Text)
	if m == nil || t.Kind == schema.Time {
		return "", false
	}
	date := m[1] + "-" + two(m[2]) + "-" + two(m[3])
	if t.Kind == schema.Date {
		return date, strings.Trim(m[7], "0") == ""
	}
	clock := date + " " + two(m[4]) + ":" + two(m[5]) + ":" + two(m[6])
	tail, exact := fraction(m[7], t.Scale)
	if t.Kind == schema.TimestampTZ && clock != zeroTime {
		clock = s.convertZone(clock, s.status.TimeZone, utc)
	}
	return clock + tail, exact && clock != ""
}

// fraction spells the digits after the point. It is not exact if some are lost.
func fraction(digits string, scale int) (text string, exact bool) {
	digits += strings.Repeat("0", scale)
	return strings.TrimSuffix("."+digits[:scale], "."), strings.Trim(digits[scale:], "0") == ""
}

// now returns what CURRENT_TIMESTAMP put in a column.
func (s *session) now(l ddl.Literal, t schema.Type) (string, bool) {
	if t.Kind != schema.Timestamp && t.Kind != schema.TimestampTZ || t.Scale > 0 && s.status.Microseconds < 0 {
		return "", false
	}
	clock := s.start.UTC().Format(time.DateTime)
	if t.Kind == schema.Timestamp {
		clock = s.convertZone(clock, utc, s.status.TimeZone)
	}
	tail, _ := fraction(fmt.Sprintf("%06d", s.status.Microseconds), t.Scale)
	return clock + tail, clock != "" && (l.Text == "" || l.Text == strconv.Itoa(t.Scale))
}

// implicitDefault returns what old rows get in a new NOT NULL column that has no default.
func implicitDefault(t schema.Type) (data string, exact bool) {
	zeros, _ := fraction("", t.Scale)
	switch t.Kind {
	case schema.Int, schema.Decimal, schema.Float32, schema.Float64, schema.Year, schema.Set:
		return "0" + zeros, true
	case schema.Enum:
		return "1", true
	case schema.Bits:
		return strings.Repeat("\x00", (t.Length+7)/8), true
	case schema.Text, schema.Bytes:
		if t.Base == "binary" {
			return strings.Repeat("\x00", t.Length), true
		}
		return "", true
	case schema.Date:
		return "0000-00-00", true
	case schema.Time:
		return "00:00:00" + zeros, true
	case schema.Timestamp, schema.TimestampTZ:
		return zeroTime + zeros, true
	default:
		return "", false
	}
}

func (c *column) omitted() *schema.Value {
	switch {
	case c.Default != nil || c.ComputedDefault || c.Generated:
		return c.Default
	case c.Nullable:
		return &schema.Value{State: schema.Null}
	}
	if data, exact := implicitDefault(c.Type); exact {
		return valueOf(data)
	}
	return nil
}

// setDefault counts a constant that it can't work out as computed.
func (s *session) setDefault(c *column, l ddl.Literal) {
	c.Default = nil
	c.ComputedDefault = c.AutoIncrement
	if l.Form == ddl.None || l.Form == ddl.Null {
		return
	}
	if data, exact := s.constant(l, c.Type); exact {
		c.Default = valueOf(data)
	} else {
		c.ComputedDefault = true
	}
}

func valueOf(data string) *schema.Value {
	if data == "" {
		return &schema.Value{}
	}
	return &schema.Value{Data: []byte(data)}
}
