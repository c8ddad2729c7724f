package compare

import (
	"math"
	"regexp"
	"strings"
	"time"

	"rowrelay/testenv"
)

func same(text string) string { return text }

// mapping returns what turns a source's text into the target's, and what is then applied to both,
// where the two engines print one value differently.
func mapping(source, target testenv.Engine, from, to column) (convert, tidy func(string) string) {
	switch {
	case isMySQL(source) && target == testenv.EnginePostgres:
		return mysqlToPostgres(from), same
	case isMySQL(source) && target == EngineSQLite && from.base == "timestamp":
		return func(text string) string { return text + "+00:00" }, same
	case source == testenv.EnginePostgres && target == EngineSQLite:
		return postgresToSQLite(from), same
	case target == testenv.EngineMariaDB && floatBits[to.base] != 0: // which has no -0
		return func(text string) string {
			return substituting(map[string]string{"-0e+00": "0e+00"})(postgresToMySQL(from, to)(text))
		}, same
	case source == testenv.EnginePostgres && isMySQL(target):
		if to.base == "decimal" || to.base == "datetime" || to.base == "time" {
			return postgresToMySQL(from, to), trimFraction
		}
		return postgresToMySQL(from, to), same
	default:
		return same, same
	}
}

func trimFraction(text string) string {
	if !strings.Contains(text, ".") {
		return text
	}
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}

func substituting(substitutes map[string]string) func(string) string {
	return func(text string) string {
		if substitute, ok := substitutes[text]; ok {
			return substitute
		}
		return text
	}
}

var (
	booleanDigit = substituting(map[string]string{"t": "1", "f": "0"})
	plainMoney   = strings.NewReplacer("$", "", ",", "").Replace
)

func mysqlToPostgres(from column) func(string) string {
	switch from.base {
	case "time":
		return trimFraction
	case "date", "datetime":
		return func(text string) string { return postgresMoment(text, "") }
	case "timestamp":
		return func(text string) string { return postgresMoment(text, "+00") }
	default:
		return strings.NewReplacer("\x00", "\uFFFD").Replace
	}
}

func postgresMoment(text, zone string) string {
	if _, err := time.Parse(time.DateOnly, text[:len(time.DateOnly)]); err != nil {
		return "-infinity"
	}
	text = trimFraction(text) + zone
	if rest, ok := strings.CutPrefix(text, "0000"); ok {
		return "0001" + rest + " BC"
	}
	return text
}

func postgresToSQLite(from column) func(string) string {
	switch from.base {
	case "bool":
		return booleanDigit
	case "money":
		return plainMoney
	case "timestamptz":
		return strings.NewReplacer("+00", "+00:00").Replace
	default:
		return same
	}
}

func postgresToMySQL(from, to column) func(string) string {
	switch from.base {
	case "bool":
		return booleanDigit
	case "money":
		return plainMoney
	case "numeric":
		if to.base == "decimal" {
			return substituting(map[string]string{"NaN": "0"})
		}
	case "float4":
		return finiteFloat(math.MaxFloat32, 32)
	case "float8":
		return finiteFloat(math.MaxFloat64, 64)
	case "date":
		return clampedMoment("0001-01-01", "9999-12-31")
	case "timestamp", "timestamptz":
		return clampedMoment("0001-01-01 00:00:00", "9999-12-31 23:59:59")
	}
	return same
}

func finiteFloat(largest float64, bits int) func(string) string {
	return substituting(map[string]string{
		"NaN":  formatFloat(0, bits),
		"+Inf": formatFloat(largest, bits),
		"-Inf": formatFloat(-largest, bits),
	})
}

var fiveDigitYear = regexp.MustCompile(`^\d{5}`)

func clampedMoment(first, last string) func(string) string {
	return func(text string) string {
		switch {
		case text == "-infinity" || strings.HasSuffix(text, " BC"):
			return first
		case text == "infinity" || fiveDigitYear.MatchString(text):
			return last
		default:
			return strings.TrimSuffix(text, "+00")
		}
	}
}
