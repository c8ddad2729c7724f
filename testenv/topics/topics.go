// Package topics starts a broker that needs no Java, and reads what any broker holds.
package topics

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"rowrelay/testenv"
)

// Fake starts franz-go's broker on loopback for the length of a test.
func Fake(t testing.TB, options ...kfake.Opt) *kfake.Cluster {
	t.Helper()
	testenv.SkipIfShort(t)
	cluster, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1), kfake.DefaultNumPartitions(1)}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return cluster
}

// Reader reads a broker's topics.
type Reader struct {
	*kadm.Client
	options []kgo.Opt
}

// NewReader connects for the length of a test.
func NewReader(t testing.TB, broker string, options ...kgo.Opt) *Reader {
	t.Helper()
	options = append(options, kgo.SeedBrokers(broker))
	client, err := kadm.NewOptClient(append(slices.Clone(options), kgo.MetadataMinAge(10*time.Millisecond))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return &Reader{client, options}
}

// Count returns the names of the topics that start with a prefix, and how many records they have.
func (r *Reader) Count(ctx context.Context, prefix string) (names []string, records int64, err error) {
	all, err := r.ListTopics(ctx)
	if err != nil {
		return nil, 0, err
	}
	names = slices.DeleteFunc(all.Names(), func(name string) bool { return !strings.HasPrefix(name, prefix) })
	if len(names) == 0 {
		return nil, 0, nil
	}
	ends, err := r.ListEndOffsets(ctx, names...)
	ends.Each(func(end kadm.ListedOffset) { records += end.Offset })
	if err != nil {
		return names, records, err
	}
	return names, records, ends.Error()
}

// All returns the records of those topics, by topic, partition and offset.
func (r *Reader) All(prefix string) (records []*kgo.Record, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	names, count, err := r.Count(ctx, prefix)
	if err != nil || count == 0 {
		return nil, err
	}
	consumer, err := kgo.NewClient(append(slices.Clone(r.options), kgo.ConsumeTopics(names...))...)
	if err != nil {
		return nil, err
	}
	defer consumer.Close()
	for int64(len(records)) < count {
		fetched := consumer.PollFetches(ctx)
		if err := fetched.Err(); err != nil {
			return nil, fmt.Errorf("read %d of %d records: %w", len(records), count, err)
		}
		records = append(records, fetched.Records()...)
	}
	slices.SortStableFunc(records, func(a, b *kgo.Record) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return records, nil
}
