package connect

import (
	"fmt"
	"strings"
	"unicode/utf16"

	"rowrelay/internal/property"
)

func isAlphanumeric(unit uint16) bool {
	return 'a' <= unit && unit <= 'z' || 'A' <= unit && unit <= 'Z' || '0' <= unit && unit <= '9'
}

// respell replaces the characters of a name that fail a test, counting them as Java does.
func respell(name string, keeps func(at int, unit uint16) bool, replacement func(unit uint16) string) string {
	var spelled strings.Builder
	for at, unit := range utf16.Encode([]rune(name)) {
		if keeps(at, unit) {
			spelled.WriteByte(byte(unit))
		} else {
			spelled.WriteString(replacement(unit))
		}
	}
	return spelled.String()
}

func underscore(uint16) string { return "_" }

// TopicName replaces the characters that Kafka allows in no topic's name.
func TopicName(name string) string {
	return respell(name, func(_ int, unit uint16) bool { return isAlphanumeric(unit) || unit == '.' || unit == '-' }, underscore)
}

// ReadAdjustment returns what makes the names of schemas, or of fields, fit for Avro.
func ReadAdjustment(r property.Reader, name string) func(string) string {
	inSchema := strings.HasPrefix(name, "schema")
	keeps := func(at int, unit uint16) bool {
		return isAlphanumeric(unit) && (at > 0 || unit > '9') || unit == '.' && inSchema && at > 0
	}
	switch r.Choice(name, "none", "avro", "avro_unicode") {
	case "avro":
		return func(name string) string {
			if name != "" && '0' <= name[0] && name[0] <= '9' {
				name = "_" + name
			}
			return respell(name, keeps, underscore)
		}
	case "avro_unicode":
		return func(name string) string {
			return respell(name, keeps, func(unit uint16) string { return fmt.Sprintf("_u%04x", unit) })
		}
	}
	return func(name string) string { return name }
}
