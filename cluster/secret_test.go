package cluster

import (
	"crypto/tls"
	"errors"
	"net"
	"testing"
	"time"

	"rowrelay/testenv"
)

// Each node goes from the old secret, through both, to the new one. Nodes that are one step apart must know each other.
func TestASecretChangesOneNodeAtATime(t *testing.T) {
	t.Parallel()
	released, err := mutualTLS("old")
	must(t, err)
	ring := func(secret, previous string) keyring {
		keys, err := newKeyring(secret, previous)
		must(t, err)
		return keys
	}
	both := ring("new", "old")
	final := ring("new", "")
	stranger := ring("other", "another")
	listener, err := net.Listen("tcp", testenv.FreeAddr(t))
	must(t, err)
	defer listener.Close()
	for name, c := range map[string]struct {
		client, server *tls.Config
		admitted       bool
	}{
		"released to both": {released, both.server(), true},
		"both to released": {both.client(), released, true},
		"both to both":     {both.client(), both.server(), true},
		"both to final":    {both.client(), final.server(), true},
		"final to both":    {final.client(), both.server(), true},
		"old to final":     {released, final.server(), false},
		"final to old":     {final.client(), released, false},
		"stranger to both": {stranger.client(), both.server(), false},
		"both to stranger": {both.client(), stranger.server(), false},
	} {
		near, err := net.Dial("tcp", listener.Addr().String())
		must(t, err)
		far, err := listener.Accept()
		must(t, err)
		must(t, far.SetDeadline(time.Now().Add(testTimeout)))
		served := make(chan error)
		go func() { served <- tls.Server(far, c.server).Handshake() }()
		err = tls.Client(near, c.client).Handshake()
		if err = errors.Join(err, <-served); (err == nil) != c.admitted {
			t.Errorf("%s: %v", name, err)
		}
		must(t, errors.Join(near.Close(), far.Close()))
	}
}
