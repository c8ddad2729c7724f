package kafka

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"rowrelay/internal/cleartext"
	"rowrelay/internal/fault"
	"rowrelay/testenv/topics"
)

func TestCredentialsImplyTLS(t *testing.T) {
	t.Parallel()
	listen := func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		return plainListener{listener}, err
	}
	broker := topics.Fake(t, kfake.ListenFn(listen), kfake.EnableSASL(), kfake.Superuser("PLAIN", "app", "dummy"))
	var heard atomic.Bool
	broker.ControlKey(int16(kmsg.SASLAuthenticate), func(kmsg.Request) (kmsg.Response, error, bool) {
		heard.Store(true)
		return nil, nil, false
	})
	check := func(query string) error {
		target, err := New(Options{URL: "kafka://app:dummy@" + broker.ListenAddrs()[0] + query})
		if err == nil {
			_, err = target.Check(t.Context(), "shop", nil)
		}
		return err
	}
	if err := check(""); fault.Of(err) == nil || !strings.Contains(fmt.Sprint(err), "tls=false") || heard.Load() {
		t.Errorf("got %v, and the broker has heard a password: %v", err, heard.Load())
	}
	if err := check("?tls=false"); err != nil || !heard.Load() {
		t.Errorf("after the cure, got %v", err)
	}
}

// plainListener disconnects at the start of TLS, as Kafka does.
type plainListener struct{ net.Listener }

func (l plainListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return plainConn{conn}, err
}

type plainConn struct{ net.Conn }

func (c plainConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if strings.HasPrefix(string(into[:n]), "\x16\x03\x01") {
		return 0, errors.Join(io.EOF, c.Close())
	}
	return n, err
}

func TestPasswordInClearIsReported(t *testing.T) {
	for url, warns := range map[string]bool{
		"app:dummy@kafka.test:9092?tls=false":                    true,
		"app:dummy@localhost:9092?tls=false":                     false,
		"app:dummy@kafka.test:9092":                              false,
		"app:dummy@kafka.test:9092?tls=false&sasl=scram-sha-256": false,
		"kafka.test:9092":                                        false,
	} {
		opened, err := New(Options{URL: "kafka://" + url})
		if err != nil {
			t.Fatal(err)
		}
		ctx, warnings := cleartext.Gather(t.Context())
		brokers := opened.(*target).brokers
		brokers.security.reportExposure(ctx, brokers.String())
		if got := strings.Join(warnings(), ""); (got != "") != warns || strings.Contains(got, "dummy") {
			t.Errorf("%s: got %q", url, got)
		}
	}
}
