package server

import (
	"crypto/x509"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/halitedb/halite/server/auth"
)

// expiryNotice is how long before its certificate expires a connection is closed. A client
// that finds it closed tries again, with its latest certificate; one that gets a 401 drops its data.
const expiryNotice = 2 * watchInterval

// A clientChain is the certificates that a client showed, its own first. TLS verifies
// them once, but the connection may outlive them, or the trust in their authority.
type clientChain struct {
	shown []*x509.Certificate

	// What the last verification found; guarded by the reloader's lock.
	authorities *x509.CertPool
	validUntil  time.Time
}

// verify costs next to nothing until the authorities change or a certificate expires.
func (c *clientChain) verify(authorities *x509.CertPool, at time.Time) error {
	if authorities == c.authorities && !at.After(c.validUntil) {
		return nil
	}
	opts := x509.VerifyOptions{Roots: authorities, Intermediates: x509.NewCertPool(), CurrentTime: at, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, intermediate := range c.shown[1:] {
		opts.Intermediates.AddCert(intermediate)
	}
	chains, err := c.shown[0].Verify(opts)
	if err != nil {
		return err
	}
	firstToExpire := slices.MinFunc(chains[0], func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	c.authorities, c.validUntil = authorities, firstToExpire.NotAfter
	return nil
}

// dropUntrusted closes the connections whose certificate would not pass a handshake any more.
func (p *port) dropUntrusted(authorities *x509.CertPool) {
	p.mu.Lock()
	conns := slices.Collect(maps.Keys(p.mu.conns))
	p.mu.Unlock()
	soon := time.Now().Add(expiryNotice)
	for _, c := range conns {
		if chain := c.chain.Load(); chain != nil {
			if err := chain.verify(authorities, soon); err != nil {
				p.drop(c, "certificate", err)
			}
		}
	}
}

// certificate returns the client's, verified, or nil.
func (c *conn) certificate() *x509.Certificate {
	if chain := c.chain.Load(); chain != nil {
		return chain.shown[0]
	}
	return nil
}

// needsNewConnection reports whether a refusal is of the connection's certificate.
// The client may have a better one by now, and can show it only in a new handshake.
func (c *call) needsNewConnection(refusal error) bool {
	return c.certificate != nil && c.header.Get("Authorization") == "" && errors.Is(refusal, auth.ErrWrong)
}
