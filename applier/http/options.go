package http

import (
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/applier/internal/events"
	"rowrelay/internal/fault"
	"rowrelay/internal/trust"
)

const (
	defaultTimeout = time.Minute
	maxBatchSize   = 10_000
	maxInFlight    = 64
	// writeBufferBytes lets most requests leave in one system call.
	writeBufferBytes = 256 << 10
)

// Options are an HTTP target's settings. Only URL is required.
type Options struct {
	// URL is http:// or https://. A user and password in it are sent as Basic auth.
	URL string
	// Headers are sent with every request.
	Headers map[string]string
	// Username and Password are Basic auth. BearerToken is the alternative.
	Username, Password, BearerToken string
	// CAFile holds, in PEM, the authorities to trust in place of the system's.
	CAFile string
	// Timeout bounds one request with its reply. 0 means a minute.
	Timeout time.Duration
	// OmitSchema sends each event's payload alone.
	OmitSchema bool
	// BatchSize above 1 makes each request a JSON array of at most that many events.
	BatchSize int
	// InFlight above 1 allows that many requests at once. Events are then in order only for each key.
	InFlight int
	Names    applier.Names

	// Format, if set, takes the place of OmitSchema and Names, and makes the requests Debezium Server's.
	Format *debezium.Format
	// HeaderPrefix then starts the names of a message's headers, whose values are in base64 without PlainHeaders.
	HeaderPrefix string
	PlainHeaders bool
	// AlwaysArrays makes an array even of a batch of one.
	AlwaysArrays bool
}

func (o *Options) laneCount() int { return max(o.InFlight, 1) }

func (o *Options) sendsArrays() bool { return o.BatchSize > 1 || o.AlwaysArrays }

func (o *Options) checkLimits() error {
	switch {
	case o.BatchSize < 0 || o.BatchSize > maxBatchSize:
		return badOption(fmt.Sprintf("has a batch size of %d", o.BatchSize), fmt.Sprintf("choose one from 1 to %d", maxBatchSize))
	case o.InFlight < 0 || o.InFlight > maxInFlight:
		return badOption(fmt.Sprintf("has an in_flight of %d", o.InFlight), fmt.Sprintf("choose one from 1 to %d", maxInFlight))
	case o.Timeout < 0:
		return badOption("has a negative time-out", "give one such as 30s")
	}
	return nil
}

func newEndpoint(options Options, retry events.RetryPolicy) (*endpoint, error) {
	address, err := parseURL(options.URL)
	if err != nil {
		return nil, err
	}
	header, err := makeHeader(options, address.User)
	if err != nil {
		return nil, err
	}
	transport, err := makeTransport(options.CAFile, address.Scheme)
	if err != nil {
		return nil, err
	}
	hidden := secretsOf(options, address, header.Get("Authorization"))
	address.User = nil
	return &endpoint{
		address: address, header: header, transport: transport, secrets: hidden,
		timeout: cmp.Or(options.Timeout, defaultTimeout), retry: retry,
	}, nil
}

func badOption(problem, cure string) error {
	return fault.Setup(errors.New("the HTTP target "+problem), cure)
}

// parseURL never quotes the URL, as the parser's errors do: any part may be a secret.
func parseURL(text string) (*url.URL, error) {
	const form = "write it as https://host:port/path, and percent-encode spaces and any of #%/?@ in a password"
	address, err := url.Parse(text)
	if err != nil || strings.Contains(address.RawQuery, " ") {
		return nil, badOption("has a malformed URL", form)
	}
	if address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		return nil, badOption("needs a URL with http:// or https:// and a host", form)
	}
	port, err := strconv.ParseUint(cmp.Or(address.Port(), "80"), 10, 16)
	if err != nil || port == 0 {
		return nil, badOption("has a port outside 1 to 65535", form)
	}
	return address, nil
}

var (
	headerName   = regexp.MustCompile("^[0-9A-Za-z!#$%&'*+.^_`|~-]+$")
	controlBytes = regexp.MustCompile(`[\x00-\x08\x0a-\x1f\x7f]`)
)

func makeHeader(options Options, user *url.Userinfo) (http.Header, error) {
	header := http.Header{}
	for name, value := range options.Headers {
		if !headerName.MatchString(name) { // not quoted: it may be a whole line, with its value
			return nil, badOption("has a malformed header name", "use letters, digits and hyphens, with no colon or space")
		}
		name = http.CanonicalHeaderKey(name)
		switch name {
		case keyHeader, "Content-Length", "Transfer-Encoding", "Connection", "Upgrade", "Trailer":
			return nil, badOption("sets the header "+name+" itself", "take it out of the headers")
		}
		if controlBytes.MatchString(value) {
			return nil, badOption("has a line break or control character in the header "+name, "take it out of the value")
		}
		if header[name] != nil {
			return nil, badOption("has the header "+name+" twice", "join the values with a comma")
		}
		header.Set(name, value)
	}
	for name, value := range map[string]string{"Content-Type": "application/json", "User-Agent": "rowrelay"} {
		if header[name] == nil {
			header.Set(name, value)
		}
	}
	return header, authorize(header, options, user)
}

func authorize(header http.Header, options Options, user *url.Userinfo) error {
	const name = "Authorization"
	inURL, _ := user.Password()
	if user.Username() != "" && options.Username != "" || inURL != "" && options.Password != "" {
		return badOption("has a user or password both in its URL and in its settings", "keep one of them")
	}
	username := cmp.Or(options.Username, user.Username())
	password := cmp.Or(options.Password, inURL)
	switch {
	case options.Password != "" && username == "":
		return badOption("has a password but no user name", "set the user name too")
	case strings.Contains(username, ":"):
		return badOption("has a colon in its user name, which Basic auth can't carry", "give the password in its own setting")
	case controlBytes.MatchString(options.BearerToken):
		return badOption("has a line break or control character in its bearer token", "take it out of the token")
	}
	if username != "" || password != "" {
		header.Add(name, "Basic "+base64.StdEncoding.EncodeToString([]byte(username+":"+password)))
	}
	if options.BearerToken != "" {
		header.Add(name, "Bearer "+options.BearerToken)
	}
	if len(header[name]) > 1 {
		return badOption("has more than one of Basic auth, a bearer token and an Authorization header", "keep one of them")
	}
	return nil
}

func makeTransport(caFile, scheme string) (*http.Transport, error) {
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute,
		MaxIdleConnsPerHost: maxInFlight, WriteBufferSize: writeBufferBytes,
	}
	if caFile == "" {
		return transport, nil
	}
	if scheme != "https" {
		return nil, badOption("has a CA file, but its URL has no TLS", "use https://, or take the CA file out")
	}
	const cure = "name a readable file with the authority's certificate in PEM"
	transport.TLSClientConfig = &tls.Config{}
	err := trust.UseAuthority(transport.TLSClientConfig, caFile)
	if errors.Is(err, trust.ErrNoCertificate) {
		return nil, badOption(fmt.Sprintf("finds no certificate in its CA file %q", caFile), cure)
	}
	if err != nil {
		return nil, fault.Setup(fmt.Errorf("the HTTP target can't read its CA file: %w", err), cure)
	}
	return transport, nil
}
