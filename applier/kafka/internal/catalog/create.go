package catalog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Settings are what a new topic is made with. A number that is -1 is the broker's own.
type Settings struct {
	Partitions, Replicas int
	Config               map[string]string
}

// configs returns Config as the client takes it.
func (s Settings) configs() map[string]*string {
	configs := map[string]*string{}
	for key, value := range s.Config {
		configs[key] = &value
	}
	return configs
}

func (a Admin) settingsFor(name string) Settings {
	if a.settings == nil {
		return Settings{Partitions: -1, Replicas: -1}
	}
	return a.settings(name)
}

// mayAutoCreate reports whether a topic whose creation was refused could still be left to the broker, with the broker's settings.
func (a Admin) mayAutoCreate(refusal error) bool {
	return errors.Is(refusal, kerr.TopicAuthorizationFailed) && a.settings == nil
}

// create returns once a broker shows the topic.
func (a Admin) create(ctx context.Context, name string) (topicState, error) {
	const timeout = 10 * time.Second
	err := a.createReplicated(ctx, name, a.settingsFor(name))
	if a.mayAutoCreate(err) {
		err = a.autoCreate(ctx, name, err)
	}
	if err != nil {
		return topicState{}, err
	}
	return backoff.Retry(ctx, func() (topicState, error) {
		now, err := a.describeOne(ctx, name)
		if err == nil && !now.exists() {
			err = kerr.UnknownTopicOrPartition
		}
		return now, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(20*time.Millisecond)), backoff.WithMaxElapsedTime(timeout))
}

// autoCreate asks for a topic as a first write would, for which some brokers want no right. It returns the refusal if that fails too.
func (a Admin) autoCreate(ctx context.Context, name string, refusal error) error {
	request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}, AllowAutoTopicCreation: true}
	cluster, err := request.RequestWith(ctx, a.client)
	if err == nil && len(cluster.Topics) > 0 && cluster.Topics[0].ErrorCode == kerr.TopicAuthorizationFailed.Code {
		return refusal
	}
	return err
}

// createReplicated asks for fewer replicas only if the cluster has fewer brokers, counting those that are away.
// A KRaft cluster places replicas on those too, so it is first asked for all.
func (a Admin) createReplicated(ctx context.Context, name string, s Settings) error {
	err := a.createAsIs(ctx, name, s)
	if !errors.Is(err, kerr.InvalidReplicationFactor) || s.Replicas < 1 {
		return err
	}
	brokers, countErr := a.countBrokers(ctx)
	if countErr != nil {
		return countErr
	}
	for errors.Is(err, kerr.InvalidReplicationFactor) && s.Replicas > max(brokers, 1) {
		s.Replicas--
		err = a.createAsIs(ctx, name, s)
	}
	if errors.Is(err, kerr.InvalidReplicationFactor) {
		// The broker's error is left out of the chain, since this passes by itself.
		return fmt.Errorf("it is to have %d replicas, and waits for the brokers that are away (%s)", s.Replicas, err.Error())
	}
	return err
}

func (a Admin) createAsIs(ctx context.Context, name string, s Settings) error {
	created, err := kadm.NewClient(a.client).CreateTopic(ctx, int32(s.Partitions), int16(s.Replicas), s.configs(), name)
	switch {
	case errors.Is(err, kerr.TopicAlreadyExists):
		return nil
	case err != nil && created.ErrMessage != "":
		return fmt.Errorf("%w (%s)", err, created.ErrMessage)
	}
	return err
}

// countBrokers counts those that are up, and those that any topic has a replica on.
func (a Admin) countBrokers(ctx context.Context) (int, error) {
	cluster, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, a.client)
	if err != nil {
		return 0, err
	}
	brokers := map[int32]bool{}
	for _, broker := range cluster.Brokers {
		brokers[broker.NodeID] = true
	}
	for _, topic := range cluster.Topics {
		for _, partition := range topic.Partitions {
			for _, broker := range partition.Replicas {
				brokers[broker] = true
			}
		}
	}
	return len(brokers), nil
}

// warnOfReplicas goes by what the broker says, so the warning outlives a restart.
func (c *Catalog) warnOfReplicas(name string, now topicState) {
	wanted := c.admin.settingsFor(name).Replicas
	if now.replicas > 0 && now.replicas < wanted {
		c.feed.Warn("replicas", fmt.Sprintf("topics such as %s have %d replicas in place of %d, as when the cluster had no more brokers; "+
			"add replicas with kafka-reassign-partitions, or lower the replication.factor in topic.creation", name, now.replicas, wanted))
	}
}
