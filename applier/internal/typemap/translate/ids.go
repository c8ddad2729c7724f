package translate

import (
	"bytes"
	"encoding/hex"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/uuid"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/family"
	"rowrelay/internal/value"
)

// A UUID's size in bytes, in hex digits, and with its hyphens.
const (
	uuidBytes  = 16
	uuidDigits = 32
	UUIDLength = 36
)

var (
	errNotUUID    = errors.New("the column holds UUIDs, and the value is neither 16 bytes nor the text of one")
	errNotAddress = errors.New("the value isn't an IP address of the kind that the column holds")
	errHasNetmask = errors.New("the column would drop the value's netmask")
	errNotMAC     = errors.New("the value isn't a MAC address of the column's size")
)

func asUUID(from *family.Type) typemap.Converter {
	switch {
	case from.Is(family.UUIDs):
		return nil
	case from.Is(family.Binaries):
		return bytesAsUUID
	}
	return textAsUUID
}

func textAsUUID(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	raw = bytes.TrimRight(raw, " ")
	if bytes.HasPrefix(raw, []byte("{")) && bytes.HasSuffix(raw, []byte("}")) {
		raw = raw[1 : len(raw)-1]
	}
	id, err := uuid.ParseBytes(raw)
	if err != nil || len(raw) > UUIDLength {
		return dst, 0, errNotUUID
	}
	return append(dst, id.String()...), 0, nil
}

// bytesAsUUID also takes the text that a binary column of its length is given.
func bytesAsUUID(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	id, err := uuid.FromBytes(raw)
	if len(raw) == UUIDLength {
		id, err = uuid.ParseBytes(raw)
	}
	if err != nil {
		return dst, 0, errNotUUID
	}
	return append(dst, id.String()...), 0, nil
}

func withoutHyphens(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	for group := range bytes.SplitSeq(raw, []byte("-")) {
		dst = append(dst, group...)
	}
	return dst, 0, nil
}

var uuidAsBytes = typemap.Chain(withoutHyphens, hexAsBytes)

func hexAsBytes(dst, raw []byte) ([]byte, typemap.Outcome, error) {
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

// CanonicalAddress is the [typemap.Comparison.Canonical] of IP addresses.
func CanonicalAddress(dst, data []byte) []byte {
	prefix, err := parseAddress(data)
	if err != nil {
		return append(dst, data...)
	}
	return prefix.AppendTo(dst)
}

// addressAsBytes gives 4 or 16 of them, as MySQL's INET6_ATON does.
func addressAsBytes(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	prefix, err := parseAddress(raw)
	if err != nil {
		return dst, 0, value.ErrMalformed
	}
	if !prefix.IsSingleIP() {
		return dst, 0, errHasNetmask
	}
	return append(dst, prefix.Addr().AsSlice()...), 0, nil
}

func bytesAsAddress(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	address, ok := netip.AddrFromSlice(raw)
	if !ok {
		return dst, 0, errNotAddress
	}
	return address.AppendTo(dst), 0, nil
}

// asAddress allows for MariaDB's types, which hold one version each and no netmask.
func asAddress(from, into *family.Type) (typemap.Converter, error) {
	sizes := byteSizes[into.Name]
	own := byteSizes[from.Name]
	if len(own) == 1 && !slices.Contains(sizes, own[0]) {
		return nil, ErrNoValue
	}
	fit := func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		prefix, err := parseAddress(raw)
		switch {
		case err != nil, !slices.Contains(sizes, prefix.Addr().BitLen()/8), into.Name == "cidr" && prefix != prefix.Masked():
			return dst, 0, errNotAddress
		case len(sizes) > 1:
			return append(dst, bytes.TrimRight(raw, " ")...), 0, nil
		case !prefix.IsSingleIP():
			return dst, 0, errHasNetmask
		}
		address, _, _ := bytes.Cut(bytes.TrimRight(raw, " "), []byte("/"))
		return append(dst, address...), 0, nil
	}
	if from.Is(family.Binaries) {
		return typemap.Chain(bytesAsAddress, fit), nil
	}
	return fit, nil
}

var macSeparators = strings.NewReplacer(":", "", "-", "", ".", "", " ", "")

func macAsBytes(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	out, err := hex.AppendDecode(dst, []byte(macSeparators.Replace(string(raw))))
	if err != nil {
		return dst, 0, errNotMAC
	}
	return out, 0, nil
}

// asMAC widens and narrows as PostgreSQL's own casts do: the long form of a short address has FF:FE in its middle.
func asMAC(from, into *family.Type) typemap.Converter {
	const short, long, middle = 6, 8, "\xFF\xFE"
	fit := func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		holdsLong := into.Name == "macaddr8"
		if len(raw) == long && !holdsLong && string(raw[3:5]) == middle {
			raw = slices.Concat(raw[:3], raw[5:])
		}
		fits := len(raw) == short || len(raw) == long && holdsLong
		if !fits {
			return dst, 0, errNotMAC
		}
		return append(dst, net.HardwareAddr(raw).String()...), 0, nil
	}
	if from.Is(family.Binaries) {
		return fit
	}
	return typemap.Chain(macAsBytes, fit)
}
