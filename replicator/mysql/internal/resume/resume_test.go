package resume_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/google/uuid"

	"rowrelay/internal/mydb"
	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/position"
	"rowrelay/replicator/mysql/internal/resume"
	"rowrelay/replicator/mysql/internal/server"
)

// fakeServer serves any dump by GTIDs, and fails one by file and offset with its refusal.
type fakeServer struct {
	resume.Server
	identity string
	refusal  error
	// file is its only binlog file.
	file string
	// has says that it has committed the log's transactions, and purged that they came before that file.
	has, purged bool
}

func (f fakeServer) Info() server.Info {
	return server.Info{Database: "shop", Identity: f.identity, GTIDs: true}
}

func (f fakeServer) OpenBinlog(_ context.Context, request binlog.Request) (*binlog.Stream, error) {
	if request.After == nil && f.refusal != nil {
		return nil, f.refusal
	}
	return &binlog.Stream{}, nil
}

func (f fakeServer) BinlogFiles(context.Context) ([]binlog.Point, error) {
	return []binlog.Point{{File: f.file, Offset: 1000}}, nil
}

func (f fakeServer) HasGTIDs(context.Context, binlog.GTIDSet) (bool, error) { return f.has, nil }

func (f fakeServer) HasPurged(context.Context, binlog.GTIDSet, string) (bool, error) {
	return f.purged, nil
}

func TestResume(t *testing.T) {
	gone := &mysql.MySQLError{Number: mydb.ErrBinlog}
	for name, c := range map[string]struct {
		server fakeServer
		want   string
	}{
		"the same server":                {fakeServer{identity: "own"}, "by offset"},
		"another event at the position":  {fakeServer{identity: "own", refusal: binlog.ErrDiverged}, "went back"},
		"a binlog that ends too early":   {fakeServer{identity: "own", refusal: gone, file: "b.1"}, "went back"},
		"a file that can't be read":      {fakeServer{identity: "own", refusal: gone, file: "b.2"}, "lost"},
		"a purge of known transactions":  {fakeServer{identity: "own", refusal: gone, file: "b.3", has: true, purged: true}, "by GTIDs"},
		"a purge in another history":     {fakeServer{identity: "own", refusal: gone, file: "b.3", has: true}, "went back"},
		"a promoted replica":             {fakeServer{identity: "other", has: true}, "by GTIDs"},
		"a replica that lacks the GTIDs": {fakeServer{identity: "other"}, "lost"},
	} {
		gtids, err := binlog.ParseGTIDSet(uuid.Max.String()+":1-5", false)
		if err != nil {
			t.Fatal(err)
		}
		place := binlog.PlaceAt(binlog.Point{File: "b.2", Offset: 500})
		at := position.Position{Place: place, Server: position.HashIdentity("own"), GTIDs: gtids}
		_, err = resume.NewOpener(c.server, uuid.Nil, "orders").Resume(t.Context(), &at, resume.Source{Identity: "own", Database: "shop"})
		if got := outcome(at, err); got != c.want {
			t.Errorf("%s: %s (%v), want %s", name, got, err, c.want)
		}
	}
}

func outcome(at position.Position, err error) string {
	switch {
	case err == nil && at.ByGTID:
		return "by GTIDs"
	case err == nil:
		return "by offset"
	case !strings.HasSuffix(err.Error(), "rowrelay resync orders"):
		return "no cure"
	case errors.Is(err, replicator.ErrWentBack):
		return "went back"
	case errors.Is(err, replicator.ErrPositionLost):
		return "lost"
	}
	return "another error"
}
