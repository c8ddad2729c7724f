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
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"rowrelay/internal/property"
	"rowrelay/schema"
)

// columnRules choose and mask columns, which they know as namespace.table.column. Keys are never filtered or masked.
type columnRules struct {
	includes func(column string) bool
	masks    []mask
	keys     []keyRule
}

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

type keyRule struct {
	table   *regexp.Regexp
	columns []*regexp.Regexp
}

var (
	lengthMask = regexp.MustCompile(`^column\.(mask\.with|truncate\.to)\.(\d{1,6})\.chars$`)
	hashMask   = regexp.MustCompile(`^column\.mask\.hash\.(v2\.)?([^.]+)\.with\.salt\.(.+)$`)
	hashes     = map[string]crypto.Hash{
		"MD5": crypto.MD5, "SHA-1": crypto.SHA1, "SHA-224": crypto.SHA224, "SHA-256": crypto.SHA256, "SHA-384": crypto.SHA384, "SHA-512": crypto.SHA512,
	}
)

func readColumnRules(r property.Reader) columnRules {
	rules := columnRules{includes: r.Selection("column")}
	for _, name := range r.Names() {
		if found := lengthMask.FindStringSubmatch(name); found != nil {
			length, _ := strconv.Atoi(found[2])
			rules.masks = append(rules.masks, mask{columns: r.Patterns(name), stars: found[1] == "mask.with", length: length})
		} else if found = hashMask.FindStringSubmatch(name); found != nil && hashes[strings.ToUpper(found[2])] != 0 {
			rules.masks = append(rules.masks, mask{columns: r.Patterns(name), hash: hashes[strings.ToUpper(found[2])], salt: found[3], serialized: found[1] == ""})
		} else if strings.HasPrefix(name, "column.mask.") || strings.HasPrefix(name, "column.truncate.") {
			r.Fail(name, "write column.mask.with.N.chars, column.truncate.to.N.chars or column.mask.hash.ALGORITHM.with.salt.SALT, with MD5, SHA-1 or a SHA-2")
		}
	}
	const keys = "message.key.columns"
	for rule := range strings.SplitSeq(r.Text(keys), ";") {
		colon := strings.LastIndexByte(rule, ':')
		if colon < 0 {
			if strings.TrimSpace(rule) != "" {
				r.Fail(keys, "write it like schema.table:column,column;schema.other:column")
			}
			continue
		}
		key := keyRule{table: r.Compile(keys, "(?i)"+strings.TrimSpace(rule[:colon]))}
		for name := range strings.SplitSeq(rule[colon+1:], ",") {
			key.columns = append(key.columns, r.Compile(keys, "(?i)"+strings.TrimSpace(name)))
		}
		rules.keys = append(rules.keys, key)
	}
	return rules
}

func (r *columnRules) keyPositions(definition *schema.Table) (positions []int) {
	for _, rule := range r.keys {
		for _, name := range rule.columns {
			for position, column := range definition.Columns {
				if rule.table.MatchString(definition.Name.String()) && name.MatchString(column.Name) && !slices.Contains(positions, position) {
					positions = append(positions, position)
				}
			}
		}
	}
	switch {
	case positions != nil:
		return positions
	case definition.PrimaryKey != nil:
		return definition.PrimaryKey
	}
	return definition.Key
}

// mask applies the first mask for a column. Only text can have one.
func (e *Encoder) mask(c *column, name string, declared schema.Column) {
	at := slices.IndexFunc(e.masks, func(m mask) bool { return m.columns.Match(name) })
	if at < 0 || c.schema.Type != "string" {
		return
	}
	m, write := e.masks[at], c.write
	if m.stars || m.hash != 0 {
		c.schema.Parameters.Masked = "true"
	} else {
		c.schema.Parameters.Truncated = strconv.Itoa(m.length)
	}
	if m.stars {
		stars := quote(strings.Repeat("*", m.length))
		c.null, c.substitute, c.filler, c.placeholder = stars, stars, stars, stars
	}
	c.write = func(dst, raw []byte) ([]byte, error) {
		plain, err := write(nil, raw)
		if err != nil {
			return dst, err
		}
		var text string
		_ = json.Unmarshal(plain, &text) // a mapping wrote it
		return e.types.appendText(dst, []byte(m.apply(text, declared.Type.Length))), nil
	}
}

func (m mask) apply(text string, longest int) string {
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
