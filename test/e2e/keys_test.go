package e2e

import (
	"fmt"
	"strings"
	"testing"

	"rowrelay/testenv"
)

// keyKind is a type, and two values of it.
type keyKind struct{ sql, first, second string }

var postgresKeys = []keyKind{
	{"time", "'00:00'", "'12:30:00.5'"},
	{"timetz", "'00:00+01'", "'00:00+02'"},
	{"timestamp", "'2024-01-01'", "'2024-01-01 00:00:00.5'"},
	{"timestamptz", "'2024-01-01'", "'1900-01-01'"},
	{"date", "'2024-01-01'", "'0001-01-01'"},
	{"numeric", "0.1", "1e30"},
	{"float8", "0.1", "2.2250738585072014e-308"},
	{"float4", "0.1", "16777216"},
	{"bool", "true", "false"},
	{"bit(3)", "B'001'", "B'100'"},
	{"bytea", "''", `'\x00ff'`},
	{"text", "'a'", "'A '"},
	{"uuid", "gen_random_uuid()", "gen_random_uuid()"},
	{"interval", "'1 day'", "'1 hour'"},
	{"inet", "'10.0.0.1'", "'::1'"},
	{"money", "1", "0.01"},
}

var mysqlKeys = []keyKind{
	{"time", "'00:00'", "'-838:59:59'"},
	{"time(2)", "'00:00'", "'12:30:00.5'"},
	{"datetime(3)", "'2024-01-01'", "'2024-01-01 00:00:00.5'"},
	{"timestamp", "'2024-01-01'", "'2001-01-01'"},
	{"date", "'2024-01-01'", "'1000-01-01'"},
	{"year", "0", "2024"},
	{"decimal(40,2)", "0.1", "1e30"},
	{"double", "0.1", "2.2250738585072014e-308"},
	{"float", "0.1", "16777216"},
	{"bit(9)", "1", "256"},
	{"enum('b','a','1')", "'a'", "'1'"},
	{"set('b','a','1')", "'a,b'", "''"},
	{"binary(2)", "''", "x'00ff'"},
	{"varchar(5) CHARACTER SET latin1", "'é'", "'b '"},
	{"bigint unsigned", "0", "18446744073709551615"},
}

func TestRowsAreFoundByEveryKindOfKey(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		each := func(script string) {
			var scripts []string
			for n, key := range byEngine(source, postgresKeys, mysqlKeys) {
				names := strings.NewReplacer("$t", fmt.Sprint("t", n), "$k", key.sql, "$a", key.first, "$b", key.second)
				scripts = append(scripts, names.Replace(script))
			}
			source.Exec(t, scripts...)
		}
		each(`CREATE TABLE $t (k $k, id int, n int, PRIMARY KEY (k, id));
			CREATE TABLE $t_alone (k $k PRIMARY KEY);
			INSERT INTO $t VALUES ($a, 1, 0), ($b, 1, 0), ($a, 2, 0), ($b, 2, 0), ($a, 3, 0), ($b, 3, 0);
			INSERT INTO $t_alone VALUES ($a), ($b)`)
		targets := everyTarget(t, testenv.Postgres(t), testenv.MySQL(t))
		node := startMirror(t, source, targets...)
		expectEqual(t, node, source, targets...)
		each("DELETE FROM $t WHERE id = 1; UPDATE $t SET id = -id WHERE id = 2; UPDATE $t SET n = 1; DELETE FROM $t_alone")
		expectEqual(t, node, source, targets...)
	})
}
