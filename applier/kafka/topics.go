package kafka

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ensureTopic creates a topic that is missing. If this user may not, the broker may still do so at the first write.
func (p *producer) ensureTopic(name string) error {
	if p.topics[name] {
		return nil
	}
	// Unlike the client's own lookups, this one doesn't let the broker create the topic with its defaults.
	cluster, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}).RequestWith(p.ctx, p.kafka)
	if err == nil && slices.ContainsFunc(cluster.Topics, func(t kmsg.MetadataResponseTopic) bool { return t.ErrorCode == kerr.UnknownTopicOrPartition.Code }) {
		err = p.create(name, len(cluster.Brokers))
	}
	if err != nil {
		return fmt.Errorf("topic %s: %w", name, err)
	}
	if p.topics[name] = true; p.options.Using != nil {
		p.options.Using(name)
	}
	return nil
}

func (p *producer) create(name string, brokers int) error {
	topic := Topic{Partitions: -1, Replicas: -1}
	if p.options.Topics != nil {
		topic = p.options.Topics(name)
	}
	if topic.Replicas > brokers {
		p.progress.feed.Warn("replicas", fmt.Sprintf("new topics get %d replicas in place of %d, since the cluster has no more brokers; raise that once it has", brokers, topic.Replicas))
		topic.Replicas = brokers
	}
	config := map[string]*string{}
	for key, value := range topic.Config {
		config[key] = &value
	}
	created, err := kadm.NewClient(p.kafka).CreateTopic(p.ctx, int32(topic.Partitions), int16(topic.Replicas), config, name)
	switch {
	case errors.Is(err, kerr.TopicAlreadyExists), errors.Is(err, kerr.TopicAuthorizationFailed) && p.options.Topics == nil:
		return nil
	case err != nil && created.ErrMessage != "":
		return fmt.Errorf("%w (%s)", err, created.ErrMessage)
	}
	return err
}
