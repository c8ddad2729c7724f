package ddl

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

var mysql84 = Dialect{Version: 80402}

var summaries = map[string]string{
	"CREATE DEFINER=`a`@`%` TRIGGER x BEFORE INSERT ON t FOR EACH ROW DROP TABLE t": "0 []",
	"/*!50001 CREATE ALGORITHM=MERGE */ /*!50001 VIEW v AS SELECT 1 */":             "0 []",
	"RENAME USER a TO b":                                         "0 []",
	"ANALYZE TABLE t":                                            "0 []",
	"/*!99999 DROP TABLE t */":                                   "0 []",
	"/*M!100000 DROP TABLE t */":                                 "0 []",
	"-- x\n# y\n/*!40000 DROP TABLE d.1e1, `a.b`*/;":             "5 [d.1e1 a.b]",
	"RENAME TABLES a TO d . b, c WAIT 1 TO .e, f NOWAIT TO g":    "4 [a d.b c e f g]",
	"LOAD DATA INFILE 'into' INTO TABLE d.t":                     "1 [d.t]",
	"SELECT `d`.`f`(1)":                                          "1 []",
	"INSERT INTO t VALUES " + strings.Repeat("(1),", 9999):       "1 [t]",
	"ALTER TABLE t ADD a NOVELTY(3), RENAME u":                   "3 [t] unparsed",
	"ALTER TABLE t ADD a INT(" + strings.Repeat("9", 99) + ".5)": "3 [t] unparsed",
	"CREATE TABLE t (a INT) AS VALUES ROW(1)":                    "2 [t] unparsed",
	"CREATE TABLE t (a INT) START TRANSACTION":                   "2 [t]",
	"CREATE FULLTEXT INDEX i ON d.t (a) WITH PARSER ngram":       "3 [d.t]",
}

func TestKindsAndNames(t *testing.T) {
	var parser Parser
	for text, want := range summaries {
		s := parser.Parse(text, mysql84)
		got := fmt.Sprint(s.Kind, s.Tables)
		if s.Unparsed != nil {
			got += " unparsed"
		}
		if got != want {
			t.Errorf("%.80s: got %s, want %s", text, got, want)
		}
	}
}

func TestLongStatementIsReadWhole(t *testing.T) {
	s := new(Parser).Parse("ALTER TABLE t ADD e ENUM("+strings.Repeat("'a',", 4999)+"'z') NOT NULL", mysql84)
	if s.Unparsed != nil || len(s.Changes[0].Column.Labels) != 5000 || !s.Changes[0].Column.NotNull {
		t.Errorf("got %.200v", s)
	}
}

const someStatus = "\x01\x04\x00\x00\x00\x00\x00\x00\x00" + "\x04\x08\x00\x09\x00\xff\x00" + "\x05\x03UTC" + "\x0b\x01u\x02ho" +
	"\x0c\x02a\x00bc\x00" + "\x0d\x3f\x42\x0f" + "\x10\x00"

func TestStatus(t *testing.T) {
	want := Status{Mode: ANSIQuotes, Client: 8, Connection: 9, Server: 255, TimeZone: "UTC", Microseconds: 999999, OldTimestamps: true}
	if got, err := ParseStatus([]byte(someStatus+"\x63new"), false); !reflect.DeepEqual(got, want) || !errors.Is(err, ErrUnknownStatus) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := ParseStatus([]byte(someStatus[:len(someStatus)-1]), false); err == nil || errors.Is(err, ErrUnknownStatus) {
		t.Errorf("a short value gave %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for text := range summaries {
		f.Add(text[:min(len(text), 200)], false, uint64(0))
	}
	f.Add(`CREATE TABLE t (a SET('x', b'1') DEFAULT _latin1 'x' REFERENCES p (a),
		CONSTRAINT c UNIQUE ((a + 1), a(2)) USING HASH) ENGINE = x`, true, uint64(0))
	f.Add(`ALTER TABLE "t" CHANGE a b INT SERIAL DEFAULT VALUE KEY FIRST, DROP KEY k, ALTER c SET DEFAULT -1.5e3`, false,
		uint64(ANSIQuotes))
	var parser Parser
	f.Fuzz(func(t *testing.T, text string, mariaDB bool, mode uint64) {
		dialect := Dialect{MariaDB: mariaDB, Version: 80402, Mode: Mode(mode)}
		s := parser.Parse(text, dialect)
		if kind := KindOf(text, dialect); kind != s.Kind {
			t.Errorf("its kind is both %d and %d", kind, s.Kind)
		}
		if (s.Kind == CreateTable || s.Kind == AlterTable) && len(s.Tables) != 1 || s.Kind == RenameTables && len(s.Tables)%2 != 0 {
			t.Errorf("kind %d has the tables %v", s.Kind, s.Tables)
		}
		Literals(text, dialect)
	})
}

func FuzzParseStatus(f *testing.F) {
	f.Add([]byte(someStatus))
	f.Add([]byte("\x00\x00\x00\x00\x01\x82\x04\x01\x00\x00\x00\x00\x00\x00\x00\x83\x01\x2d\x00\x00\x09"))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, mariaDB := range []bool{false, true} {
			if s, _ := ParseStatus(data, mariaDB); len(s.TimeZone) > len(data) {
				t.Errorf("a time zone of %q", s.TimeZone)
			}
		}
	})
}
