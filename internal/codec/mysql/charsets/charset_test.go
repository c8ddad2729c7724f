package charsets

import (
	"bytes"
	"encoding/hex"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"rowrelay/testenv"
)

var rewrite = flag.Bool("rewrite", false, "write differences.txt from the server's conversions")

func TestMain(m *testing.M) { testenv.Main(m) }

func named(t testing.TB, name string) *Charset {
	t.Helper()
	charset, err := Named(name)
	if err != nil {
		t.Fatal(err)
	}
	return charset
}

// candidates returns byte sequences that may be one character of a set: every
// one of one or two bytes, and the longer ones that are well formed.
func candidates(name string, maxBytes int) (codes [][]byte) {
	add := func(code ...byte) { codes = append(codes, code) }
	switch name {
	case "ucs2", "utf16", "utf16le":
		for n := range 1 << 16 {
			add(byte(n>>8), byte(n))
		}
		if name != "ucs2" {
			add(0xD8, 0xDB, 0xDC, 0xDF)
			add(0xDB, 0xD8, 0xDF, 0xDC)
		}
		return codes
	case "utf32":
		for n := 0; n <= utf8.MaxRune+100; n += 97 {
			add(0, byte(n>>16), byte(n>>8), byte(n))
		}
		return codes
	}
	for n := range 256 {
		add(byte(n))
	}
	for n := 0x8000; maxBytes > 1 && n <= 0xFFFF; n++ {
		add(byte(n>>8), byte(n))
	}
	for n := 0xA0A0; name == "ujis" || name == "eucjpms"; n++ {
		add(0x8F, byte(n>>8), byte(n))
		if n == 0xFFFF {
			break
		}
	}
	for n := 0; name == "gb18030" && n < 126*12600; n++ {
		if n < 40000 || n%997 == 0 || n/2 == 189000/2 || n == 188999 || n/10 == 123757 {
			add(0x81+byte(n/12600), '0'+byte(n/1260%10), 0x81+byte(n/10%126), '0'+byte(n%10))
		}
	}
	return codes
}

// serverConverts has the server convert each text, and gives nil where it finds one malformed.
func serverConverts(t *testing.T, db *testenv.Database, texts [][]byte, from, to string) [][]byte {
	t.Helper()
	list := make([]string, len(texts))
	for i, text := range texts {
		list[i] = fmt.Sprintf(`"%X"`, text)
	}
	// Where MySQL gives NULL for a malformed text, MariaDB repairs it.
	rows := db.Rows(t, fmt.Sprintf(`SELECT IF(HEX(CONVERT(UNHEX(h) USING %[1]s)) = h,
			HEX(CONVERT(CONVERT(UNHEX(h) USING %[1]s) USING %[2]s)), NULL)
		FROM JSON_TABLE(?, '$[*]' COLUMNS (n FOR ORDINALITY, h varchar(8) CHARACTER SET ascii PATH '$')) AS list ORDER BY n`, from, to),
		"["+strings.Join(list, ",")+"]")
	converted := make([][]byte, len(texts))
	for i, row := range rows {
		if row != testenv.Null {
			converted[i], _ = hex.DecodeString(row)
		}
	}
	return converted
}

// serverEncodes returns the server's code for each rune, or nil. The runes go as lines of one text.
func serverEncodes(t *testing.T, db *testenv.Database, name string, runes []rune) [][]byte {
	t.Helper()
	var text strings.Builder
	for _, r := range runes {
		text.WriteString(string(r) + "\n\r\n\r")
	}
	convert := func(text string) []byte {
		query := "SELECT HEX(CONVERT(CONVERT(UNHEX(?) USING utf8mb4) USING " + name + "))"
		code, _ := hex.DecodeString(db.Value(t, query, hex.EncodeToString([]byte(text))))
		return code
	}
	codes := bytes.Split(convert(text.String()), convert("\n\r\n\r"))
	question := convert("?")
	if len(codes) != len(runes)+1 {
		t.Fatalf("%d codes for %d runes", len(codes)-1, len(runes))
	}
	for i, r := range runes {
		if r != '?' && bytes.Equal(codes[i], question) {
			codes[i] = nil
		}
	}
	return codes
}

func testRunes() (runes []rune) {
	for r := rune(0); r <= utf8.MaxRune; r++ {
		if utf8.ValidRune(r) && (r <= lastOfBMP+2 || r%4099 == 0 || r == utf8.MaxRune) {
			runes = append(runes, r)
		}
	}
	return runes
}

// lossless reports whether the server's conversion of a code lost nothing. No
// legacy set has a question mark within a longer code, or but for gb18030 a U+FFFD.
func lossless(name string, code, text []byte) bool {
	_, isLegacy := legacySets[name]
	if !isLegacy {
		return text != nil && utf8.Valid(text)
	}
	return len(text) > 0 && utf8.Valid(text) && bytes.Count(text, []byte("?")) == bytes.Count(code, []byte("?")) &&
		(name == "gb18030" || !bytes.ContainsRune(text, utf8.RuneError))
}

func TestCharsetsConvertAsTheServerDoes(t *testing.T) {
	db := testenv.MySQL(t).NewDatabase(t)
	if *rewrite {
		rewriteDifferences(t, db)
		return
	}
	allRunes := testRunes()
	// No one-byte set reaches into the ideographs. Beyond the BMP, the server's tis620 drops a rune's high bits.
	fewRunes := slices.DeleteFunc(slices.Clone(allRunes), func(r rune) bool { return r >= 0x2800 && r < 0xF800 || r > lastOfBMP })
	const query = `SELECT CHARACTER_SET_NAME, MAXLEN FROM information_schema.CHARACTER_SETS WHERE CHARACTER_SET_NAME <> 'binary'`
	for _, row := range db.Rows(t, query) {
		name, maxBytes, _ := strings.Cut(row, "|")
		t.Run(name, func(t *testing.T) {
			charset := named(t, name)
			runes := allRunes
			if maxBytes == "1" {
				runes = fewRunes
			}
			if fmt.Sprint(charset.MaxBytes()) != maxBytes {
				t.Errorf("MaxBytes is %d, want %s", charset.MaxBytes(), maxBytes)
			}
			codes := candidates(name, charset.MaxBytes())
			distinct := map[string][]byte{}
			for i, want := range serverConverts(t, db, codes, name, "utf8mb4") {
				got, exact := charset.AppendUTF8(nil, codes[i])
				if exact != lossless(name, codes[i], want) || exact && !bytes.Equal(got, want) || !utf8.Valid(got) {
					t.Fatalf("%X gives %+q, exact %t; the server gives %+q", codes[i], got, exact, want)
				}
				key, keyExact := charset.AppendDistinct(nil, codes[i])
				if other, taken := distinct[string(key)]; taken || keyExact && !bytes.Equal(key, want) {
					t.Fatalf("as a key, %X gives %+q, as does %X", codes[i], key, other)
				}
				distinct[string(key)] = codes[i]
			}
			for i, want := range serverEncodes(t, db, name, runes)[:len(runes)] {
				got, exact := charset.AppendEncoded(nil, []byte(string(runes[i])))
				if exact != (want != nil) || exact && !bytes.Equal(got, want) {
					t.Fatalf("%U gives %X, exact %t; the server gives %X", runes[i], got, exact, want)
				}
			}
		})
	}
}

const differencesHeader = `# Where MySQL's character sets differ from the standard encodings in known.go.
# Written by: go test -run TestCharsetsConvertAsTheServerDoes -rewrite
# A run is first+count=to, in hex: from slots to runes for decode, the other way for encode. -1 is none.
`

func rewriteDifferences(t *testing.T, db *testenv.Database) {
	file := differencesHeader
	runes := testRunes()
	for _, name := range slices.Sorted(maps.Keys(legacySets)) {
		c := &tableCoder{legacySet: legacySets[name]}
		c.fillRunes()
		standard := slices.Clone(c.runes)
		codes := candidates(name, c.maxBytes)
		for i, text := range serverConverts(t, db, codes, name, "utf8mb4") {
			if slot, width := c.slot(codes[i]); width == len(codes[i]) && slot < len(c.runes) {
				c.runes[slot] = noRune
				if lossless(name, codes[i], text) {
					c.runes[slot], _ = utf8.DecodeRune(text)
				}
			}
		}
		file += runLines(name+" decode", standard, c.runes)
		c.fillSlots()
		inverse := slices.Clone(c.slots)
		for i, code := range serverEncodes(t, db, name, runes)[:len(runes)] {
			if r := runes[i]; r <= lastOfBMP {
				c.slots[r] = noSlot
				if code != nil {
					slot, _ := c.slot(code)
					c.slots[r] = int32(slot)
				}
			}
		}
		file += runLines(name+" encode", inverse, c.slots)
	}
	if err := os.WriteFile("differences.txt", []byte(file), 0o644); err != nil {
		t.Fatal(err)
	}
}

func runLines(prefix string, have, want []int32) (lines string) {
	var runs []string
	for i := 0; i < len(want); i++ {
		if have[i] == want[i] {
			continue
		}
		first, last := i, i
		for j := i + 1; j < len(want) && (want[i] < 0 && want[j] < 0 || want[i] >= 0 && want[j] == want[j-1]+1); j++ {
			if have[j] != want[j] {
				last = j
			}
		}
		runs = append(runs, fmt.Sprintf("%X+%X=%X", first, last-first+1, want[first]))
		i = last
	}
	for line := range slices.Chunk(runs, 8) {
		lines += prefix + " " + strings.Join(line, " ") + "\n"
	}
	return lines
}

func TestCharsetsDontAllocate(t *testing.T) {
	dst := make([]byte, 0, 256)
	for name, text := range map[string]string{"latin1": "Gr\xF6\xDFe", "sjis": "\x95\x5Cab", "utf16": "\x00a", "utf8mb4": "é"} {
		charset := named(t, name)
		text := []byte(text)
		if n := testing.AllocsPerRun(10, func() { charset.AppendUTF8(dst, text); charset.AppendDistinct(dst, text) }); n > 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func FuzzCharsets(f *testing.F) {
	f.Add([]byte("a\x81\x30\x81\x30\xED\xA0\x80\x8F\xA1"), []byte("\xEF\xBF\xBF00"))
	f.Add([]byte("\x5C"), []byte("\x81\x5F"))
	f.Fuzz(func(t *testing.T, a, b []byte) {
		for name, charset := range known {
			text, _ := charset.AppendUTF8(nil, a)
			keyA, exact := charset.AppendDistinct(nil, a)
			keyB, _ := charset.AppendDistinct(nil, b)
			back, _ := charset.AppendEncoded(nil, keyA)
			switch {
			case !utf8.Valid(text) || !utf8.Valid(keyA):
				t.Errorf("%s: %X gives malformed UTF-8", name, a)
			case bytes.Equal(keyA, keyB) != bytes.Equal(a, b):
				t.Errorf("%s: %X and %X merge", name, a, b)
			case exact && charset.maxBytes != 3 && !bytes.Equal(back, a):
				t.Errorf("%s: %X comes back as %X", name, a, back)
			}
		}
	})
}
