package kafka

import (
	"slices"

	"rowrelay/applier/kafka"
	"rowrelay/internal/property"
)

// topicGroup has the settings for the new topics whose names it matches.
type topicGroup struct {
	include, exclude property.Patterns
	settings         kafka.Topic
}

// readTopics returns the settings for each new topic, or nil if the connector leaves those to the broker.
// The broker checks a group's settings, and only when a topic is created with them.
func readTopics(r property.Reader) func(name string) kafka.Topic {
	if r.Text("default.partitions", "default.replication.factor") == "" {
		return nil
	}
	defaults := readGroup(r.Under("default."), kafka.Topic{Partitions: -1, Replicas: -1}).settings
	var groups []topicGroup
	for _, name := range r.List("groups") {
		groups = append(groups, readGroup(r.Under(name+"."), defaults))
	}
	return func(name string) kafka.Topic {
		for _, group := range groups {
			if group.include.Match(name) && !group.exclude.Match(name) {
				return group.settings
			}
		}
		return defaults
	}
}

func readGroup(r property.Reader, defaults kafka.Topic) topicGroup {
	group := topicGroup{settings: kafka.Topic{
		Partitions: r.Int("partitions", defaults.Partitions),
		Replicas:   r.Int("replication.factor", defaults.Replicas),
		Config:     map[string]string{},
	}}
	for _, pattern := range r.List("include") {
		group.include = append(group.include, r.Compile("include", pattern))
	}
	for _, pattern := range r.List("exclude") {
		group.exclude = append(group.exclude, r.Compile("exclude", pattern))
	}
	for _, name := range r.Names() {
		if !slices.Contains([]string{"include", "exclude", "partitions", "replication.factor"}, name) {
			group.settings.Config[name] = r.Text(name)
		}
	}
	return group
}
