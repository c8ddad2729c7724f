package postgres

import (
	"bytes"
	"errors"

	"rowrelay/schema"
)

var errMalformedCopy = errors.New("the source sent a malformed row")

// copyDecoder turns the output of COPY into rows. PostgreSQL sends each row as
// one message, and pgx passes each message to one Write.
type copyDecoder struct {
	def       *schema.Table
	emit      func(schema.Row) error
	row       schema.Row
	unescaped schema.Row
}

func (d *copyDecoder) Write(message []byte) (int, error) {
	line, whole := bytes.CutSuffix(message, []byte{'\n'})
	escapes := bytes.IndexByte(line, '\\') >= 0
	d.row = recycle(d.row)
	more := len(line) > 0 || len(d.def.Columns) > 0
	for range d.def.Columns {
		whole = whole && more
		field := line
		if tab := bytes.IndexByte(line, '\t'); tab >= 0 {
			field, line = line[:tab], line[tab+1:]
		} else {
			more = false
		}
		switch {
		case !escapes || bytes.IndexByte(field, '\\') < 0:
			d.row = d.row.AppendData(field)
		case string(field) == `\N`:
			d.row = d.row.AppendNull()
		default:
			d.unescaped = unescape(recycle(d.unescaped), field)
			d.row = d.row.AppendData(d.unescaped)
		}
	}
	if !whole || more {
		return 0, errMalformedCopy
	}
	if err := checkSize(d.def, d.row); err != nil {
		return 0, err
	}
	return len(message), d.emit(d.row)
}

var controls = [256]byte{'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v'}

// unescape knows the escapes that COPY writes, which are fewer than it reads.
func unescape(dst, field []byte) []byte {
	for {
		at := bytes.IndexByte(field, '\\')
		if at < 0 || at == len(field)-1 {
			return append(dst, field...)
		}
		escaped := field[at+1]
		if controls[escaped] != 0 {
			escaped = controls[escaped]
		}
		dst, field = append(append(dst, field[:at]...), escaped), field[at+2:]
	}
}
