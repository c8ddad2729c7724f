package naming_test

import (
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/applier/internal/sqltarget/sqltest"
	"rowrelay/schema"
)

// Earlier releases have stored these.
func TestNamesStayAsTheyAre(t *testing.T) {
	names := sqltest.Open(t, applier.DatabaseOptions{}).Store.Names()
	for got, want := range map[string]string{
		names.Spare(naming.Staging, 7).Local:       "_rowrelay_staging_cfefc3918a30_7",
		names.Spare(naming.Displaced, 7).Local:     "_rowrelay_parked_cfefc3918a30_7",
		names.Lock():                               "_rowrelay_d60cd194573a",
		names.LoaderLock(1):                        "_rowrelay_7f9504b30f97",
		names.NameKey(schema.Name{Local: "Items"}): "cbb02e0979e31f6e57031a2e78ce0b73",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
