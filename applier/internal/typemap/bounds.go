package typemap

import (
	"bytes"
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"rowrelay/schema"
)

var (
	integerBits  = map[string]uint{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "integer": 32, "bigint": 64}
	plainNumeral = regexp.MustCompile(`^-?0*(\d*)(?:\.\d*)?$`)
)

// Bound returns what refuses converted data that is too large for a user's column. [Target.Adopt] leaves that to
// the server, which a check can't always ask. It never refuses what the server would take, and is nil if there is no bound.
func (t Target) Bound(existing Existing) func(data []byte) error {
	if t.Engine == SQLite || existing.Type == "" {
		return nil
	}
	into := existing.postgresType()
	if t.Engine.isMySQL() {
		into = parseMySQLType(existing)
	}
	unsigned := strings.Contains(into.Native, " unsigned")
	switch {
	case into.Kind == schema.Int && integerBits[into.Base] > 0:
		return integerBound(integerBits[into.Base], unsigned)
	case into.Kind == schema.Decimal && into.Precision > 0 && into.Scale <= into.Precision:
		return digitBound(into.Precision-into.Scale, unsigned)
	case t.Engine == Postgres:
	case into.Kind == schema.Bits:
		return integerBound(uint(into.Length), true)
	case into.Kind == schema.Bytes:
		return byteBound(&into)
	case into.Kind == schema.TimestampTZ:
		return t.timestampBound()
	}
	return nil
}

func integerBound(bits uint, unsigned bool) func([]byte) error {
	least, beyond := new(big.Int), new(big.Int).Lsh(big.NewInt(1), bits)
	if !unsigned {
		least.Neg(beyond.Rsh(beyond, 1))
	}
	return func(data []byte) error {
		n, isInteger := new(big.Int).SetString(string(data), 10)
		if isInteger && (n.Cmp(least) < 0 || n.Cmp(beyond) >= 0) {
			return errOutOfRange
		}
		return nil
	}
}

func digitBound(wholeDigits int, unsigned bool) func([]byte) error {
	return func(data []byte) error {
		parts := plainNumeral.FindSubmatch(data)
		negative := bytes.HasPrefix(data, []byte("-")) && bytes.ContainsAny(data, "123456789")
		if parts != nil && (len(parts[1]) > wholeDigits || unsigned && negative) {
			return errOutOfRange
		}
		return nil
	}
}

func byteBound(into *schema.Type) func([]byte) error {
	limit := map[string]int{"binary": into.Length, "varbinary": into.Length, "tinyblob": 1<<8 - 1, "blob": 1<<16 - 1, "mediumblob": 1<<24 - 1}
	most, bounded := limit[into.Base]
	if !bounded {
		return nil
	}
	return func(data []byte) error {
		if len(data) > most {
			return fmt.Errorf("the value is longer than the column's %d bytes", most)
		}
		return nil
	}
}

var timestampText = regexp.MustCompile(`^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`)

// timestampBound lets the zero date pass.
func (t Target) timestampBound() func([]byte) error {
	const first, widenedInMariaDB = "1970-01-01 00:00:00", 110500
	last := "2038-01-19 03:14:07"
	if t.Engine == MariaDB && t.Version >= widenedInMariaDB {
		last = "2106-02-07 06:28:15"
	}
	return func(data []byte) error {
		moment := string(timestampText.Find(data))
		if moment != "" && !strings.HasPrefix(moment, "0000-00-00") && (moment < first || moment > last) {
			return errOutOfRange
		}
		return nil
	}
}
