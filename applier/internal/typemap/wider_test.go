package typemap_test

import (
	"testing"

	"rowrelay/applier/internal/typemap"
)

func TestWiderHoldsTheValuesOfBothColumns(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		engine            engine
		own, theirs, want string
	}{
		{onPostgres, "numeric(8,3)", "numeric(12,2)", "numeric(13,3)"},
		{onPostgres, "numeric(8,3)[]", "numeric(12,2)[]", "numeric(13,3)[]"},
		{onPostgres, "numeric(8,3)", "integer", "numeric(13,3)"},
		{onPostgres, "integer", "numeric(12,-3)", "numeric(15,0)"},
		{onPostgres, "numeric", "numeric(12,2)", "numeric"},
		{onPostgres, "numeric(20,3)", "real", ""},
		{onPostgres, "double precision", "real", "double precision"},
		{onPostgres, "timestamp(3) without time zone", "date", "timestamp(3) without time zone"},
		{onMySQL, "decimal(8,3)", "decimal(12,2)", "decimal(13,3)"},
		{onMySQL, "decimal(65,30)", "decimal(50,2)", ""},
		{onPostgres, "bigint", "integer", "bigint"},
		{onMySQL, "bigint", "int unsigned", "bigint"},
		{onMySQL, "int unsigned", "smallint", "decimal(10,0)"},
		{onMySQL, "datetime(6)", "datetime", "datetime(6)"},
		{onPostgres, "character varying", "character varying(4)", "character varying"},
		{onMySQL, "text CHARACTER SET utf8mb4", "varchar(4)", "text CHARACTER SET utf8mb4"},
		{onMySQL, "text CHARACTER SET utf8mb4", "varchar(20000)", ""},
		{onMySQL, "mediumtext CHARACTER SET utf8mb4", "text", "mediumtext CHARACTER SET utf8mb4"},
		{onMySQL, "mediumtext CHARACTER SET utf8mb4", "longtext", ""},
		{onMySQL, "varchar(10) CHARACTER SET utf8mb4", "varchar(50)", ""},
		{onMySQL, "varchar(50) CHARACTER SET utf8mb4", "varchar(50)", "varchar(50) CHARACTER SET utf8mb4"},
	} {
		got := offline[c.engine].Wider(&typemap.Column{Type: c.own}, typemap.Existing{Type: c.theirs})
		if got != c.want {
			t.Errorf("for %s and %s got %q, want %q", c.own, c.theirs, got, c.want)
		}
	}
}
