package fields

import (
	"cmp"
	"encoding/hex"
	"strings"

	"rowrelay/internal/property"
)

// Modes are the settings that choose among the mappings of a type.
type Modes struct {
	// Faithful says to lose or alter what Debezium does.
	Faithful bool
	// PlainDecimals writes a decimal as a number, and not in base 64.
	PlainDecimals bool
	// TinyIntOneIsBoolean stands for Debezium's TinyIntOneToBooleanConverter.
	TinyIntOneIsBoolean bool
	// Unavailable marks an unchanged value that the source left out.
	Unavailable string

	decimal, temporal, binary string
	textIntervals, hstoreMaps bool
	preciseUnsigned           bool
	unknownTypes              bool
	// adjustYears moves the years below 100 to 1970 to 2069, in a faithful format.
	adjustYears bool
}

// TemporalModes are the values of time.precision.mode.
var TemporalModes = []string{"adaptive", "adaptive_time_microseconds", "connect", "microseconds", "nanoseconds", "isostring"}

// ReadModes returns the faithful modes that a connector's properties describe.
// temporal are the values that the connector allows for time.precision.mode, its default first.
func ReadModes(r property.Reader, temporal []string) Modes {
	m := Modes{
		Faithful:        true,
		temporal:        r.Choice("time.precision.mode", temporal...),
		decimal:         r.Choice("decimal.handling.mode", "precise", "double", "string"),
		binary:          r.Choice("binary.handling.mode", "bytes", "base64", "base64-url-safe", "hex"),
		textIntervals:   r.Choice("interval.handling.mode", "numeric", "string") == "string",
		hstoreMaps:      r.Choice("hstore.handling.mode", "json", "map") == "map",
		preciseUnsigned: r.Choice("bigint.unsigned.handling.mode", "long", "precise") == "precise",
		unknownTypes:    r.Bool("include.unknown.datatypes", false),
		adjustYears:     r.Bool("enable.time.adjuster", true),
		Unavailable:     cmp.Or(r.Text("unavailable.value.placeholder", "toasted.value.placeholder"), "__debezium_unavailable_value"),
	}
	if digits, inHex := strings.CutPrefix(m.Unavailable, "hex:"); inHex {
		decoded, err := hex.DecodeString(digits)
		m.Unavailable = string(decoded)
		if err != nil {
			r.Fail("unavailable.value.placeholder", `what follows "hex:" is no run of hex digits`)
		}
	}
	for _, name := range r.List("converters") {
		class := r.Text(name + ".type")
		m.TinyIntOneIsBoolean = strings.HasSuffix(class, ".TinyIntOneToBooleanConverter")
		if !m.TinyIntOneIsBoolean {
			const problem = "the class %q of %s is not supported; of the custom converters only TinyIntOneToBooleanConverter is"
			r.Fail("converters", problem, class, name)
		}
		r.Refuse(name+".selector", "leave it out, and every TINYINT(1) is a boolean")
		r.Refuse(name+".length.checker", "leave it out, and every TINYINT(1) is a boolean", "true")
	}
	return m
}
