package wire

import "errors"

// ErrMalformed is for data that ends early or contradicts itself. It never quotes the data.
var ErrMalformed = errors.New("malformed data from the server")

// Cursor reads fields off a run of bytes. Past the end it gives zeros and
// remembers the failure, so that a parser checks once.
type Cursor struct {
	data   []byte
	failed bool
}

// NewCursor starts at the first byte of data.
func NewCursor(data []byte) Cursor { return Cursor{data: data} }

// Err returns [ErrMalformed] if a read has failed.
func (c *Cursor) Err() error {
	if c.failed {
		return ErrMalformed
	}
	return nil
}

// Fail marks the data as malformed.
func (c *Cursor) Fail() { c.data, c.failed = nil, true }

// Len is the number of bytes left.
func (c *Cursor) Len() int { return len(c.data) }

// Rest returns the bytes that are left, without reading them.
func (c *Cursor) Rest() []byte { return c.data }

// Bytes reads n bytes.
func (c *Cursor) Bytes(n int) []byte {
	if uint(n) > uint(len(c.data)) {
		c.Fail()
		return nil
	}
	read := c.data[:n:n]
	c.data = c.data[n:]
	return read
}

// Uint reads a little-endian number of n bytes.
func (c *Cursor) Uint(n int) uint64 { return LittleEndian(c.Bytes(n)) }

// Packed reads a number in MySQL's form of 1, 3, 4 or 9 bytes.
func (c *Cursor) Packed() uint64 {
	switch first := c.Uint(1); first {
	case 252:
		return c.Uint(2)
	case 253:
		return c.Uint(3)
	case 254:
		return c.Uint(8)
	default:
		return first
	}
}

// Counted reads a packed length, and that many bytes.
func (c *Cursor) Counted() []byte { return c.Bytes(int(c.Packed())) }

// Value reads one value of a query's row.
func (c *Cursor) Value() (data []byte, null bool) {
	if len(c.data) > 0 && c.data[0] == 251 {
		c.data = c.data[1:]
		return nil, true
	}
	return c.Counted(), false
}

// LittleEndian is the number in up to 8 bytes.
func LittleEndian(data []byte) (n uint64) {
	for i := len(data) - 1; i >= 0; i-- {
		n = n<<8 | uint64(data[i])
	}
	return n
}

// BigEndian is the number in up to 8 bytes.
func BigEndian(data []byte) (n uint64) {
	for _, b := range data {
		n = n<<8 | uint64(b)
	}
	return n
}
