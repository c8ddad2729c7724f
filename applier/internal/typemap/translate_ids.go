package typemap

import (
	"bytes"
	"encoding/hex"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/uuid"

	"rowrelay/internal/value"
)

// A UUID's size in bytes, in hex digits, and with its hyphens.
const uuidBytes, uuidDigits, uuidLength = 16, 32, 36

var (
	errNotUUID    = errors.New("the column holds UUIDs, and the value is neither 16 bytes nor the text of one")
	errNotAddress = errors.New("the value isn't an IP address of the kind that the column holds")
	errHasNetmask = errors.New("the column would drop the value's netmask")
	errNotMAC     = errors.New("the value isn't a MAC address of the column's size")
)

func asUUID(from *side) Converter {
	switch {
	case from.is(uuids):
		return nil
	case from.is(binaries):
		return bytesAsUUID
	}
	return textAsUUID
}

func textAsUUID(dst, raw []byte) ([]byte, Outcome, error) {
	raw = bytes.TrimRight(raw, " ")
	if bytes.HasPrefix(raw, []byte("{")) && bytes.HasSuffix(raw, []byte("}")) {
		raw = raw[1 : len(raw)-1]
	}
	id, err := uuid.ParseBytes(raw)
	if err != nil || len(raw) > uuidLength {
		return dst, 0, errNotUUID
	}
	return append(dst, id.String()...), 0, nil
}

// bytesAsUUID also takes the text that a binary column of its length is given.
func bytesAsUUID(dst, raw []byte) ([]byte, Outcome, error) {
	id, err := uuid.FromBytes(raw)
	if len(raw) == uuidLength {
		id, err = uuid.ParseBytes(raw)
	}
	if err != nil {
		return dst, 0, errNotUUID
	}
	return append(dst, id.String()...), 0, nil
}

func withoutHyphens(dst, raw []byte) ([]byte, Outcome, error) {
	for group := range bytes.SplitSeq(raw, []byte("-")) {
		dst = append(dst, group...)
	}
	return dst, 0, nil
}

var uuidAsBytes = chain(withoutHyphens, hexAsBytes)

func hexAsBytes(dst, raw []byte) ([]byte, Outcome, error) {
	out, err := hex.AppendDecode(dst, raw)
	if err != nil {
		return dst, 0, value.ErrMalformed
	}
	return out, 0, nil
}

// parseAddress reads an address with or without a netmask.
func parseAddress(raw []byte) (netip.Prefix, error) {
	text := strings.TrimRight(string(raw), " ")
	if strings.Contains(text, "/") {
		return netip.ParsePrefix(text)
	}
	address, err := netip.ParseAddr(text)
	if address.Zone() != "" {
		return netip.Prefix{}, errNotAddress
	}
	return netip.PrefixFrom(address, address.BitLen()), err
}

func canonicalAddress(dst, data []byte) []byte {
	prefix, err := parseAddress(data)
	if err != nil {
		return append(dst, data...)
	}
	return prefix.AppendTo(dst)
}

// addressAsBytes gives 4 or 16 of them, as MySQL's INET6_ATON does.
func addressAsBytes(dst, raw []byte) ([]byte, Outcome, error) {
	prefix, err := parseAddress(raw)
	if err != nil {
		return dst, 0, value.ErrMalformed
	}
	if !prefix.IsSingleIP() {
		return dst, 0, errHasNetmask
	}
	return append(dst, prefix.Addr().AsSlice()...), 0, nil
}

func bytesAsAddress(dst, raw []byte) ([]byte, Outcome, error) {
	address, ok := netip.AddrFromSlice(raw)
	if !ok {
		return dst, 0, errNotAddress
	}
	return address.AppendTo(dst), 0, nil
}

// asAddress allows for MariaDB's types, which hold one version each and no netmask.
func asAddress(from, into *side) (Converter, error) {
	sizes, own := byteSizes[into.name], byteSizes[from.name]
	if len(own) == 1 && !slices.Contains(sizes, own[0]) {
		return nil, errNoValue
	}
	fit := func(dst, raw []byte) ([]byte, Outcome, error) {
		prefix, err := parseAddress(raw)
		switch {
		case err != nil, !slices.Contains(sizes, prefix.Addr().BitLen()/8), into.name == "cidr" && prefix != prefix.Masked():
			return dst, 0, errNotAddress
		case len(sizes) > 1:
			return append(dst, bytes.TrimRight(raw, " ")...), 0, nil
		case !prefix.IsSingleIP():
			return dst, 0, errHasNetmask
		}
		address, _, _ := bytes.Cut(bytes.TrimRight(raw, " "), []byte("/"))
		return append(dst, address...), 0, nil
	}
	if from.is(binaries) {
		return chain(bytesAsAddress, fit), nil
	}
	return fit, nil
}

var macSeparators = strings.NewReplacer(":", "", "-", "", ".", "", " ", "")

func macAsBytes(dst, raw []byte) ([]byte, Outcome, error) {
	out, err := hex.AppendDecode(dst, []byte(macSeparators.Replace(string(raw))))
	if err != nil {
		return dst, 0, errNotMAC
	}
	return out, 0, nil
}

// asMAC widens and narrows as PostgreSQL's own casts do: the long form of a short address has FF:FE in its middle.
func asMAC(from, into *side) Converter {
	const short, long, middle = 6, 8, "\xFF\xFE"
	fit := func(dst, raw []byte) ([]byte, Outcome, error) {
		switch {
		case len(raw) == short, len(raw) == long && into.name == "macaddr8":
		case len(raw) == long && string(raw[3:5]) == middle:
			raw = slices.Concat(raw[:3], raw[5:])
		default:
			return dst, 0, errNotMAC
		}
		return append(dst, net.HardwareAddr(raw).String()...), 0, nil
	}
	if from.is(binaries) {
		return fit
	}
	return chain(macAsBytes, fit)
}
