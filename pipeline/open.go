package pipeline

import (
	"errors"

	"rowrelay/applier"
	httptarget "rowrelay/applier/http"
	"rowrelay/applier/kafka"
	mysqltarget "rowrelay/applier/mysql"
	postgrestarget "rowrelay/applier/postgres"
	"rowrelay/applier/sqlite"
	"rowrelay/config"
	"rowrelay/config/connector"
	"rowrelay/internal/fault"
	"rowrelay/replicator"
	mysqlsource "rowrelay/replicator/mysql"
	postgressource "rowrelay/replicator/postgres"
)

func openSource(pipeline config.Pipeline, node *Options) (source replicator.Source, err error) {
	defer func() { err = asSetup(err) }()
	settings, err := pipeline.Source.Resolve()
	if err != nil {
		return nil, err
	}
	options := replicator.Options{
		URL: settings.URL, Pipeline: pipeline.Name, Filter: settings.Filter(),
		Slot: settings.Slot, Publication: settings.Publication, FullReplicaIdentity: settings.ReplicaIdentity == "full",
	}
	if pipeline.Connector != nil {
		c, err := connector.Read(pipeline.Connector, node.Broker)
		if err != nil {
			return nil, err
		}
		options = c.Options
		options.Pipeline, options.Filter.Conceal = pipeline.Name, c.Format.Conceal
	}
	options.Scratch = node.Scratch
	switch config.KindOf(settings.URL) {
	case config.Postgres:
		return postgressource.New(options)
	case config.MySQL:
		return mysqlsource.New(options)
	default:
		return nil, config.CheckSourceURL(settings.URL)
	}
}

func openTarget(settings config.Target, clustered bool) (target applier.Target, err error) {
	defer func() { err = asSetup(err) }()
	if settings, err = settings.Resolve(); err != nil {
		return nil, err
	}
	if err := settings.Validate(clustered); err != nil {
		return nil, err
	}
	database := applier.DatabaseOptions{URL: settings.URL, Existing: settings.Existing, Strict: settings.IsStrict(), Names: settings.Names()}
	switch config.KindOf(settings.URL) {
	case config.Postgres:
		return postgrestarget.New(database)
	case config.MySQL:
		return mysqltarget.New(database)
	case config.SQLite:
		return sqlite.New(database)
	case config.HTTP:
		return httptarget.New(httptarget.Options{
			URL: settings.URL, Headers: settings.Headers, Username: settings.Username, Password: settings.Password,
			BearerToken: settings.BearerToken, CAFile: settings.CAFile, Timeout: settings.Timeout,
			OmitSchema: settings.OmitSchema, BatchSize: settings.BatchSize, InFlight: settings.InFlight, Names: settings.Names(),
		})
	case config.Kafka:
		return kafka.New(kafka.Options{URL: settings.URL, OmitSchema: settings.OmitSchema, Names: settings.Names()})
	default:
		return nil, config.CheckTargetURL(settings.URL)
	}
}

// asSetup makes a fault of a refused setting, whose message already has its cure.
func asSetup(err error) error {
	if err == nil || fault.Of(err) != nil {
		return err
	}
	return fault.Setup(err, "")
}

func openDatabase(settings config.Target, clustered bool) (applier.Database, error) {
	target, err := openTarget(settings, clustered)
	if err != nil {
		return nil, err
	}
	database, is := target.(applier.Database)
	if !is {
		return nil, errors.New("the target is no database")
	}
	return database, nil
}
