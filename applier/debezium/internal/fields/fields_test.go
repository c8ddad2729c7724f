package fields

import (
	"encoding/base64"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"rowrelay/internal/property"
	"rowrelay/schema"
)

func TestDecimalsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var w Writer
	for range 3000 {
		want := new(big.Int).Lsh(big.NewInt(1+random.Int64N(3)), random.UintN(300))
		want.Add(want, big.NewInt(random.Int64N(3)-1))
		if random.IntN(2) == 0 {
			want.Neg(want)
		}
		out, err := w.writeUnscaled(nil, []byte(new(big.Rat).SetFrac(want, big.NewInt(1000)).FloatString(3)), 3)
		if err != nil {
			t.Fatal(err)
		}
		data, _ := base64.StdEncoding.DecodeString(strings.Trim(string(out), `"`))
		got := new(big.Int).SetBytes(data)
		if data[0] >= 0x80 {
			got.Sub(got, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
		}
		if padded := len(data) > 1 && int8(data[0]) == int8(data[1])>>7; padded || got.Cmp(want) != 0 {
			t.Fatalf("%s became %x", want, data)
		}
	}
}

func TestModesChooseTheMapping(t *testing.T) {
	price := schema.Type{Kind: schema.Decimal, Precision: 5, Scale: 2}
	moment := schema.Type{Kind: schema.Timestamp, Scale: 6}
	for _, c := range []struct {
		property, mode string
		of             schema.Type
		raw, want      string
	}{
		{"decimal.handling.mode", "precise", price, "12.34", `"BNI="`},
		{"decimal.handling.mode", "string", price, "12.34", `"12.34"`},
		{"decimal.handling.mode", "double", price, "12.30", `12.3`},
		{"time.precision.mode", "connect", moment, "1970-01-01 00:00:01.5", `1500`},
		{"time.precision.mode", "isostring", moment, "1970-01-01 00:00:01.5", `"1970-01-01T00:00:01.5Z"`},
		{"binary.handling.mode", "hex", schema.Type{Kind: schema.Bytes}, "\x00\xff", `"00ff"`},
	} {
		w := Writer{Modes: ReadModes(property.NewReader(map[string]string{c.property: c.mode}), TemporalModes)}
		mapping := w.Mapper(&schema.Table{}, Dialect{}).Map(schema.Column{Type: c.of})
		got, reason, err := w.Append(nil, &mapping, []byte(c.raw), "")
		if string(got) != c.want || reason != "" || err != nil {
			t.Errorf("with %s=%s, %q gives %s, %q, %v; want %s", c.property, c.mode, c.raw, got, reason, err, c.want)
		}
	}
}
