package node

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"

	"rowrelay/internal/api"
	"rowrelay/internal/config"
	"rowrelay/internal/console"
)

func routes(server *api.Server, options Options) http.Handler {
	settings := options.Settings
	host, _ := os.Hostname()
	access := api.Access{Token: settings.Token, Open: settings.Auth == "none", Hosts: settings.AllowedHosts}
	if access.Token != "" || access.Open {
		access.Hosts = slices.AppendSeq(slices.Concat(access.Hosts, []string{host, settings.Listen}), maps.Values(settings.Cluster.Peers))
	}
	calls, page := access.Guard(server.Public()), access.GuardPage(console.Handler())
	mux := http.NewServeMux()
	mux.Handle("/", calls)
	mux.Handle("GET /console/", page)
	// Kafka Connect's clients ask the root for its version.
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Vary", "Accept")
		if accepted := r.Header.Get("Accept"); strings.Contains(accepted, "text/html") || !strings.Contains(accepted, "json") && server.Connect.Broker == "" {
			page.ServeHTTP(w, r)
		} else {
			calls.ServeHTTP(w, r)
		}
	})
	mux.Handle("GET /metrics", access.Guard(server.Metrics()))
	if server.RouteHealth(mux); options.Profiling {
		mux.Handle("/debug/pprof/", access.Guard(api.Profiles()))
	}
	return mux
}

// listen also returns the URL by which this machine reaches the listener.
func listen(settings config.Node) (net.Listener, string, error) {
	listener, err := listenAt(cmp.Or(settings.Listen, config.DefaultListen), settings)
	if err != nil && settings.Listen == "" {
		listener, err = listenAt("127.0.0.1:0", settings)
	}
	if err != nil {
		return nil, "", err
	}
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if settings.TLS.CertFile == "" {
		return listener, "http://" + address.String(), nil
	}
	// The files are read for each connection, so that a renewed certificate needs no restart.
	load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(settings.TLS.CertFile, settings.TLS.KeyFile)
		return &pair, err
	}
	if _, err := load(nil); err != nil {
		_ = listener.Close()
		return nil, "", fmt.Errorf("read the API's certificate: %w; give tls.cert_file and tls.key_file the paths of PEM files", err)
	}
	return tls.NewListener(listener, &tls.Config{GetCertificate: load}), "https://" + address.String(), nil
}

func listenAt(address string, settings config.Node) (net.Listener, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("%q is no address to listen on; write it like %s", address, config.DefaultListen)
	}
	if !api.IsLoopback(host) && settings.Token == "" && settings.Auth != "none" && !settings.HealthIsPublic {
		return nil, fmt.Errorf("anyone who can reach %s could control this node; listen on 127.0.0.1, set a token in ROWRELAY_TOKEN, or allow that with ROWRELAY_AUTH=none", address)
	}
	listener, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf(`the port of %s is already in use; stop what has it, or choose another with --listen or "listen"`, address)
	case err != nil:
		return nil, fmt.Errorf(`%w; choose another address with --listen or "listen"`, err)
	}
	return listener, nil
}
