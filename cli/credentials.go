package cli

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
)

// credentialFlags say who calls a server, and whom they trust to be one.
type credentialFlags struct {
	Token     string `group:"Credentials:" env:"HALITE_TOKEN" placeholder:"TOKEN" help:"A bearer token. Prefer the variable or a file: other users can see a command line."`
	TokenFile string `group:"Credentials:" env:"HALITE_TOKEN_FILE" placeholder:"FILE" help:"A file that holds a bearer token."`
	User      string `group:"Credentials:" env:"HALITE_USER" placeholder:"NAME" help:"The user for basic auth."`
	Password  string `group:"Credentials:" env:"HALITE_PASSWORD" placeholder:"PASSWORD" help:"That user's password. Prefer the variable."`
	CAFile    string `group:"Credentials:" env:"HALITE_CA_FILE" name:"ca-file" placeholder:"FILE" help:"The authorities that verify the server (default: the system's)."`
	CertFile  string `group:"Credentials:" env:"HALITE_CERT_FILE" placeholder:"FILE" help:"A client certificate."`
	KeyFile   string `group:"Credentials:" env:"HALITE_KEY_FILE" placeholder:"FILE" help:"That certificate's key."`
}

// authorization returns the value of the header, or "". The URL's user may be nil.
func (f credentialFlags) authorization(inURL *url.Userinfo) (string, error) {
	var given []string
	basic := func(user, password string) {
		given = append(given, "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
	}
	if inURL != nil {
		password, _ := inURL.Password()
		basic(inURL.Username(), password)
	}
	if (f.User == "") != (f.Password == "") {
		return "", errors.New("basic auth needs both --user and a password, in HALITE_PASSWORD or --password")
	} else if f.User != "" {
		basic(f.User, f.Password)
	}
	var tokens []string
	if f.Token != "" {
		tokens = append(tokens, f.Token)
	}
	if f.TokenFile != "" {
		text, err := readText("--token-file", f.TokenFile)
		if err != nil {
			return "", err
		}
		tokens = append(tokens, string(text))
	}
	for _, token := range tokens {
		if token = strings.TrimSpace(token); token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return "", errors.New(`a token is one word of ASCII characters, as "halite token" prints it`)
		}
		given = append(given, "Bearer "+token)
	}
	if len(given) > 1 {
		return "", errors.New("give only one of --token, --token-file, --user and a user in --url; each may come from its HALITE_ variable")
	}
	return strings.Join(given, ""), nil
}

func (f credentialFlags) wantTLS() bool { return f.CAFile+f.CertFile+f.KeyFile != "" }

func (f credentialFlags) tlsConfig() (*tls.Config, error) {
	config := new(tls.Config)
	if f.CAFile != "" {
		text, err := readText("--ca-file", f.CAFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s holds no certificate in PEM format", f.CAFile)
		}
	}
	if f.CertFile+f.KeyFile != "" {
		certificate, certErr := readText("--cert-file", f.CertFile)
		key, keyErr := readText("--key-file", f.KeyFile)
		if err := errors.Join(certErr, keyErr); err != nil {
			return nil, err
		}
		own, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return nil, fmt.Errorf("--cert-file and --key-file: %w", err)
		}
		config.Certificates = []tls.Certificate{own}
	}
	return config, nil
}

// readText names the flag in its error and not the path, which may be the secret itself, given by mistake.
func readText(flag, path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, errors.Unwrap(err))
	}
	return bytes.TrimPrefix(text, []byte("\ufeff")), nil
}

// rpcAuthorization is the value of the header for each gRPC call.
type rpcAuthorization string

func (a rpcAuthorization) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": string(a)}, nil
}

func (rpcAuthorization) RequireTransportSecurity() bool { return false }
