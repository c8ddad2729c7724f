package config

import (
	"os"
	"sync"
)

// ownRoutes are the routes of the node's own pipelines.
// The file is read again when it has changed, since it is edited before it is applied.
type ownRoutes struct {
	file string

	mu sync.Mutex
	// loaded describes the file as it was when it was last read.
	loaded os.FileInfo
	routes map[Route]bool
}

func newOwnRoutes(n Node) *ownRoutes {
	own := &ownRoutes{file: n.File}
	own.set(n.Pipelines)
	return own
}

func (o *ownRoutes) set(pipelines []Pipeline) {
	o.routes = map[Route]bool{}
	for _, p := range pipelines {
		free, _ := p.Routes()
		for _, route := range free {
			o.routes[route] = true
		}
	}
}

func (o *ownRoutes) has(route Route) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.reload()
	return o.routes[route]
}

// reload reads the file if it has changed. One that is half edited leaves the routes as they were.
func (o *ownRoutes) reload() {
	now, err := os.Stat(o.file)
	if err != nil || !now.Mode().IsRegular() {
		return
	}
	if o.loaded != nil && now.ModTime().Equal(o.loaded.ModTime()) && now.Size() == o.loaded.Size() {
		return
	}
	o.loaded = now
	if node, err := load(o.file); err == nil {
		o.set(node.Pipelines)
	}
}
