package binlog

import (
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/google/uuid"
)

func TestOffsetsPassFourGigabytes(t *testing.T) {
	const limit = 1 << 32
	s := Stream{place: PlaceAt(Point{File: "binlog.000001", Offset: limit - 150})}
	for i, want := range []uint64{limit - 50, limit + 50, limit + 150} {
		s.pass(header{size: 100, end: uint32(want)}, uint32(i+1))
		if s.place.Offset != want || s.event.Offset != want-100 {
			t.Fatalf("event %d spans %d to %d, want it to end at %d", i, s.event.Offset, s.place.Offset, want)
		}
	}
	if s.place.Anchor != limit-50 || s.place.Sum != 2 {
		t.Errorf("got %+v, want the anchor at the last event that a dump can start at", s.place)
	}
}

func TestPointsAreInOrder(t *testing.T) {
	points := []Point{{}, {"b.000009", 4}, {"b.000009", 1 << 33}, {"b.999999", 4}, {"b.1000000", 4}}
	for i, p := range points {
		for j, q := range points {
			if p.Before(q) != (i < j) {
				t.Errorf("%v before %v is %t", p, q, p.Before(q))
			}
		}
	}
}

func TestGTIDSetsSurviveTheirText(t *testing.T) {
	const a, b = "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa", "bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb"
	gtid := func(source, tag string, n uint64) GTID {
		return GTID{Source: uuid.MustParse(source), Tag: tag, Number: n}
	}
	for _, c := range []struct {
		mariaDB    bool
		from, want string
		added      []GTID
	}{
		{false, "", a + ":1", []GTID{gtid(a, "", 1)}},
		{false, a + ":1-5,\n" + b + ":1", a + ":1-7:9-10:job:1-2," + b + ":1-2", []GTID{
			gtid(a, "", 6), gtid(a, "", 7), gtid(a, "", 9), gtid(b, "", 2), gtid(a, "job", 1), gtid(a, "job", 2), gtid(a, "", 10),
		}},
		{true, "0-1-5,2-1-9", "0-3-6,2-1-9,1-1-1", []GTID{{Server: 3, Number: 6}, {Domain: 1, Server: 1, Number: 1}}},
	} {
		set, err := ParseGTIDSet(c.from, c.mariaDB)
		if err != nil {
			t.Fatal(err)
		}
		for _, g := range c.added {
			set.Add(g)
		}
		set, err = ParseGTIDSet(string(set.Append(nil)), c.mariaDB)
		if err != nil {
			t.Fatal(err)
		}
		if got := string(set.Append(nil)); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func FuzzEvent(f *testing.F) {
	for _, kind := range []replication.EventType{
		replication.QUERY_EVENT, replication.UPDATE_ROWS_EVENTv2, replication.GTID_EVENT, replication.MARIADB_GTID_EVENT,
	} {
		f.Add(byte(kind), append([]byte{1, 0, 0, 0, 0, 0, 1, 0, 2, 0, 1}, make([]byte, 50)...))
	}
	f.Fuzz(func(t *testing.T, kind byte, body []byte) {
		var s Stream
		if s.take(header{kind: replication.EventType(kind)}, append(make([]byte, headerSize), body...)) != nil {
			return
		}
		if s.event.Type != replication.GTID_TAGGED_LOG_EVENT { // which is the library's to parse
			_, _ = s.event.Group()
		}
		_, _ = s.event.Query()
		_, _ = s.event.TableMap()
		if rows, err := s.event.Rows(); err == nil && rows.Change != Insert && len(rows.Before)*8 < rows.Columns {
			t.Fatalf("%d columns have a bitmap of %d bytes", rows.Columns, len(rows.Before))
		}
	})
}
