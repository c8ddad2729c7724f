package http

import (
	"rowrelay/applier"
	"rowrelay/internal/urlkind"
)

// Driver describes an HTTP endpoint as a target.
var Driver = applier.Driver{
	URL:   urlkind.Kind{Name: "http", Title: "HTTP", Schemes: []string{"http", "https"}, Form: urlkind.Endpoint},
	Takes: applier.EventSettings | applier.EndpointSettings,
	Open: func(s applier.Settings) (applier.Target, error) {
		return New(Options{
			URL:         s.URL,
			Names:       s.Names,
			OmitSchema:  s.OmitSchema,
			Headers:     s.Endpoint.Headers,
			Username:    s.Endpoint.Username,
			Password:    s.Endpoint.Password,
			BearerToken: s.Endpoint.BearerToken,
			CAFile:      s.Endpoint.CAFile,
			Timeout:     s.Endpoint.Timeout,
			BatchSize:   s.Endpoint.BatchSize,
			InFlight:    s.Endpoint.InFlight,
		})
	},
}
