package rowimage

// A DECIMAL is stored as big-endian groups of nine digits in four bytes, counted
// outwards from the point, with a shorter group at each end. The first bit is
// set unless it is negative, in which case all the other bits are inverted.

var groupSizes = [10]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}

// decimalSize returns the bytes of a DECIMAL, or 0 if there is no such type.
func decimalSize(precision, scale int) int {
	whole := precision - scale
	if whole < 0 {
		return 0
	}
	return whole/9*4 + groupSizes[whole%9] + scale/9*4 + groupSizes[scale%9]
}

func appendDecimal(dst, data []byte, precision, scale int) []byte {
	var invert byte
	if data[0]&0x80 == 0 {
		invert = 0xff
		dst = append(dst, '-')
	}
	flip := invert ^ 0x80
	group := func(digits int) {
		var n uint64
		for _, b := range data[:groupSizes[digits]] {
			n = n<<8 | uint64(b^flip)
			flip = invert // only the first byte has the sign
		}
		data = data[groupSizes[digits]:]
		dst = appendPadded(dst, n, digits)
	}
	start := len(dst)
	whole := precision - scale
	dst = append(dst, '0')
	group(whole % 9)
	for range whole / 9 {
		group(9)
	}
	dst = append(dst[:start], trimZeros(dst[start:])...)
	if scale > 0 {
		dst = append(dst, '.')
		for range scale / 9 {
			group(9)
		}
		group(scale % 9)
	}
	return dst
}

// trimZeros drops the zeros that pad a number on the left.
func trimZeros(number []byte) []byte {
	for len(number) > 1 && number[0] == '0' && number[1] != '.' {
		number = number[1:]
	}
	return number
}

// appendPadded appends the last digits of n, up to nine of them.
func appendPadded(dst []byte, n uint64, digits int) []byte {
	dst = append(dst, "000000000"[:digits]...)
	for i := len(dst) - 1; i >= len(dst)-digits; i-- {
		dst[i] = byte('0' + n%10)
		n /= 10
	}
	return dst
}
