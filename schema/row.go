package schema

import "encoding/binary"

// State says whether a [Value] has data.
type State uint8

// The states of a value.
const (
	Present State = iota
	Null
	// Absent is a value that the source left out: an unchanged TOAST value, or
	// a column missing from a partial row image.
	Absent
)

// Value is one column of one row. Data is in the form of the table's engine.
type Value struct {
	Data  []byte `json:"data,omitempty"`
	State State  `json:"state,omitempty"`
}

// Row is a run of values, one for each column of a [Table]. Each is a uvarint,
// 0 for NULL, 1 for absent, or else 2 more than the length of the data that
// follows. Equal rows are equal bytes. A nil Row is no row at all.
type Row []byte

const (
	nullTag = iota
	absentTag
	firstLengthTag
)

// AppendData adds a value that has data.
func (r Row) AppendData(data []byte) Row {
	return append(binary.AppendUvarint(r, uint64(len(data))+firstLengthTag), data...)
}

// AppendNull adds a NULL.
func (r Row) AppendNull() Row { return append(r, nullTag) }

// AppendAbsent adds an absent value.
func (r Row) AppendAbsent() Row { return append(r, absentTag) }

// Append adds any value.
func (r Row) Append(v Value) Row {
	switch v.State {
	case Null:
		return r.AppendNull()
	case Absent:
		return r.AppendAbsent()
	default:
		return r.AppendData(v.Data)
	}
}

// Next splits off the first value, whose data points into the row. The row must
// be well formed and not empty, as those from the Append methods and [Decode] are.
func (r Row) Next() (Value, Row) {
	tag := uint64(r[0])
	width := 1
	if tag >= 0x80 {
		tag, width = binary.Uvarint(r)
	}
	switch tag {
	case nullTag:
		return Value{State: Null}, r[width:]
	case absentTag:
		return Value{State: Absent}, r[width:]
	}
	end := width + int(tag-firstLengthTag)
	return Value{Data: r[width:end:end]}, r[end:]
}

// Values appends the row's values to dst.
func (r Row) Values(dst []Value) []Value {
	for len(r) > 0 {
		var v Value
		v, r = r.Next()
		dst = append(dst, v)
	}
	return dst
}

// holds reports whether the row is well formed, with that many values.
func (r Row) holds(columns int) bool {
	for ; len(r) > 0; columns-- {
		tag, width := binary.Uvarint(r)
		length := max(tag, firstLengthTag) - firstLengthTag
		if width <= 0 || length > uint64(len(r)-width) {
			return false
		}
		r = r[width+int(length):]
	}
	return columns == 0
}

// AppendKey adds the key among the values of one of a table's rows.
func (r Row) AppendKey(table *Table, values []Value) Row {
	for _, position := range table.Key {
		r = r.Append(values[position])
	}
	return r
}

// Overlay returns a new row with the values of top, and this one's where those are absent.
func (r Row) Overlay(top Row) Row {
	row := make(Row, 0, max(len(r), len(top)))
	for len(top) > 0 {
		var under, over Value
		under, r = r.Next()
		over, top = top.Next()
		if over.State == Absent {
			over = under
		}
		row = row.Append(over)
	}
	return row
}

// IsWhole reports whether no value is absent.
func (r Row) IsWhole() bool {
	for len(r) > 0 {
		var v Value
		v, r = r.Next()
		if v.State == Absent {
			return false
		}
	}
	return true
}
