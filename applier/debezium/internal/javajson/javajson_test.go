package javajson

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestFloatsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 3000 {
		want := math.Ldexp(random.NormFloat64(), (random.IntN(2000)-1000)>>random.IntN(8))
		out := AppendFloat(nil, want, 64)
		if got, _ := strconv.ParseFloat(strings.Trim(string(out), `"`), 64); got != want || !json.Valid(out) {
			t.Fatalf("%v became %s", want, out)
		}
	}
}

func TestMembersAreSplitOnlyAtTheTop(t *testing.T) {
	got := Members(nil, []byte(`{"a":[1,{"b":2}],"c\",":"}"}`))
	if joined := string(bytes.Join(got, []byte(" | "))); joined != `"a" | [1,{"b":2}] | "c\"," | "}"` {
		t.Errorf("got %s", joined)
	}
}
