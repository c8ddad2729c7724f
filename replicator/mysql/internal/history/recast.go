package history

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	"rowrelay/replicator/mysql/internal/history/ddl"
	"rowrelay/schema"
)

// recasts reports whether values that change their form still mean the same, so
// that a target can cast its own and needs no copy.
func recasts(from, to schema.Type, strict bool) bool {
	switch {
	case from.Kind == schema.Int && (to.Kind == schema.Int || to.Kind == schema.Decimal):
		least, most := integerRange(from)
		return strict || holdsInteger(to, least) && holdsInteger(to, most)
	case hasLabels(from.Kind) && from.Kind == to.Kind:
		lost := func(label string) bool { return !slices.Contains(to.Labels, label) }
		// Only a strict server refuses two labels that its collation takes for one.
		return strict && keepsCharacters(from, to) && isSpelled(to) && !slices.ContainsFunc(from.Labels, lost)
	case hasLabels(from.Kind) && to.Kind == schema.Text:
		spelled := schema.Type{Base: "varchar", Length: longestSpelling(from)}
		return sameBytes(from.Charset, to.Charset) && isSpelled(from) && widensString(spelled, to)
	case from.Kind == schema.Text && to.Kind == schema.Text && !sameBytes(from.Charset, to.Charset):
		grows := largeBytes(from.Base) == 0 || largeBytes(to.Base) > largeBytes(from.Base)
		return keepsCharacters(from, to) && grows && widensString(from, to)
	}
	return false
}

// keepsCharacters holds for latin1 since each of its bytes is a character. Other sets may hold bytes that are none.
func keepsCharacters(from, to schema.Type) bool {
	return sameBytes(from.Charset, to.Charset) || from.Charset == "latin1" && to.Charset == "utf8mb4"
}

// isSpelled reports whether the text of a value tells its labels, since the server converts by that.
func isSpelled(t schema.Type) bool {
	return t.Charset != "binary" && (t.Kind == schema.Enum || !slices.Contains(t.Labels, ""))
}

func longestSpelling(t schema.Type) (characters int) {
	if t.Kind == schema.Set {
		return len([]rune(strings.Join(t.Labels, ",")))
	}
	for _, label := range t.Labels {
		characters = max(characters, len([]rune(label)))
	}
	return characters
}

func integerRange(t schema.Type) (least, most *big.Int) {
	one := big.NewInt(1)
	var limit *big.Int
	switch {
	case t.Kind == schema.Decimal:
		limit = new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Precision-t.Scale)), nil)
		least = new(big.Int).Sub(one, limit)
	case t.Unsigned:
		limit = new(big.Int).Lsh(one, uint(8*t.Length))
	default:
		limit = new(big.Int).Lsh(one, uint(8*t.Length-1))
		least = new(big.Int).Neg(limit)
	}
	if t.Unsigned {
		least = new(big.Int)
	}
	return least, limit.Sub(limit, one)
}

func holdsInteger(t schema.Type, n *big.Int) bool {
	least, most := integerRange(t)
	return least.Cmp(n) <= 0 && n.Cmp(most) <= 0
}

// recast returns a value in its new form, or nil if it has none.
func recast(v *schema.Value, from, to schema.Type) *schema.Value {
	if !recasts(from, to, true) {
		return nil
	}
	text := string(v.Data)
	switch {
	case from.Kind == schema.Int:
		if n, ok := new(big.Int).SetString(text, 10); !ok || !holdsInteger(to, n) {
			return nil
		}
	case hasLabels(from.Kind):
		text = spellMembers(text, from)
	default:
		text, _ = decode(text, from.Charset)
	}
	plain := session{server: &server{}, client: "utf8mb4", connection: "utf8mb4"}
	if data, exact := plain.constant(ddl.Literal{Form: ddl.String, Text: text}, to); exact {
		return valueOf(data)
	}
	return nil
}

// spellMembers returns the labels that an ENUM's number or a SET's mask stands for.
func spellMembers(data string, t schema.Type) string {
	n, _ := strconv.ParseUint(data, 10, 64)
	var members []string
	for i, label := range t.Labels {
		if t.Kind == schema.Enum && n == uint64(i)+1 || t.Kind == schema.Set && n&(1<<i) != 0 {
			members = append(members, label)
		}
	}
	return strings.Join(members, ",")
}
