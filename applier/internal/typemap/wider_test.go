package typemap_test

import (
	"testing"

	"rowrelay/applier/internal/typemap"
)

func TestWiderHoldsTheValuesOfBothColumns(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		engine            typemap.Engine
		own, theirs, want string
	}{
		{typemap.Postgres, "numeric(8,3)", "numeric(12,2)", "numeric(13,3)"},
		{typemap.Postgres, "numeric(8,3)[]", "numeric(12,2)[]", "numeric(13,3)[]"},
		{typemap.Postgres, "numeric(8,3)", "integer", "numeric(13,3)"},
		{typemap.Postgres, "integer", "numeric(12,-3)", "numeric(15,0)"},
		{typemap.Postgres, "numeric", "numeric(12,2)", "numeric"},
		{typemap.Postgres, "numeric(20,3)", "real", ""},
		{typemap.Postgres, "double precision", "real", "double precision"},
		{typemap.Postgres, "timestamp(3) without time zone", "date", "timestamp(3) without time zone"},
		{typemap.MySQL, "decimal(8,3)", "decimal(12,2)", "decimal(13,3)"},
		{typemap.MySQL, "decimal(65,30)", "decimal(50,2)", ""},
		{typemap.Postgres, "bigint", "integer", "bigint"},
		{typemap.MySQL, "bigint", "int unsigned", "bigint"},
		{typemap.MySQL, "int unsigned", "smallint", "decimal(10,0)"},
		{typemap.MySQL, "datetime(6)", "datetime", "datetime(6)"},
		{typemap.Postgres, "character varying", "character varying(4)", "character varying"},
		{typemap.MySQL, "text CHARACTER SET utf8mb4", "varchar(4)", "text CHARACTER SET utf8mb4"},
		{typemap.MySQL, "text CHARACTER SET utf8mb4", "varchar(20000)", ""},
		{typemap.MySQL, "mediumtext CHARACTER SET utf8mb4", "text", "mediumtext CHARACTER SET utf8mb4"},
		{typemap.MySQL, "mediumtext CHARACTER SET utf8mb4", "longtext", ""},
		{typemap.MySQL, "varchar(10) CHARACTER SET utf8mb4", "varchar(50)", ""},
		{typemap.MySQL, "varchar(50) CHARACTER SET utf8mb4", "varchar(50)", "varchar(50) CHARACTER SET utf8mb4"},
	} {
		got := typemap.Target{Engine: c.engine}.Wider(&typemap.Column{Type: c.own}, typemap.Existing{Type: c.theirs})
		if got != c.want {
			t.Errorf("for %s and %s got %q, want %q", c.own, c.theirs, got, c.want)
		}
	}
}
