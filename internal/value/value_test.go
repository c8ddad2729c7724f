package value

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"rowrelay/testenv"
)

// parsers gives each parser's result as text.
var parsers = map[string]func(raw []byte) (string, error){
	"bit":    appended(func(dst, raw []byte) ([]byte, error) { return AppendBitText(dst, raw, 10) }),
	"packed": appended(AppendPackedBits),
	"timestamp": func(raw []byte) (string, error) {
		t, err := ParseTimestamp(raw)
		return fmt.Sprint(t, t.Real()), err
	},
	"time": func(raw []byte) (string, error) {
		micros, err := ParseTime(raw)
		return string(AppendTime(nil, micros, 3)), err
	},
	"timetz": func(raw []byte) (string, error) {
		micros, offset, err := ParseTimeTZ(raw)
		return fmt.Sprint(micros, offset), err
	},
	"interval": func(raw []byte) (string, error) {
		v, err := ParseInterval(raw)
		return fmt.Sprint(v), err
	},
	"array": func(raw []byte) (out string, err error) {
		err = WalkArray(raw, ',', func(token Token, text []byte) error {
			out += [...]string{Open: "(", Close: ")", Element: "<" + string(text) + ">", Null: "-"}[token]
			return nil
		})
		return out, err
	},
	"hstore": func(raw []byte) (out string, err error) {
		err = WalkHstore(raw, func(key, text []byte, null bool) { out += fmt.Sprintf("<%s|%s|%t>", key, text, null) })
		return out, err
	},
}

func appended(parse func(dst, raw []byte) ([]byte, error)) func([]byte) (string, error) {
	return func(raw []byte) (string, error) {
		out, err := parse([]byte("kept"), raw)
		return strings.TrimPrefix(string(out), "kept"), err
	}
}

const bad = "(malformed)"

var parseCases = [][3]string{
	{"bit", "\x02\x01", "1000000001"}, {"bit", "\x01", bad},
	{"packed", "1000000001", "\x02\x01"}, {"packed", "", ""}, {"packed", "2", bad},
	{"timestamp", "2024-02-29", "{0 2024 2 29 0} true"}, {"timestamp", "2023-02-29", "{0 2023 2 29 0} false"},
	{"timestamp", "0000-00-00 00:00:01.5", "{0 0 0 0 1500000} false"}, {"timestamp", "-infinity", "{-1 0 0 0 0} false"},
	{"timestamp", "0001-02-29 00:00:00+00 BC", "{0 0 2 29 0} true"}, {"timestamp", "2024-13-01", bad},
	{"timestamp", "2024-01-01 00:00:00+01", bad},
	{"time", "-838:59:59.25", "-838:59:59.250"}, {"time", "-00:00:00.001", "-00:00:00.001"}, {"time", "00:60:00", bad},
	{"timetz", "00:00:01-15:59:59", "1000000 -57599"}, {"timetz", "24:00:00+05:30", "86400000000 19800"}, {"timetz", "00:00:00", bad},
	{"interval", "1 year -2 mons +3 days -00:00:06.7", "{0 10 3 -6700000}"}, {"interval", "-1 days", "{0 0 -1 0}"},
	{"interval", "1 day", "{0 0 1 0}"}, {"interval", "-2562047788:00:54.775808", "{0 0 0 -9223372036854775808}"},
	{"interval", "infinity", "{1 0 0 0}"}, {"interval", "1 week", bad}, {"interval", "", bad},
	{"array", "{}", "()"}, {"array", `[0:1][1:2]={{a,NULL},{"NULL",""}}`, "((<a>-)(<NULL><>))"},
	{"array", `{"\\\"{,","\\"}`, `(<\"{,><\>)`},
	{"array", `{"a}`, bad}, {"array", "{a}}", bad}, {"array", "{a,}", bad}, {"array", "{{{{{{{1}}}}}}}", bad}, {"array", "", bad},
	{"hstore", "", ""}, {"hstore", `"a"=>NULL, "\""=>"NULL"`, `<a||true><"|NULL|false>`}, {"hstore", `"a"=>`, bad},
}

func TestParsers(t *testing.T) {
	for _, c := range parseCases {
		got, err := parsers[c[0]]([]byte(c[1]))
		if errors.Is(err, ErrMalformed) {
			got = bad
		}
		if got != c[2] {
			t.Errorf("%s %q gives %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestTimesAgreeWithPostgres(t *testing.T) {
	db := testenv.Postgres(t).NewDatabase(t)
	for _, row := range db.Rows(t, `SELECT d::text, d - '1970-01-01' FROM generate_series(0, 2147483493, 1000003) AS n,
		LATERAL (SELECT date '4714-11-24 BC' + n) AS x (d)`) {
		text, want, _ := strings.Cut(row, "|")
		if at, err := ParseTimestamp([]byte(text)); err != nil || !at.Real() || fmt.Sprint(at.UnixDays()) != want {
			t.Errorf("%s gives %v, %v; want day %s", text, at, err, want)
		}
	}
	for _, row := range db.Rows(t, `SELECT (make_interval(months => m, days => d) + u * interval '1 microsecond')::text, m, d, u
		FROM unnest('{0,1,-1,12,-25}'::int[]) m, unnest('{0,1,-1,2147483647}'::int[]) d, unnest('{0,1,-1,360000000010}'::bigint[]) u`) {
		text, want, _ := strings.Cut(row, "|")
		if v, err := ParseInterval([]byte(text)); err != nil || fmt.Sprintf("%d|%d|%d", v.Months, v.Days, v.Micros) != want {
			t.Errorf("%s gives %v, %v; want %s", text, v, err, want)
		}
	}
}

func FuzzParsers(f *testing.F) {
	for _, c := range parseCases {
		f.Add([]byte(c[1]))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		before := string(raw)
		for name, parse := range parsers {
			if _, err := parse(raw); err != nil && !errors.Is(err, ErrMalformed) || string(raw) != before {
				t.Errorf("%s %q: %v, leaving %q", name, before, err, raw)
			}
		}
	})
}

func TestMain(m *testing.M) { testenv.Main(m) }
