package connector

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"rowrelay/internal/property"
	"rowrelay/schema"
)

// tlsMode is how much of TLS a property asks for, from the least to the most.
type tlsMode int

const (
	tlsUnset tlsMode = iota
	tlsDisabled
	tlsAllowed
	tlsPreferred
	tlsRequired
	tlsVerifyCA
	tlsVerifyIdentity
)

// modeNames are each engine's, by mode.
var modeNames = map[schema.Engine][]string{
	schema.Postgres: {"", "disable", "allow", "prefer", "require", "verify-ca", "verify-full"},
	schema.MySQL:    {"", "disabled", "preferred", "preferred", "required", "verify_ca", "verify_identity"},
}

// tlsParameters are the URL's parameters that a property becomes as it is. Each is found by [driverName].
var tlsParameters = map[schema.Engine]map[string]string{
	schema.Postgres: {
		"sslrootcert": "sslrootcert", "sslcert": "sslcert", "sslkey": "sslkey", "sslpassword": "sslpassword",
		"sslnegotiation": "sslnegotiation", "channelbinding": "channel_binding", "requireauth": "require_auth",
	},
	schema.MySQL: {
		"ssltruststore": "ssl-ca", "trustcertificatekeystoreurl": "ssl-ca",
		"sslkeystore": "ssl-cert", "clientcertificatekeystoreurl": "ssl-cert",
	},
}

var aboutTLS = regexp.MustCompile(`ssl|tls|cert|keystore|truststore|(key|trust)manager|publickey|pemkey|fips|gssenc`)

// driverName returns a property's name in lower case and without dots, if Debezium passes it to the database's driver.
// Debezium Server's variables lose the case, and the two connectors differ in the dots.
func driverName(name string) (bare string, passed bool) {
	prefix, rest, _ := strings.Cut(name, ".")
	passed = prefix == "driver" || prefix == "database" && !strings.HasPrefix(rest, "history.")
	return strings.ToLower(strings.ReplaceAll(rest, ".", "")), passed
}

// databaseTLS gathers what the properties under "database." and "driver." ask for.
type databaseTLS struct {
	property.Reader
	engine schema.Engine
	query  url.Values
	// askers has the property behind each mode that is asked for, and setters the one behind each parameter.
	askers  map[tlsMode]string
	setters map[string]string
	// These are the properties that depend on the others: pgJDBC's ssl=true and its factory that
	// verifies nothing, and Connector/J's allowPublicKeyRetrieval=false.
	ssl, unverified, noKeyRetrieval string
}

// readTLS adds the parameters for TLS to a source's URL. Each property about TLS is honoured, or refused by name.
func readTLS(r property.Reader, engine schema.Engine, query url.Values) {
	d := databaseTLS{Reader: r, engine: engine, query: query, askers: map[tlsMode]string{}, setters: map[string]string{}}
	// pgJDBC takes an "ssl" without a value for true, and Names leaves it out.
	for _, name := range []string{"database.ssl", "driver.ssl"} {
		if r.Has(name) && r.Text(name) == "" {
			d.ssl = name
		}
	}
	for _, name := range r.Names() {
		bare, passed := driverName(name)
		if passed && !d.read(name, bare) && aboutTLS.MatchString(bare) {
			r.Fail(name, "rowrelay doesn't support this setting of TLS, and won't ignore it; leave it out")
		}
	}
	mode := modeNames[engine][d.mode()]
	switch {
	case mode == "":
	case engine == schema.Postgres:
		query.Set("sslmode", mode)
	default:
		query.Set("ssl-mode", mode)
	}
	if query.Has("ssl-cert") {
		query.Set("ssl-key", query.Get("ssl-cert"))
	}
}

// read reports whether it knows the property.
func (d *databaseTLS) read(name, bare string) bool {
	parameter := tlsParameters[d.engine][bare]
	switch {
	case parameter != "" && d.engine == schema.MySQL:
		d.set(name, parameter, d.storePath(name))
	case parameter != "":
		d.set(name, parameter, d.Text(name))
	case bare == "sslmode":
		d.readMode(name)
	case bare == "ssl":
		if d.Bool(name, false) {
			d.ssl = name
		}
	case d.engine == schema.Postgres:
		return d.readPostgres(name, bare)
	default:
		return d.readMySQL(name, bare)
	}
	return true
}

func (d *databaseTLS) readMode(name string) {
	for _, names := range modeNames {
		if at := slices.Index(names, strings.ToLower(d.Text(name))); at > 0 {
			d.askers[tlsMode(at)] = name
			return
		}
	}
	known := slices.Compact(slices.Clone(modeNames[d.engine][1:]))
	d.Fail(name, "%q is not supported; use one of %s", d.Text(name), strings.Join(known, ", "))
}

func (d *databaseTLS) readPostgres(name, bare string) bool {
	switch bare {
	case "sslfactory":
		switch strings.TrimPrefix(d.Text(name), "org.postgresql.ssl.") {
		case "LibPQFactory", "jdbc4.LibPQFactory":
		case "NonValidatingFactory":
			d.unverified = name
		case "DefaultJavaSSLFactory":
			d.set(name, "sslrootcert", "system")
		default:
			d.Fail(name, "rowrelay can't run this class; leave it out, and name the authority's PEM file in database.sslrootcert")
		}
	case "gssencmode":
		d.Choice(name, "disable", "allow", "prefer")
	default:
		return false
	}
	return true
}

func (d *databaseTLS) readMySQL(name, bare string) bool {
	switch bare {
	case "usessl":
		if d.Bool(name, true) {
			d.askers[tlsPreferred] = name
		} else {
			d.askers[tlsDisabled] = name
		}
	case "requiressl":
		if d.Bool(name, false) {
			d.askers[tlsRequired] = name
		}
	case "verifyservercertificate":
		if d.Bool(name, false) {
			d.askers[tlsVerifyCA] = name
		}
	case "allowpublickeyretrieval":
		if !d.Bool(name, true) {
			d.noKeyRetrieval = name
		}
	case "tlsversions", "enabledtlsprotocols":
		if !slices.Contains(d.List(name), "TLSv1.2") {
			d.Fail(name, "rowrelay speaks TLSv1.2 and TLSv1.3; list both, or leave it out")
		}
	case "trustcertificatekeystoretype", "clientcertificatekeystoretype":
		d.Choice(name, "pem")
	case "fallbacktosystemtruststore":
		d.Choice(name, "true")
	// A PEM file has no password, and no key store of the system's is ever used.
	case "ssltruststorepassword", "sslkeystorepassword", "trustcertificatekeystorepassword", "clientcertificatekeystorepassword",
		"fallbacktosystemkeystore":
	default:
		return false
	}
	return true
}

// storePath takes a path, or Connector/J's URL of a file.
func (d *databaseTLS) storePath(name string) string {
	path := pemFile(d.Reader, name)
	parsed, err := url.Parse(path)
	switch {
	case err != nil || parsed.Scheme == "":
		return path
	case parsed.Scheme != "file":
		d.Fail(name, "only a file is supported; write file:/PATH")
	}
	return parsed.Opaque + parsed.Path
}

func (d *databaseTLS) set(name, parameter, value string) {
	if other := d.setters[parameter]; other != "" && d.query.Get(parameter) != value {
		d.Fail(name, "%s has another value; keep one of them", other)
	}
	d.setters[parameter] = name
	d.query.Set(parameter, value)
}

// mode returns the strictest that is asked for, and refuses properties that contradict each other.
func (d *databaseTLS) mode() (strictest tlsMode) {
	for mode := range d.askers {
		strictest = max(strictest, mode)
	}
	if d.ssl != "" && strictest < tlsRequired {
		strictest = tlsVerifyIdentity
		if d.unverified != "" {
			strictest = tlsRequired
		}
		d.askers[strictest] = d.ssl
	}
	if authority := d.setters["sslrootcert"] + d.setters["ssl-ca"]; authority != "" && strictest < tlsVerifyCA {
		strictest = tlsVerifyCA
		d.askers[strictest] = authority
	}
	switch off := d.askers[tlsDisabled]; {
	case off != "" && strictest >= tlsRequired:
		d.Fail(d.askers[strictest], "it asks for TLS, which %s turns off; keep one of them", off)
	case d.unverified != "" && strictest >= tlsVerifyCA:
		d.Fail(d.unverified, "it verifies nothing, but %s asks for that; keep one of them", d.askers[strictest])
	case d.noKeyRetrieval != "" && strictest < tlsRequired:
		d.Fail(d.noKeyRetrieval, "without TLS rowrelay fetches the server's key; set database.ssl.mode to required or stricter")
	case off != "":
		return tlsDisabled
	}
	return strictest
}

// pemFile returns the path of a store of certificates, unless that is in one of Java's own formats.
func pemFile(r property.Reader, name string) string {
	path := r.Text(name)
	isJavas := func(ending string) bool { return strings.HasSuffix(strings.ToLower(path), ending) }
	if slices.ContainsFunc([]string{".jks", ".p12", ".pfx"}, isJavas) {
		r.Fail(name, "Java's key stores are not supported; export it to a PEM file, and name that")
	}
	return path
}
