package connector

import (
	"net"
	"net/url"
	"slices"
	"strconv"

	"rowrelay/config"
	"rowrelay/config/connector/internal/jdbc"
	"rowrelay/internal/property"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// Source is what a connector asks of its database.
type Source struct {
	// Options lack what comes from the pipeline and the node: the name and the scratch folder.
	Options  replicator.Options
	Handover replicator.Handover
	// CopiesAlways asks for a copy at each start, and CopiesWhenNeeded for one if the position is lost.
	CopiesAlways, CopiesWhenNeeded bool
	// HeartbeatQuery runs in the source at each heartbeat.
	HeartbeatQuery string
}

// modesWithCopy are the values of snapshot.mode that start a new connector with a copy. The first is the default.
var modesWithCopy = []string{"initial", "initial_only", "when_needed", "always"}

func readSource(r property.Reader, engine jdbc.Engine, settings *config.Connector) Source {
	mode := r.Choice("snapshot.mode", slices.Concat(modesWithCopy, engine.ModesWithoutCopy)...)
	copiesFirst := slices.Contains(modesWithCopy, mode)
	s := Source{
		Options: readOptions(r, engine),
		Handover: replicator.Handover{
			From:            settings.Offset,
			TakesSlot:       !settings.Reset,
			CopiesIfNew:     copiesFirst,
			CopiesIfResumed: mode == "always" || settings.MidSnapshot && copiesFirst,
		},
		CopiesAlways:     mode == "always",
		CopiesWhenNeeded: mode == "when_needed",
		HeartbeatQuery:   r.Text("heartbeat.action.query"),
	}
	r.Refuse("snapshot.select.statement.overrides", "leave it out, and every row is copied")
	r.Refuse("signal.data.collection", useResync)
	r.Refuse("signal.enabled.channels", useResync, "source")
	r.Refuse("notification.enabled.channels", "leave it out", "log", "jmx")
	r.Refuse("database.initial.statements", "leave it out")
	r.Refuse("exactly.once.support", "leave it out: delivery is at least once", "requested")
	return s
}

// useResync is the cure for each of Debezium's ways to ask for a snapshot.
const useResync = `leave it out, and copy a table again with "rowrelay resync"`

func readOptions(r property.Reader, engine jdbc.Engine) replicator.Options {
	var options replicator.Options
	picksNamespace := r.Selection(engine.Namespace)
	picksTable := r.Selection("table")
	options.Filter.Pick = func(name schema.Name) bool { return picksNamespace(name.Namespace) && picksTable(name.String()) }

	address := url.URL{
		Scheme: string(engine.Name),
		Host:   net.JoinHostPort(r.Required("database.hostname"), strconv.Itoa(r.Int("database.port", engine.DefaultPort))),
		User:   url.UserPassword(r.Required("database.user"), r.Raw("database.password")),
	}
	address.Path = "/" + engine.Read(r, &options)
	address.RawQuery = engine.TLS.Read(r).Encode()
	options.URL = address.String()
	return options
}
