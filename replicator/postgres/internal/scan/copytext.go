package scan

import (
	"bytes"
	"errors"

	"rowrelay/replicator/postgres/internal/rowbuf"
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
	line, wellFormed := bytes.CutSuffix(message, []byte{'\n'})
	escapes := bytes.IndexByte(line, '\\') >= 0
	d.row = rowbuf.Recycle(d.row)
	// more says that the line has another field.
	more := len(line) > 0 || len(d.def.Columns) > 0
	for range d.def.Columns {
		wellFormed = wellFormed && more
		field := line
		if tab := bytes.IndexByte(line, '\t'); tab >= 0 {
			field = line[:tab]
			line = line[tab+1:]
		} else {
			more = false
		}
		switch {
		case !escapes || bytes.IndexByte(field, '\\') < 0:
			d.row = d.row.AppendData(field)
		case string(field) == `\N`:
			d.row = d.row.AppendNull()
		default:
			d.unescaped = unescape(rowbuf.Recycle(d.unescaped), field)
			d.row = d.row.AppendData(d.unescaped)
		}
	}
	if !wellFormed || more {
		return 0, errMalformedCopy
	}
	if err := rowbuf.CheckSize(d.def, d.row); err != nil {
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
		dst = append(dst, field[:at]...)
		dst = append(dst, escaped)
		field = field[at+2:]
	}
}
