package cascade

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"unicode"

	"rowrelay/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEquality(t *testing.T) {
	for _, c := range []struct {
		collation, a, b string
		want            equality
	}{
		{"utf8mb4_0900_ai_ci", "José", "JOSE", equal},
		{"utf8mb4_0900_ai_ci", "a", "a ", unequal},
		{"utf8mb4_0900_ai_ci", "键", "键 ", unequal},
		{"utf8mb4_general_ci", "a", "A  ", equal},
		{"utf8mb4_general_ci", "Привет", "пРИВЕТ", equal},
		{"utf8mb4_general_ci", "注文", "顧客", unequal},
		{"utf8mb4_general_ci", "😀", "😁", undecided},
		{"utf8mb4_0900_as_cs", "a", "A", unequal},
		{"utf8mb4_0900_as_ci", "é", "e", undecided},
		{"utf8mb4_bin", "😀 ", "😀", equal},
		{"utf8mb4_0900_bin", "a ", "a", unequal},
		{"latin1_swedish_ci", "\xc4", "\\", undecided},
		{"utf8mb4_da_0900_ai_ci", "aa", "AA", undecided},
		{"utf16_bin", "\x20\x20", "", undecided},
	} {
		if got := collationNamed(c.collation).compare([]byte(c.a), []byte(c.b)); got != c.want {
			t.Errorf("%q and %q in %s: got %d, want %d", c.a, c.b, c.collation, got, c.want)
		}
	}
}

// samples are each known character, with only a few of the two largest scripts, and all pairs of letters, which find expansions.
func samples() (texts []string) {
	for r := range rune(0x10000) {
		if unicode.Is(scripts, r) && (r < 0x4e00 || r%64 == 0) {
			texts = append(texts, string(r))
		}
	}
	for a := 'a'; a <= 'z'; a++ {
		for b := 'a'; b <= 'z'; b++ {
			texts = append(texts, string(a)+string(b))
		}
	}
	return append(texts, "", "a  ", "A ", "a\t", "カー", "カア", "かあ")
}

// The server sorts the samples into classes of equal ones. What a collation claims to know of them has to agree.
func TestCollationsAgreeWithTheServers(t *testing.T) {
	for _, engine := range []testenv.Engine{testenv.EngineMySQL, testenv.EngineMariaDB} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			db := testenv.Shared(t, engine).NewDatabase(t)
			texts := samples()
			var rows []string
			for i, text := range texts {
				rows = append(rows, fmt.Sprintf("(%d, x'%x')", i, text))
			}
			db.Exec(t, "CREATE TABLE samples (id int, text varchar(9) CHARSET utf8mb4); "+
				"INSERT INTO samples VALUES "+strings.Join(rows, ","))
			column := "collation_name"
			if db.Server.Engine == testenv.EngineMariaDB {
				column = "full_collation_name"
			}
			for _, name := range db.Rows(t, "SELECT "+column+" FROM information_schema.collation_character_set_applicability") {
				if c := collationNamed(name); c.ascii || c.bytewise && strings.HasPrefix(name, "utf8mb4") {
					checkCollation(t, db, name, texts)
				}
			}
		})
	}
}

func checkCollation(t *testing.T, db *testenv.Database, name string, texts []string) {
	c := collationNamed(name)
	charset, _, _ := strings.Cut(name, "_")
	query := fmt.Sprintf("SELECT id, DENSE_RANK() OVER (ORDER BY CONVERT(text USING %s) COLLATE %s) FROM samples", charset, name)
	// Two samples that the server takes for equal must share a bucket, and the comparisons within a bucket must be right.
	first := map[int][]byte{}
	buckets := map[string][]int{}
	classes := map[int]int{}
	for _, row := range db.Rows(t, query) {
		var id, class int
		_, err := fmt.Sscanf(row, "%d|%d", &id, &class)
		must(t, err)
		text := []byte(texts[id])
		folded, known := c.fold(text)
		if !known || !c.unicode && !c.bytewise && !isASCII(text) {
			continue
		}
		if first[class] == nil {
			first[class] = text
		}
		if other, _ := c.fold(first[class]); !bytes.Equal(folded, other) {
			t.Errorf("%s: %q equals %q, which is in another bucket", name, text, first[class])
		}
		for _, other := range buckets[string(folded)] {
			got := c.compare(text, []byte(texts[other]))
			if got != undecided && (got == equal) != (classes[other] == class) {
				t.Errorf("%s: the answer %d on %q and %q is wrong", name, got, text, texts[other])
			}
		}
		buckets[string(folded)], classes[id] = append(buckets[string(folded)], id), class
	}
}
