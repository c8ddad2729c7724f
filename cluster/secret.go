package cluster

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"
)

const certificateName = "rowrelay-cluster"

var errWrongSecret = errors.New("it has another secret; set the same cluster.secret on every node")

// keyring has a node's secret and, while the cluster changes over, the previous one. A caller names its
// key in the handshake's list of protocols. One that names another, or none as older releases do, is shown the previous key.
type keyring struct {
	current, previous *tls.Config
	name              string
}

func newKeyring(secret, previous string) (k keyring, err error) {
	k.current, err = mutualTLS(secret)
	if err != nil {
		return k, err
	}
	k.name = fmt.Sprintf("%.8x", sha256.Sum256(k.current.Certificates[0].Leaf.RawSubjectPublicKeyInfo))
	if previous != "" {
		k.previous, err = mutualTLS(previous)
	}
	return k, err
}

func (k keyring) server() *tls.Config {
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if k.previous == nil || slices.Contains(hello.SupportedProtos, k.name) {
			return k.current, nil
		}
		return k.previous, nil
	}}
}

// client returns the settings for one connection, which answer with the key that the server has shown.
func (k keyring) client() *tls.Config {
	settings := k.current.Clone()
	settings.NextProtos = []string{k.name}
	if k.previous == nil {
		return settings
	}
	own := &k.current.Certificates[0]
	previous := &k.previous.Certificates[0]
	settings.RootCAs = settings.RootCAs.Clone()
	settings.RootCAs.AddCert(previous.Leaf)
	settings.VerifyConnection = func(state tls.ConnectionState) error {
		if slices.Equal(state.PeerCertificates[0].RawSubjectPublicKeyInfo, previous.Leaf.RawSubjectPublicKeyInfo) {
			own = previous
		}
		return nil
	}
	settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own, nil }
	return settings
}

// mutualTLS derives one key from the secret. Its certificate is each node's
// own and the only one that it trusts, as a client and as a server.
func mutualTLS(secret string) (*tls.Config, error) {
	// Whoever connects sees the public key, so guessing the secret is made slow.
	seed, err := pbkdf2.Key(sha256.New, secret, []byte(certificateName), 100_000, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{certificateName},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage:     x509.KeyUsageDigitalSignature,
		ExtKeyUsage:  []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key, Leaf: certificate}},
		ServerName:   certificateName,
		RootCAs:      trusted,
		ClientCAs:    trusted,
		ClientAuth:   tls.RequireAndVerifyClientCert,

		SessionTicketsDisabled: true,
	}, nil
}
