package config

import (
	"errors"
	"testing"

	"rowrelay/internal/fault"
)

func TestMaskPutsReferencesBack(t *testing.T) {
	for name, value := range map[string]string{"USER_NAME": "ann", "PW": "postgres", "HOST": "DB1.example"} {
		t.Setenv(name, value)
	}
	allowance := Node{AllowedVariables: Addresses{"*"}}.Allowance()
	mask := fromAPI(allowance, "postgres://${USER_NAME}:${PW}@${HOST}/d", Target{}).Mask()
	cause := errors.New(`postgres at db1.example refuses "ann", and cannot reach db1.examples`)
	got := mask.Error(fault.Setup(cause, `run: GRANT x TO "ann"`))
	const cure = `run: GRANT x TO "${USER_NAME}"`
	const want = `postgres at ${HOST} refuses "${USER_NAME}", and cannot reach db1.examples; ` + cure
	if got.Error() != want || fault.Of(got).Cure != cure || !errors.Is(got, cause) {
		t.Errorf("got %v", got)
	}
}

func TestMaskLeavesCuresWhole(t *testing.T) {
	for name, value := range map[string]string{"SHOP": "shop", "HOST": "db1.example", "HOOK": "dummy-path"} {
		t.Setenv(name, value)
	}
	const source = "mysql://${SHOP}@${HOST}/${SHOP}_live"
	const text = "shop at db1.example: shop_copy, my-shop, shopé, shop_live, /dummy-path"
	target := Target{URL: "https://${HOST}/${HOOK}"}
	own := Pipeline{Source: Source{URL: source}, Targets: []Target{target}}
	confined := fromAPI(Node{AllowedVariables: Addresses{"*"}}.Allowance(), source, target)
	for want, p := range map[string]Pipeline{
		"shop at db1.example: shop_copy, my-shop, shopé, shop_live, /${HOOK}":   own,
		"${SHOP} at ${HOST}: shop_copy, my-shop, shopé, ${SHOP}_live, /${HOOK}": confined,
	} {
		mask := p.Mask()
		if got := mask.Text(mask.Text(text)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
