package servertest

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server/auth"
)

const lifetime = time.Hour

// An Authority issues certificates for a test.
type Authority struct {
	File string // its own certificate

	t    testing.TB
	self tls.Certificate
}

// A Certificate is valid for 127.0.0.1, for servers and clients alike.
type Certificate struct {
	tls.Certificate
	CertFile, KeyFile string
}

// NewAuthority returns an Authority that nothing else trusts.
func NewAuthority(t testing.TB) *Authority {
	a := &Authority{t: t}
	own := a.sign(&x509.Certificate{Subject: pkix.Name{CommonName: "test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, lifetime)
	a.File, a.self = own.CertFile, own.Certificate
	return a
}

// Issue returns a certificate with the given common name.
func (a *Authority) Issue(name string) Certificate { return a.IssueFor(name, lifetime) }

// IssueFor is Issue for a certificate that expires after so long.
func (a *Authority) IssueFor(name string, life time.Duration) Certificate {
	return a.sign(&x509.Certificate{Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}, life)
}

func (a *Authority) sign(template *x509.Certificate, life time.Duration) Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(a.t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(life)
	signer := a.self.PrivateKey
	if signer == nil {
		signer = key
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, cmp.Or(a.self.Leaf, template), key.Public(), signer)
	require.NoError(a.t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(a.t, err)
	c := Certificate{
		CertFile: WriteFile(a.t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))),
		KeyFile:  WriteFile(a.t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))),
	}
	c.Certificate, err = tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	require.NoError(a.t, err)
	return c
}

// Config returns that of a client which trusts a, and shows the certificate if one is given.
func (a *Authority) Config(own ...Certificate) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(a.self.Leaf)
	for _, c := range own {
		config.Certificates = append(config.Certificates, c.Certificate)
	}
	return config
}

// Over returns a client that uses config and, like most, offers HTTP/2.
func (c Client) Over(config *tls.Config) Client {
	c.HTTP = &http.Client{Transport: &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true}}
	c.T.Cleanup(c.HTTP.CloseIdleConnections)
	return c
}

// WriteFile returns the path of a new file that holds text.
func WriteFile(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// AuthFile writes an auth file in which each entry has a new token, and returns those by name.
func AuthFile(t testing.TB, entries ...auth.Entry) (path string, tokens map[string]string) {
	var text []byte
	tokens = map[string]string{}
	for _, entry := range entries {
		if entry.Name != auth.Anonymous {
			token, hash := auth.NewToken()
			tokens[entry.Name], entry.Tokens = token, auth.List{hash}
		}
		var err error
		text, err = auth.Add(text, entry)
		require.NoError(t, err)
	}
	return WriteFile(t, string(text)), tokens
}
