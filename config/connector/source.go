package connector

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"rowrelay/config"
	"rowrelay/internal/mydb"
	"rowrelay/internal/pgdb"
	"rowrelay/internal/property"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// source is a connector's side towards its database.
type source struct {
	SourceURL string
	// Options lack only the pipeline's name.
	Options  replicator.Options
	Handover replicator.Handover
	// CopiesAlways asks for a copy at each start, and CopiesWhenNeeded for one if the position is lost.
	CopiesAlways, CopiesWhenNeeded bool
	// HeartbeatQuery runs in the source at each heartbeat.
	HeartbeatQuery string
}

func readSource(r property.Reader, engine schema.Engine, settings *config.Connector) (s source) {
	modes := []string{"initial", "initial_only", "when_needed", "always", "no_data", "never"}
	port, namespaces := 5432, "schema"
	if engine == schema.MySQL {
		modes, port, namespaces = append(modes[:5], "schema_only", "recovery", "schema_only_recovery"), 3306, "database"
	}
	mode := r.Choice("snapshot.mode", modes...)
	s.CopiesAlways, s.CopiesWhenNeeded, s.HeartbeatQuery = mode == "always", mode == "when_needed", r.Text("heartbeat.action.query")
	s.Handover = replicator.Handover{From: settings.Offset, TakesSlot: !settings.Reset, CopiesIfNew: slices.Index(modes, mode) < 4}
	s.Handover.CopiesIfResumed = s.CopiesAlways || settings.MidSnapshot && s.Handover.CopiesIfNew

	inNamespace, isTable := r.Selection(namespaces), r.Selection("table")
	s.Options.Filter.Pick = func(name schema.Name) bool { return inNamespace(name.Namespace) && isTable(name.String()) }

	address := url.URL{
		Scheme: string(engine), Host: net.JoinHostPort(r.Required("database.hostname"), strconv.Itoa(r.Int("database.port", port))),
		User: url.UserPassword(r.Required("database.user"), r.Raw("database.password")),
	}
	query := url.Values{}
	if engine == schema.MySQL {
		readMySQL(r, &address)
	} else {
		s.readPostgres(r, &address)
	}
	readTLS(r, engine, query)
	address.RawQuery = query.Encode()
	s.SourceURL, s.Options.URL = address.String(), address.String()

	r.Refuse("snapshot.select.statement.overrides", "leave it out, and every row is copied")
	r.Refuse("signal.data.collection", `leave it out, and copy a table again with "rowrelay resync"`)
	r.Refuse("signal.enabled.channels", `leave it out, and copy a table again with "rowrelay resync"`, "source")
	r.Refuse("notification.enabled.channels", "leave it out", "log", "jmx")
	r.Refuse("database.initial.statements", "leave it out")
	r.Refuse("exactly.once.support", "leave it out: delivery is at least once", "requested")
	return s
}

func readMySQL(r property.Reader, address *url.URL) {
	address.Path = "/information_schema" // which every user can open, and which has no table to mirror
	r.Refuse("gtid.source.includes", "leave it out, and every transaction is sent")
	r.Refuse("gtid.source.excludes", "leave it out, and every transaction is sent")
}

func (s *source) readPostgres(r property.Reader, address *url.URL) {
	address.Path = "/" + r.Required("database.dbname")
	r.Choice("plugin.name", "pgoutput", "decoderbufs") // the events are the same
	o := &s.Options
	o.Slot, o.Publication = cmp.Or(r.Text("slot.name"), "debezium"), strings.ToLower(cmp.Or(r.Text("publication.name"), "dbz_publication"))
	if strings.Trim(o.Slot, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" || len(o.Slot) > 63 {
		r.Fail("slot.name", `use up to 63 of a-z, 0-9 and "_"`)
	}
	mode := r.Choice("publication.autocreate.mode", "all_tables", "filtered", "disabled", "no_tables")
	o.CreatesPublication, o.ExtendsPublication = mode == "all_tables" || mode == "filtered", mode == "filtered"
	r.Refuse("replica.identity.autoset.values", "run the ALTER TABLE … REPLICA IDENTITY once yourself")
	r.Refuse("message.prefix.include.list", "logical messages are not sent")
}

// Execute runs SQL in the source, on a connection of its own.
func (c *Connector) Execute(ctx context.Context, sql string) error {
	if c.Engine == schema.MySQL {
		settings, err := mydb.Parse(c.SourceURL)
		if err != nil {
			return err
		}
		settings.MultiStatements = true
		settings.Params["sql_mode"] = "DEFAULT" // the user wrote the SQL for the server's own
		db, err := mydb.Open(ctx, settings)
		if err != nil {
			return err
		}
		defer db.Close()
		_, err = db.ExecContext(ctx, sql)
		return err
	}
	settings, err := pgdb.Parse(c.SourceURL)
	if err != nil {
		return err
	}
	delete(settings.RuntimeParams, "search_path")
	conn, err := pgdb.Connect(ctx, settings)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.PgConn().Exec(ctx, sql).Close()
}
