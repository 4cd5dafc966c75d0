package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
)

// TLSOptions name files in PEM format, which are loaded again when they change.
type TLSOptions struct {
	CertFile, KeyFile string
	CAFile            string // verifies clients and other servers
	RequireClientCert bool
}

// certificates are the configurations for both ends of a connection.
type certificates struct{ accept, dial *tls.Config }

// watchCertificates returns nil if TLS is off.
func watchCertificates(r *reloader, opts TLSOptions) (*watched[certificates], error) {
	own := []namedFile{{"--tls-cert-file", opts.CertFile}, {"--tls-key-file", opts.KeyFile}}
	switch {
	case opts == TLSOptions{}:
		return nil, nil
	case opts.CertFile == "" || opts.KeyFile == "":
		return nil, errors.New("TLS needs both --tls-cert-file and --tls-key-file")
	case opts.CAFile != "":
		return watch(r, opts.parse, append(own, namedFile{"--tls-ca-file", opts.CAFile})...)
	case opts.RequireClientCert:
		return nil, errors.New("--tls-require-client-cert needs --tls-ca-file, to verify them with")
	}
	return watch(r, opts.parse, own...)
}

func (o TLSOptions) parse(texts [][]byte, _ *certificates) (*certificates, error) {
	own, err := tls.X509KeyPair(texts[0], texts[1])
	if err != nil {
		return nil, err
	}
	accept := &tls.Config{
		Certificates: []tls.Certificate{own},
		// HTTP/2 on this port is gRPC. Other clients offer both, and the server's order decides.
		NextProtos: []string{"http/1.1", "h2"},
		// A resumed session would outlive a change of certificates.
		SessionTicketsDisabled: true,
	}
	dial := new(tls.Config)
	if o.CAFile != "" {
		authorities := x509.NewCertPool()
		if !authorities.AppendCertsFromPEM(texts[2]) {
			return nil, errors.New("the CA file holds no certificate in PEM format")
		}
		accept.ClientCAs, accept.ClientAuth, dial.RootCAs = authorities, tls.VerifyClientCertIfGiven, authorities
		if o.RequireClientCert {
			accept.ClientAuth = tls.RequireAndVerifyClientCert
		}
		// One that is only for servers would fail a handshake that a peer token is enough for.
		if uses := own.Leaf.ExtKeyUsage; len(uses) == 0 || slices.Contains(uses, x509.ExtKeyUsageClientAuth) || slices.Contains(uses, x509.ExtKeyUsageAny) {
			dial.Certificates = accept.Certificates
		}
	}
	return &certificates{accept, dial}, nil
}

// portTLS gives each handshake the certificates of its time. It returns nil if TLS is off.
func portTLS(w *watched[certificates]) *tls.Config {
	if w == nil {
		return nil
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return w.get().accept, nil }}
}
