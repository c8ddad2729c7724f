package catalog

import (
	"context"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Admin asks a broker about topics, and creates them.
type Admin struct {
	client *kgo.Client
	// settings is nil if new topics get the broker's own.
	settings func(name string) Settings
}

// NewAdmin is given the function that returns a new topic's settings. If that is nil, they are the broker's.
func NewAdmin(client *kgo.Client, settings func(name string) Settings) Admin {
	return Admin{client: client, settings: settings}
}

// topicState is what a broker says of a topic.
type topicState struct {
	// err is why it says nothing.
	err                  error
	id                   string
	partitions, replicas int
	// ends are the partitions' next offsets, as far as they are known.
	ends map[int32]int64
}

func (s topicState) exists() bool { return s.partitions > 0 }

// describe returns the state of some topics, or of all if none is named. It doesn't let the broker create one.
func (a Admin) describe(ctx context.Context, names ...string) (map[string]topicState, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	cluster, err := request.RequestWith(ctx, a.client)
	if err != nil {
		return nil, err
	}
	states := map[string]topicState{}
	for _, topic := range cluster.Topics {
		state := topicState{partitions: len(topic.Partitions), ends: map[int32]int64{}}
		if topic.ErrorCode != kerr.UnknownTopicOrPartition.Code {
			state.err = kerr.ErrorForCode(topic.ErrorCode)
		}
		if topic.TopicID != [16]byte{} {
			state.id = hex.EncodeToString(topic.TopicID[:])
		}
		if state.exists() {
			state.replicas = len(topic.Partitions[0].Replicas)
		}
		if topic.Topic != nil {
			states[*topic.Topic] = state
		}
	}
	return states, nil
}

func (a Admin) describeOne(ctx context.Context, name string) (topicState, error) {
	states, err := a.describe(ctx, name)
	if err != nil {
		return topicState{}, err
	}
	return states[name], states[name].err
}

// addEnds leaves out the partitions that don't answer soon. Their next message shows any loss.
func (a Admin) addEnds(ctx context.Context, states map[string]topicState) {
	const timeout = 5 * time.Second
	var names []string
	for name, state := range states {
		if state.exists() {
			names = append(names, name)
		}
	}
	if names == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ends, _ := kadm.NewClient(a.client).ListEndOffsets(ctx, names...)
	ends.Each(func(end kadm.ListedOffset) {
		state, asked := states[end.Topic]
		if asked && end.Err == nil && end.Offset >= 0 {
			state.ends[end.Partition] = end.Offset
		}
	})
}

const (
	sizeSetting = "max.message.bytes"
	// NoLimit stands for a limit on a message's size that isn't known.
	NoLimit = math.MaxInt
)

// Config has the settings of a topic that matter to a producer.
type Config struct {
	MaxMessageBytes int
	Compacted       bool
}

// readConfig never fails, since reading a topic's settings takes a right that writing doesn't.
func (a Admin) readConfig(ctx context.Context, name string) Config {
	config := Config{MaxMessageBytes: NoLimit}
	described, _ := kadm.NewClient(a.client).DescribeTopicConfigs(ctx, name)
	for _, topic := range described {
		for _, setting := range topic.Configs {
			switch setting.Key {
			case sizeSetting:
				config.MaxMessageBytes = parseLimit(setting.MaybeValue())
			case "cleanup.policy":
				config.Compacted = strings.Contains(setting.MaybeValue(), "compact")
			}
		}
	}
	return config
}

func parseLimit(text string) int {
	limit, err := strconv.Atoi(text)
	if err != nil {
		return NoLimit
	}
	return limit
}
