package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Inspect returns a topic's limit on a message, and fails as the first write to it would. It creates and writes nothing.
func (a Admin) Inspect(ctx context.Context, name string) (limit int, warning string, err error) {
	request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}, IncludeTopicAuthorizedOperations: true}
	cluster, err := request.RequestWith(ctx, a.client)
	if err != nil || len(cluster.Topics) == 0 {
		return NoLimit, "", err
	}
	topic := cluster.Topics[0]
	if topic.ErrorCode == kerr.UnknownTopicOrPartition.Code {
		return a.validateCreation(ctx, name)
	}
	if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
		return NoLimit, "", err
	}
	// A broker that doesn't tell lists none, and one that does lists at least the right to describe.
	allowed := kadm.DecodeACLOperations(topic.AuthorizedOperations)
	if len(allowed) > 0 && !slices.Contains(allowed, kadm.OpWrite) {
		return NoLimit, "", kerr.TopicAuthorizationFailed
	}
	return a.readConfig(ctx, name).MaxMessageBytes, "", nil
}

// validateCreation is Inspect for a topic that is missing.
func (a Admin) validateCreation(ctx context.Context, name string) (limit int, warning string, err error) {
	s := a.settingsFor(name)
	answers, err := kadm.NewClient(a.client).ValidateCreateTopics(ctx, int32(s.Partitions), int16(s.Replicas), s.configs(), name)
	if err != nil {
		return NoLimit, "", err
	}
	answer := answers[name]
	wouldAskForFewer := errors.Is(answer.Err, kerr.InvalidReplicationFactor) && s.Replicas > 1
	if a.mayAutoCreate(answer.Err) {
		warning = "this user may not create topic " + name + "; unless the broker creates topics by itself, create it or allow that"
	} else if answer.Err != nil && !wouldAskForFewer && !errors.Is(answer.Err, kerr.TopicAlreadyExists) {
		return NoLimit, "", fmt.Errorf("%w (%s)", answer.Err, answer.ErrMessage)
	}
	brokerLimit := answer.Configs[sizeSetting]
	return parseLimit(cmp.Or(s.Config[sizeSetting], brokerLimit.MaybeValue())), warning, nil
}
