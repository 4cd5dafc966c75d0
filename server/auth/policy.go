package auth

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Anonymous is the name of the principal that stands for callers without credentials.
const Anonymous = "anonymous"

// Why a caller is not known.
var (
	ErrMissing = errors.New("credentials are needed: a bearer token, a user name and password, or a client certificate")
	ErrWrong   = errors.New("the credentials are not accepted")
)

// A Policy is the principals of an auth file. It is safe for concurrent use.
type Policy struct {
	byName        map[string]*Principal
	byToken       map[digest]*Principal
	byCertificate map[string]*Principal
	passwords     map[string]*password // by name
	hasher        *hasher
}

// Identify returns who sent the value of an Authorization header or, if that is
// empty, a certificate that the caller of Identify has verified, or else nothing.
func (p *Policy) Identify(ctx context.Context, authorization string, certificate *x509.Certificate) (*Principal, error) {
	switch {
	case authorization != "":
		return p.byHeader(ctx, authorization)
	case certificate != nil:
		return p.holderOf(certificate)
	case p.byName[Anonymous] != nil:
		return p.byName[Anonymous], nil
	}
	return nil, ErrMissing
}

func (p *Policy) byHeader(ctx context.Context, authorization string) (*Principal, error) {
	scheme, value, _ := strings.Cut(authorization, " ")
	value = strings.TrimSpace(value)
	if strings.EqualFold(scheme, "Bearer") {
		if who := p.byToken[digestOf(value)]; who != nil && value != "" {
			return who, nil
		}
		return nil, ErrWrong
	}
	pair, err := base64.StdEncoding.DecodeString(value)
	if err != nil || !strings.EqualFold(scheme, "Basic") {
		return nil, fmt.Errorf(`%w: the Authorization header must be "Bearer TOKEN", or "Basic" and USER:PASSWORD in base64`, ErrWrong)
	}
	name, secret, _ := strings.Cut(string(pair), ":")
	who, password := p.byName[name], p.passwords[name]
	switch {
	case who == nil || secret == "":
		return nil, ErrWrong
	case p.byToken[digestOf(secret)] == who: // for clients that know only basic auth
		return who, nil
	case password == nil:
		return nil, ErrWrong
	}
	if err := password.verify(ctx, p.hasher, secret); err != nil {
		return nil, err
	}
	return who, nil
}

func (p *Policy) holderOf(certificate *x509.Certificate) (*Principal, error) {
	if time.Now().After(certificate.NotAfter) { // a connection can outlive it
		return nil, fmt.Errorf("%w: the client certificate has expired", ErrWrong)
	}
	names := slices.Concat(certificate.DNSNames, certificate.EmailAddresses, []string{certificate.Subject.CommonName})
	for _, uri := range certificate.URIs {
		names = append(names, uri.String())
	}
	var holder *Principal
	for _, name := range names {
		who := p.byCertificate[name]
		if who != nil && holder != nil && who != holder {
			return nil, fmt.Errorf("%w: the client certificate's names %.200q belong to several principals", ErrWrong, names)
		} else if who != nil {
			holder = who
		}
	}
	if holder == nil {
		return nil, fmt.Errorf("%w: no principal has any of the client certificate's names %.200q", ErrWrong, names)
	}
	return holder, nil
}
