package typemap_test

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
)

// readers have the SQL by which a server tells what a column holds, in terms of @. An entry for a type goes before that for its aspect.
var readers = map[engine]map[string]string{
	onPostgres: {
		"truth": "@::int", "money": "@::numeric", "hex": "encode(@, 'hex')", "hstore": "hstore_to_json(@)",
		"bit value": "(lpad(@::text, 64, '0')::bit(64))::bigint", "seconds": "extract(epoch FROM @)",
		"moment": "@::timestamp", "address": "abbrev(@::inet)", "mac": "replace(replace(@::text, ':ff:fe', ''), ':', '')",
		"array": "to_json(@)", "numbers": "to_json(@::text[])", "hexes": "to_json(@::text[])",
		"shape": "ST_AsEWKT(@::geometry)", "on earth": "ST_AsEWKT(@::geometry)",
		"lseg": "ST_AsEWKT(ST_MakeLine(@[0]::geometry, @[1]::geometry))",
		"path": "ST_AsEWKT(CASE WHEN isopen(@) THEN @::geometry ELSE ST_AddPoint(@::geometry, ST_StartPoint(@::geometry)) END)",
	},
	onMySQL: {
		"hex": "LOWER(HEX(@))", "bit value": "@ + 0", "seconds": "TIME_TO_SEC(@)", "moment": "CAST(@ AS DATETIME)",
		"date": "CONCAT(@, ' 00:00:00')", "year": "@ + 0",
		"shape":    "CONCAT('SRID=', ST_SRID(@), ';', ST_AsText(@, 'axis-order=long-lat'))",
		"on earth": "CONCAT('SRID=', ST_SRID(@), ';POINT(', ST_Longitude(@), ' ', ST_Latitude(@), ')')",
	},
	onMariaDB: {
		"hex": "LOWER(HEX(@))", "bit value": "@ + 0", "seconds": "TIME_TO_SEC(@)", "moment": "CAST(@ AS DATETIME)",
		"date": "CONCAT(@, ' 00:00:00')", "year": "@ + 0",
		"shape": "CONCAT('SRID=', ST_SRID(@), ';', ST_AsText(@))",
	},
	onSQLite: {},
}

// reader gives a value of SQLite's with its storage class.
func (c userColumn) reader(on engine) string {
	if on == onSQLite {
		const read = "typeof(@) || ' ' || iif(typeof(@) = 'blob', lower(hex(@)), iif(typeof(@) = 'real', printf('%!.17g', @), @))"
		return strings.ReplaceAll(read, "@", c.Name)
	}
	read := strings.ReplaceAll(cmp.Or(readers[on][c.declared], readers[on][c.aspect], "@"), "@", c.Name)
	if on == onPostgres {
		return "(" + read + ")::text"
	}
	return "CAST(" + read + " AS CHAR)"
}

// expected returns what a column of an aspect must hold for a value, or false if it can't be right with any.
func (v sourceValue) expected(aspect string, on engine) (string, bool) {
	first := func(aspects ...string) string {
		for _, one := range aspects {
			if meaning, has := v.means[one]; has {
				return meaning
			}
		}
		return none
	}
	want := first(aspect)
	switch aspect {
	case "digits", "label":
		want = first(aspect, "text")
	case "itself":
		want = first("text")
	case "truth":
		want = first("truth", "number")
	case "numbers":
		want = first("numbers", "array")
	case "on earth":
		want = first("shape")
		if want != none && !strings.HasPrefix(want, "SRID") {
			want = "SRID=4326;" + want
		}
	case "bit value":
		// PostgreSQL reads a text as zeros and ones.
		if on == onPostgres && v.isText {
			n, isBits := new(big.Int).SetString(first("bit text"), 2)
			want = none
			if isBits {
				want = n.String()
			}
		}
	case "bit text":
		if n, isWhole := new(big.Int).SetString(first("bit value"), 10); want == none && isWhole && n.Sign() >= 0 && !v.isText {
			want = n.Text(2)
		}
	case "hexes":
		var elements []string
		if want == none && json.Unmarshal([]byte(first("array")), &elements) == nil {
			return inJSON(elements, func(element string) string { return fmt.Sprintf(`\x%x`, element) }, first("array")), true
		}
	}
	switch want {
	case "(its text)":
		if aspect == "json" {
			return `"` + v.means["text"] + `"`, true
		}
		return strings.ToLower(v.means["text"]), true
	case "(its bytes)":
		return hex.EncodeToString([]byte(v.raw)), true
	case "(its bits)":
		n, _ := new(big.Int).SetString(v.means["hex"], 16)
		return fmt.Sprintf("%0*b", 4*len(v.means["hex"]), n), true
	}
	return want, want != none
}

func inJSON(elements []string, each func(string) string, original string) string {
	if strings.Contains(original, "null") {
		return original
	}
	all := []string{}
	for _, element := range elements {
		all = append(all, each(element))
	}
	list, _ := json.Marshal(all)
	return string(list)
}

var pointInParentheses = regexp.MustCompile(`\(([-\d. ]+)\)`)

// agrees compares two readings by what they mean.
func agrees(aspect, got, want string) bool {
	switch aspect {
	case "number", "truth", "bit value", "seconds":
		a, aOK := new(big.Rat).SetString(got)
		b, bOK := new(big.Rat).SetString(want)
		return got == want || got+"inity" == want || aOK && bOK && a.Cmp(b) == 0
	case "list":
		return inJSON(slices.DeleteFunc(strings.Split(got, ","), func(label string) bool { return label == "" }), strings.Clone, "") == want
	case "json", "array", "numbers", "hexes", "hstore", "vector":
		return agrees("number", got, want) || strings.ReplaceAll(got, " ", "") == strings.ReplaceAll(want, " ", "")
	case "shape", "on earth":
		plain := func(ewkt string) string {
			ewkt = strings.NewReplacer("SRID=0;", "", " Z ", "").Replace(ewkt)
			return pointInParentheses.ReplaceAllString(strings.ReplaceAll(pointInParentheses.ReplaceAllString(ewkt, "$1"), "POINT(",
				"POINT"), "$1")
		}
		return strings.TrimRight(plain(got), ")") == strings.TrimRight(plain(want), ")")
	}
	return got == want
}

// agreesInSQLite judges a value by its storage class. One with the column's aspect may stay text only if it is text.
func (v sourceValue) agreesInSQLite(aspect, reading string, strict bool) bool {
	class, got, _ := strings.Cut(reading, " ")
	holds := func(aspect string) bool {
		want, has := v.expected(aspect, onSQLite)
		return has && agrees(aspect, got, want)
	}
	_, hasAspect := v.expected(aspect, onSQLite)
	_, isDocument := v.means["json"]
	isWritten := v.means["hex"] == hex.EncodeToString([]byte(v.means["text"]))
	switch {
	case class == "blob":
		return holds("hex")
	case class != "text":
		return holds("number") && (aspect != "hex" || !hasAspect || isWritten)
	case aspect == "json" && isDocument && strings.ContainsAny(v.means["json"][:1], "[{tf"):
		return holds("json")
	case aspect == "hex" && hasAspect && !isWritten, aspect == "number" && hasAspect && !strings.ContainsAny(got, "NI"):
		return false
	}
	got = strings.TrimSuffix(strings.TrimSuffix(got, ":00"), "+00")
	text := strings.TrimSuffix(strings.TrimSuffix(v.means["text"], ":00"), "+00")
	if want, has := v.means[aspect]; has && aspect == "digits" {
		text = want
	}
	return got == text || got == v.means["label"] || strings.TrimSuffix(got,
		":00") == text || !strict && aspect != "digits" && holds("number")
}
