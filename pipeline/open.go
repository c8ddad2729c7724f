package pipeline

import (
	"errors"

	"rowrelay/applier"
	"rowrelay/config"
	compiled "rowrelay/config/spec"
)

func (o *Options) compile(settings config.Pipeline) *compiled.Pipeline {
	return compiled.Compile(settings, compiled.Node{Broker: o.Broker, Clustered: o.Clustered, Scratch: o.Scratch})
}

func openDatabase(settings compiled.Target) (applier.Database, error) {
	target, err := settings.Open(nil)
	if err != nil {
		return nil, err
	}
	database, is := target.(applier.Database)
	if !is {
		return nil, errors.New("the target is no database")
	}
	return database, nil
}
