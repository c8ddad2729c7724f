package node

import (
	"cmp"
	"crypto/rand"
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

	"rowrelay/config"
	"rowrelay/server/api"
	"rowrelay/server/console"
)

// accessOf makes a token if the settings neither have one nor turn it off.
func accessOf(options Options) (api.Access, error) {
	settings := options.Settings
	if options.Pipelines.Idle {
		// Only this process calls, and it may not be the folder's owner.
		return api.Access{Token: rand.Text(), Local: true}, nil
	}
	if settings.Token == "" && settings.Auth != "none" {
		token, err := Folder(settings.DataDir).token()
		return api.Access{Token: token, Local: true, Hosts: settings.AllowedHosts}, err
	}
	host, _ := os.Hostname() // without one, the node has only its other names
	peers := slices.Collect(maps.Values(settings.Cluster.Peers))
	hosts := slices.Concat(settings.AllowedHosts, []string{host, settings.Listen}, peers)
	return api.Access{Token: settings.Token, Hosts: hosts}, nil
}

func routes(server *api.Server, access api.Access, options Options) http.Handler {
	public := server.Public()
	page := access.GuardPage(console.Handler())
	calls := access.Guard(public)
	mux := http.NewServeMux()
	mux.Handle("/api/", calls)
	mux.Handle("/debug/", calls)
	// Kafka Connect's clients expect its routes to be open.
	if server.Connect.Broker != "" {
		calls = access.GuardUnlessLocal(public)
	}
	mux.Handle("/", calls)
	if access.Local {
		mux.Handle("GET "+api.ProofPath, access.GuardPage(api.Prove(options.Settings.DataDir, access.Token)))
	}
	mux.Handle("GET /console/", page)
	// Kafka Connect's clients ask the root for its version.
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Vary", "Accept")
		accepted := r.Header.Get("Accept")
		mayBeConnectClient := strings.Contains(accepted, "json") || server.Connect.Broker != ""
		if strings.Contains(accepted, "text/html") || !mayBeConnectClient {
			page.ServeHTTP(w, r)
		} else {
			calls.ServeHTTP(w, r)
		}
	})
	mux.Handle("GET /metrics", access.GuardUnlessLocal(server.Metrics()))
	server.RouteHealth(mux)
	if options.Profiling {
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
		return nil, fmt.Errorf("other machines can reach %s, and the token that a node makes is for its own only; "+
			"listen on 127.0.0.1, set a token in ROWRELAY_TOKEN, or let anyone control this node with ROWRELAY_AUTH=none", address)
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
