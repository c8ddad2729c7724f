package rowimage

import (
	"bytes"
	"encoding/hex"
	"io"
	"net/netip"
	"strconv"

	"github.com/klauspost/compress/flate"

	"rowrelay/schema/binread"
)

// printedSizes are the sizes of the types that MariaDB logs as BINARY(n), and shows as text.
var printedSizes = map[string]int{"uuid": 16, "inet6": 16, "inet4": 4}

func appendPrinted(dst, data []byte, base string) []byte {
	var value [16]byte
	copy(value[:], data)
	switch base {
	case "inet4":
		return netip.AddrFrom4([4]byte(value[:4])).AppendTo(dst)
	case "inet6":
		return appendInet6(dst, value)
	}
	dst = hex.AppendEncode(dst, value[:4])
	for _, part := range [...][2]int{{4, 6}, {6, 8}, {8, 10}, {10, 16}} {
		dst = hex.AppendEncode(append(dst, '-'), value[part[0]:part[1]])
	}
	return dst
}

// appendInet6 differs from package netip: MariaDB shortens even a single zero
// group, and shows IPv4-compatible addresses with dots.
func appendInet6(dst []byte, address [16]byte) []byte {
	group := func(i int) uint64 { return binread.BigEndian(address[2*i : 2*i+2]) }
	gap, gapSize := -1, 0
	zeros := 0
	for i := range 8 {
		if group(i) != 0 {
			zeros = 0
			continue
		}
		zeros++
		if zeros > gapSize {
			gap, gapSize = i+1-zeros, zeros
		}
	}
	for i := 0; i < 8; i++ {
		switch {
		case i == gap:
			if i == 0 {
				dst = append(dst, ':')
			}
			dst = append(dst, ':')
			i += gapSize - 1
		case i == 6 && gap == 0 && (gapSize == 6 || gapSize == 5 && group(5) == 0xffff):
			return netip.AddrFrom4([4]byte(address[12:])).AppendTo(dst)
		default:
			dst = strconv.AppendUint(dst, group(i), 16)
			if i < 7 {
				dst = append(dst, ':')
			}
		}
	}
	return dst
}

// appendInflated appends the value of a COMPRESSED column. Its first byte is 0
// if it is stored as it is, and otherwise says how, and how long its length is.
func appendInflated(dst, data []byte) (_ []byte, ok bool) {
	if len(data) == 0 {
		return dst, true
	}
	fields := binread.New(data)
	header := fields.Byte()
	if header == 0 {
		return append(dst, fields.Rest()...), true
	}
	size := fields.UintBE(int(header & 7))
	if header&8 == 0 {
		fields.Skip(2) // zlib's wrapper
	}
	out := bytes.NewBuffer(dst)
	_, err := io.CopyN(out, flate.NewReader(bytes.NewReader(fields.Rest())), int64(size))
	return out.Bytes(), err == nil && !fields.Failed()
}
