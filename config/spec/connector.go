package spec

import (
	"context"
	"fmt"

	"rowrelay/applier"
	"rowrelay/config"
	"rowrelay/config/connector"
	"rowrelay/replicator"
)

// fromConnector compiles Debezium's properties. The source and the target in the settings are only for show.
func (p *Pipeline) fromConnector(settings config.Pipeline, node Node) {
	c := storedConnector{settings.Name, settings.Connector, node}
	p.SameTargetAtAnyURL = true
	p.Mask = func() config.Mask { return connector.Mask(settings.Connector, node.Broker).Without(settings.Name) }
	p.Source = Source{URL: connector.Shown(settings.Source.URL), Open: c.openSource, Policy: c.policy}
	for _, target := range settings.Targets {
		p.Targets = append(p.Targets, Target{
			Name: target.Name,
			URL:  connector.Shown(target.URL),
			// As for Debezium, a connector with another prefix is a new one.
			Shape:              settings.Connector.Properties["topic.prefix"],
			RestartsOnNewShape: true,

			Open:         c.openTarget,
			Capabilities: func() applier.Capabilities { return applier.Capabilities{} },
			MayBeSource:  func() bool { return false },
		})
	}
}

// storedConnector reads a connector's properties anew for each call.
type storedConnector struct {
	pipeline string
	settings *config.Connector
	node     Node
}

func (s storedConnector) openSource() (replicator.Source, error) {
	c, err := connector.Read(s.settings, s.node.Broker)
	if err != nil {
		return nil, asSetup(err)
	}
	options := c.Source.Options
	options.Pipeline = s.pipeline
	options.Filter.Conceal = c.Format.Conceal
	options.Scratch = s.node.Scratch
	return openSource(options)
}

func (s storedConnector) openTarget(topicUsed func(topic string)) (applier.Target, error) {
	c, err := connector.Read(s.settings, s.node.Broker)
	if err != nil {
		return nil, asSetup(err)
	}
	return c.Target(topicUsed)
}

func (s storedConnector) policy() Policy {
	c, err := connector.Read(s.settings, s.node.Broker)
	if err != nil {
		return Policy{}
	}
	policy := Policy{
		Handover:          &c.Source.Handover,
		CopiesAtEachStart: c.Source.CopiesAlways,
		StartsOverIfLost:  c.Source.CopiesWhenNeeded,
		Conceal:           c.Format.Conceal,
	}
	if c.Source.HeartbeatQuery != "" && c.Format.Heartbeat > 0 {
		policy.Heartbeat = &Heartbeat{Every: c.Format.Heartbeat, Run: func(ctx context.Context) error {
			if err := c.Execute(ctx, c.Source.HeartbeatQuery); err != nil {
				return fmt.Errorf("heartbeat.action.query fails: %w", err)
			}
			return nil
		}}
	}
	return policy
}
