package spec

import (
	"cmp"

	"rowrelay/applier"
	"rowrelay/config"
	"rowrelay/replicator"
)

// fromNative compiles settings from YAML or from flags.
func (p *Pipeline) fromNative(settings config.Pipeline, node Node) {
	p.Mask = func() config.Mask { return settings.Mask().Without(settings.Name) }
	p.Source = Source{
		URL:    config.Redacted(settings.Source.URL),
		Filter: settings.Source.Filter(),
		Open:   func() (replicator.Source, error) { return openNativeSource(settings, node) },
		Policy: func() Policy { return Policy{} },
	}
	for _, target := range settings.Targets {
		p.Targets = append(p.Targets, nativeTarget(target, node))
	}
}

func openNativeSource(settings config.Pipeline, node Node) (replicator.Source, error) {
	resolved, err := settings.Source.Resolve()
	if err != nil {
		return nil, asSetup(err)
	}
	return openSource(replicator.Options{
		URL:                 resolved.URL,
		Pipeline:            settings.Name,
		Filter:              resolved.Filter(),
		Slot:                resolved.Slot,
		Publication:         resolved.Publication,
		FullReplicaIdentity: resolved.ReplicaIdentity == "full",
		Scratch:             node.Scratch,
	})
}

func nativeTarget(settings config.Target, node Node) Target {
	return Target{
		Name:         settings.Name,
		URL:          config.Redacted(settings.URL),
		Names:        settings.Names(),
		SharesTables: settings.Existing == applier.Keep,
		Strict:       settings.IsStrict(),
		StrictEvents: settings.IsStrict(),
		OnRefusal:    settings.OnRefusal,
		OnGap:        cmp.Or(settings.OnGap, config.Resend),
		Shape:        settings.Names().Shape(),

		Open: func(func(string)) (applier.Target, error) {
			target, err := openNativeTarget(settings, node)
			return target, asSetup(err)
		},
		Capabilities: func() applier.Capabilities { return settings.Kind().Capabilities() },
		MayBeSource:  func() bool { return settings.Kind().MayBeSource() },
		ResolveURL: func() (string, error) {
			resolved, err := settings.Resolve()
			return resolved.URL, err
		},
	}
}

func openNativeTarget(settings config.Target, node Node) (applier.Target, error) {
	resolved, err := settings.Resolve()
	if err != nil {
		return nil, err
	}
	// The kind of a URL that starts with a reference is known only now.
	if err := resolved.Validate(node.Clustered); err != nil {
		return nil, err
	}
	driver, err := config.TargetDriver(resolved.URL)
	if err != nil {
		return nil, err
	}
	return driver.Open(applier.Settings{
		URL:        resolved.URL,
		Names:      resolved.Names(),
		Strict:     resolved.IsStrict(),
		Existing:   resolved.Existing,
		OmitSchema: resolved.OmitSchema,
		Endpoint:   applier.Endpoint(resolved.Endpoint),
	})
}
