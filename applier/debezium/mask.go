package debezium

import (
	"crypto"
	_ "crypto/md5" // the hashes that a mask may name
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"rowrelay/applier/debezium/internal/fields"
	"rowrelay/applier/debezium/internal/javajson"
	"rowrelay/internal/property"
)

// mask changes the text of some columns.
type mask struct {
	columns property.Patterns
	// Either stars is set, or hash, or else the text is cut to length.
	stars  bool
	length int
	hash   crypto.Hash
	salt   string
	// serialized says that the hash is of Java's serialized form, as in the first version of such masks.
	serialized bool
}

var (
	lengthMask = regexp.MustCompile(`^column\.(mask\.with|truncate\.to)\.(\d{1,6})\.chars$`)
	hashMask   = regexp.MustCompile(`^column\.mask\.hash\.(v2\.)?([^.]+)\.with\.salt\.(.+)$`)
	hashes     = map[string]crypto.Hash{
		"MD5": crypto.MD5, "SHA-1": crypto.SHA1, "SHA-224": crypto.SHA224,
		"SHA-256": crypto.SHA256, "SHA-384": crypto.SHA384, "SHA-512": crypto.SHA512,
	}
)

func readMasks(r property.Reader) (masks []mask) {
	for _, name := range r.Names() {
		byLength := lengthMask.FindStringSubmatch(name)
		byHash := hashMask.FindStringSubmatch(name)
		switch {
		case byLength != nil:
			length, _ := strconv.Atoi(byLength[2]) // six digits fit
			masks = append(masks, mask{columns: r.Patterns(name), stars: byLength[1] == "mask.with", length: length})
		case byHash != nil && hashes[strings.ToUpper(byHash[2])] != 0:
			hash := hashes[strings.ToUpper(byHash[2])]
			masks = append(masks, mask{columns: r.Patterns(name), hash: hash, salt: byHash[3], serialized: byHash[1] == ""})
		case strings.HasPrefix(name, "column.mask.") || strings.HasPrefix(name, "column.truncate."):
			r.Fail(name, "write column.mask.with.N.chars, column.truncate.to.N.chars or column.mask.hash.ALGORITHM.with.salt.SALT, "+
				"with MD5, SHA-1 or a SHA-2")
		}
	}
	return masks
}

// cover applies the mask to a column whose declared length is maxLength. Only text can have a mask.
func (m *mask) cover(c *column, maxLength int, writer *fields.Writer) {
	if c.Schema.Type != "string" {
		return
	}
	if m.stars || m.hash != 0 {
		c.Schema.Parameters.Masked = "true"
	} else {
		c.Schema.Parameters.Truncated = strconv.Itoa(m.length)
	}
	if m.stars {
		stars := javajson.Quote(strings.Repeat("*", m.length))
		c.null = stars
		c.substitute = stars
		c.filler = stars
		c.Placeholder = stars
	}
	write := c.Write
	c.Write = func(dst, raw []byte) ([]byte, error) {
		plain, err := write(nil, raw)
		if err != nil {
			return dst, err
		}
		var text string
		_ = json.Unmarshal(plain, &text) // the mapping has written a string
		return writer.AppendText(dst, []byte(m.apply(text, maxLength))), nil
	}
}

func (m *mask) apply(text string, longest int) string {
	units := utf16.Encode([]rune(text))
	switch {
	case m.stars:
		return strings.Repeat("*", m.length)
	case m.hash == 0:
		return string(utf16.Decode(units[:min(len(units), m.length)]))
	}
	hash := m.hash.New()
	hash.Write([]byte(m.salt))
	if m.serialized {
		hash.Write(serializeString(units))
	} else {
		hash.Write([]byte(text))
	}
	digest := hex.EncodeToString(hash.Sum(nil))
	if longest > 0 {
		return digest[:min(len(digest), longest)]
	}
	return digest
}

// serializeString returns what Java's ObjectOutputStream writes for a string.
func serializeString(units []uint16) []byte {
	var text []byte
	for _, unit := range units {
		switch {
		case unit > 0 && unit < 0x80:
			text = append(text, byte(unit))
		case unit < 0x800:
			text = append(text, 0xc0|byte(unit>>6), 0x80|byte(unit&0x3f))
		default:
			text = append(text, 0xe0|byte(unit>>12), 0x80|byte(unit>>6&0x3f), 0x80|byte(unit&0x3f))
		}
	}
	header := []byte{0xac, 0xed, 0, 5}
	if len(text) > 0xffff {
		return append(binary.BigEndian.AppendUint64(append(header, 0x7c), uint64(len(text))), text...)
	}
	return append(binary.BigEndian.AppendUint16(append(header, 0x74), uint16(len(text))), text...)
}
