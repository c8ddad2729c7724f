package jvm

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"rowrelay/testenv"
)

// AddBroker starts a second broker in the cluster of one that [StartBroker] has started.
func (p *Process) AddBroker(t testing.TB) *Process {
	settings, err := os.ReadFile(filepath.Join(p.dir, "settings.properties"))
	must(t, err)
	addr := testenv.FreeAddr(t)
	voters := regexp.MustCompile(`controller\.quorum\.voters=.*`).Find(settings)
	second, file := prepare(t, "process.roles=broker", "node.id=2", "log.dirs=$DIR/data", string(voters),
		"listeners=PLAINTEXT://"+addr, "controller.listener.names=CONTROLLER")
	second.formatAndStart(t, addr, file)
	p.AwaitBrokers(t, 2)
	return second
}

// AwaitBrokers waits until so many brokers of the cluster are up.
func (p *Process) AwaitBrokers(t testing.TB, count int) {
	client, err := kadm.NewOptClient(kgo.SeedBrokers(p.Addr), kgo.MetadataMinAge(10*time.Millisecond))
	must(t, err)
	defer client.Close()
	p.await(t, func() error {
		brokers, err := client.ListBrokers(context.Background())
		if err == nil && len(brokers) != count {
			return errors.New("it has another number of brokers")
		}
		return err
	})
}
