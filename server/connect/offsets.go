package connect

import (
	"errors"
	"net/http"
	"strings"

	"rowrelay/config"
	"rowrelay/config/connector"
	"rowrelay/pipeline"
	"rowrelay/replicator"
)

type offsets struct {
	Offsets []partitionOffset `json:"offsets"`
}

type partitionOffset struct {
	Partition connector.Partition `json:"partition"`
	Offset    *connector.Offset   `json:"offset"`
}

func partitionOf(c pipeline.Stored) connector.Partition {
	return connector.Partition{Server: strings.TrimSpace(c.Connector.Properties["topic.prefix"])}
}

func (a *API) showOffsets(w http.ResponseWriter, _ *http.Request, c pipeline.Stored) error {
	place, err := a.Supervisor.Place(c.Name)
	if err != nil {
		return err
	}
	if place == nil {
		// It hasn't read anything yet, so it is where it was told to start.
		place = &c.Connector.Offset
	}
	all := offsets{[]partitionOffset{}}
	if *place != (replicator.Place{}) {
		all.Offsets = append(all.Offsets, partitionOffset{partitionOf(c), new(connector.OffsetAt(*place))})
	}
	return reply(w, http.StatusOK, all)
}

func (a *API) alterOffsets(w http.ResponseWriter, r *http.Request, c pipeline.Stored) error {
	body, err := decode[offsets](w, r)
	if err != nil {
		return err
	}
	if len(body.Offsets) == 0 {
		return badRequest("Partitions / offsets need to be provided for an alter offsets request")
	}
	for _, one := range body.Offsets {
		if one.Partition != partitionOf(c) {
			continue
		}
		// A trial on blank settings refuses a bad offset, whatever the connector's mode.
		if err := connector.StartAt(&config.Connector{}, one.Offset); err != nil {
			return badRequest("%v", err)
		}
		return a.startAt(w, c, one.Offset, "altered")
	}
	return badRequest(`no offset is for this connector's partition, whose "server" is its topic.prefix, %q`, partitionOf(c).Server)
}

func (a *API) resetOffsets(w http.ResponseWriter, _ *http.Request, c pipeline.Stored) error {
	return a.startAt(w, c, nil, "reset")
}

// startAt moves a stopped connector to an offset, or with nil to its beginning. The reply says that the offsets were "done".
func (a *API) startAt(w http.ResponseWriter, c pipeline.Stored, offset *connector.Offset, done string) error {
	err := a.Supervisor.ResetPosition(c.Name, func(settings config.Pipeline) (config.Pipeline, error) {
		settings.Connector = new(*settings.Connector)
		return settings, connector.StartAt(settings.Connector, offset)
	})
	if errors.Is(err, pipeline.ErrNotStopped) {
		const message = "Connectors must be in the STOPPED state before their offsets can be modified; call PUT /connectors/%s/stop first"
		return badRequest(message, c.Connector.Name)
	}
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, map[string]string{"message": "The offsets for this connector have been " + done + " successfully"})
}
