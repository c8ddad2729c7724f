package jdbc

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"rowrelay/internal/property"
)

// Mode is how much of TLS a property asks for.
type Mode int

// The modes, from the least strict to the strictest.
const (
	unset Mode = iota
	Disabled
	Allowed
	Preferred
	Required
	VerifyCA
	VerifyIdentity
)

// modesByName has every driver's spellings, since each connector takes them all.
var modesByName = map[string]Mode{
	"disable": Disabled, "disabled": Disabled,
	"allow":  Allowed,
	"prefer": Preferred, "preferred": Preferred,
	"require": Required, "required": Required,
	"verify-ca": VerifyCA, "verify_ca": VerifyCA,
	"verify-full": VerifyIdentity, "verify_identity": VerifyIdentity,
}

// TLSDialect is how one engine spells the settings of TLS.
type TLSDialect struct {
	// ModeParameter is the URL's parameter for the mode. ModeNames are its values, from Disabled to VerifyIdentity.
	ModeParameter string
	ModeNames     [VerifyIdentity]string
	// ReadProperty reads one of the driver's own properties, and reports whether it knows it. See [driverName] for the key.
	ReadProperty func(t *TLS, name, key string) (known bool)
}

var aboutTLS = regexp.MustCompile(`ssl|tls|cert|keystore|truststore|(key|trust)manager|publickey|pemkey|fips|gssenc`)

// driverName reports whether Debezium passes a property to the database's driver. The key is its name there, in lower
// case and without dots, since Debezium Server's variables lose the case, and the connectors differ in the dots.
func driverName(name string) (key string, passed bool) {
	prefix, rest, _ := strings.Cut(name, ".")
	passed = prefix == "driver" || prefix == "database" && !strings.HasPrefix(rest, "history.")
	return strings.ToLower(strings.ReplaceAll(rest, ".", "")), passed
}

// Read returns the parameters for TLS in a source's URL. Each property about TLS is honoured, or refused by name.
func (d TLSDialect) Read(r property.Reader) url.Values {
	t := &TLS{Reader: r, query: url.Values{}, askedBy: map[Mode]string{}, setBy: map[string]string{}}
	// A driver takes an "ssl" without a value for true, and Names leaves that out.
	for _, name := range []string{"database.ssl", "driver.ssl"} {
		if r.Has(name) && r.Text(name) == "" {
			t.turnedOnBy = name
		}
	}
	for _, name := range r.Names() {
		if key, passed := driverName(name); passed {
			d.readOne(t, name, key)
		}
	}
	if mode := t.mode(); mode != unset {
		t.query.Set(d.ModeParameter, d.ModeNames[mode-Disabled])
	}
	return t.query
}

func (d TLSDialect) readOne(t *TLS, name, key string) {
	switch key {
	case "sslmode":
		mode, known := modesByName[strings.ToLower(t.Text(name))]
		if !known {
			t.Fail(name, "%q is not supported; use one of %s", t.Text(name), strings.Join(slices.Compact(d.ModeNames[:]), ", "))
			return
		}
		t.Ask(name, mode)
	case "ssl":
		if t.Bool(name, false) {
			t.turnedOnBy = name
		}
	default:
		known := d.ReadProperty(t, name, key)
		if !known && aboutTLS.MatchString(key) {
			t.Fail(name, "rowrelay doesn't support this setting of TLS, and won't ignore it; leave it out")
		}
	}
}

// TLS gathers what the properties ask for. It keeps the name of the property behind each request, for its refusals.
type TLS struct {
	property.Reader
	query url.Values

	askedBy map[Mode]string
	// setBy is by the URL's parameter.
	setBy                                 map[string]string
	turnedOnBy, authorityBy, unverifiedBy string
	// dependent is a property that can't be honoured without TLS.
	dependent property.Problem
}

// Ask notes that a property asks for a mode. The strictest one counts.
func (t *TLS) Ask(name string, mode Mode) { t.askedBy[mode] = name }

// Set gives a property's value to a parameter of the URL, and to any further ones that always equal it.
func (t *TLS) Set(name, value, parameter string, further ...string) {
	if other := t.setBy[parameter]; other != "" && t.query.Get(parameter) != value {
		t.Fail(name, "%s has another value; keep one of them", other)
	}
	t.setBy[parameter] = name
	t.query.Set(parameter, value)
	for _, same := range further {
		t.query.Set(same, value)
	}
}

// SetAuthority is Set for the authority to trust, which implies that the server is verified.
func (t *TLS) SetAuthority(name, value, parameter string) {
	t.Set(name, value, parameter)
	t.authorityBy = name
}

// SkipVerification notes that a property has the driver accept any certificate.
func (t *TLS) SkipVerification(name string) { t.unverifiedBy = name }

// RefuseUnlessRequired refuses a property with a message, unless the others require TLS.
func (t *TLS) RefuseUnlessRequired(name, message string) {
	t.dependent = property.Problem{Name: name, Message: message}
}

// mode returns the strictest that is asked for, and refuses properties that contradict each other.
func (t *TLS) mode() Mode {
	strictest := unset
	for mode := range t.askedBy {
		strictest = max(strictest, mode)
	}
	if t.turnedOnBy != "" && strictest < Required {
		strictest = VerifyIdentity
		if t.unverifiedBy != "" {
			strictest = Required
		}
		t.Ask(t.turnedOnBy, strictest)
	}
	if t.authorityBy != "" && strictest < VerifyCA {
		strictest = VerifyCA
		t.Ask(t.authorityBy, strictest)
	}
	disabledBy := t.askedBy[Disabled]
	switch {
	case disabledBy != "" && strictest >= Required:
		t.Fail(t.askedBy[strictest], "it asks for TLS, which %s turns off; keep one of them", disabledBy)
	case t.unverifiedBy != "" && strictest >= VerifyCA:
		t.Fail(t.unverifiedBy, "it verifies nothing, but %s asks for that; keep one of them", t.askedBy[strictest])
	case t.dependent.Name != "" && strictest < Required:
		t.Fail(t.dependent.Name, "%s", t.dependent.Message)
	case disabledBy != "":
		return Disabled
	}
	return strictest
}
