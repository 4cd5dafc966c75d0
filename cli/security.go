package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/auth"
)

type securityCommands struct {
	Token  tokenCommand  `cmd:"" group:"Security:" help:"Make a token for a principal, or set its password."`
	Whoami whoamiCommand `cmd:"" group:"Security:" help:"Show who the server takes you for, and your rights."`
}

type securityFlags struct {
	AuthFile             string `env:"HALITE_AUTH_FILE" placeholder:"FILE" help:"The principals and their grants, as \"halite token\" writes them. Every call then needs credentials, on loopback too."`
	PeerTokenFile        string `env:"HALITE_PEER_TOKEN_FILE" placeholder:"FILE" help:"A secret that the servers of a cluster share."`
	LinesTable           string `env:"HALITE_LINES_TABLE" placeholder:"NAME" help:"The table for OpenTSDB lines that come without a client certificate. Anyone who can reach the port may write to it."`
	TLSCertFile          string `env:"HALITE_TLS_CERT_FILE" name:"tls-cert-file" placeholder:"FILE" help:"The server's certificate, with its chain, in PEM format. The port then takes only TLS 1.2 and 1.3, for HTTP, gRPC and lines."`
	TLSKeyFile           string `env:"HALITE_TLS_KEY_FILE" name:"tls-key-file" placeholder:"FILE" help:"That certificate's key."`
	TLSCAFile            string `env:"HALITE_TLS_CA_FILE" name:"tls-ca-file" placeholder:"FILE" help:"The authorities that verify client certificates and other servers."`
	TLSRequireClientCert bool   `env:"HALITE_TLS_REQUIRE_CLIENT_CERT" name:"tls-require-client-cert" help:"Refuse connections without a client certificate, even for health checks."`
	MaxConnections       count  `env:"HALITE_MAX_CONNECTIONS" default:"${maxConnections}" placeholder:"N" help:"Connections that the port holds at once (default: ${default})."`
}

func (f *securityFlags) apply(opts *server.Options) {
	opts.AuthFile, opts.PeerTokenFile, opts.LinesTable = f.AuthFile, f.PeerTokenFile, f.LinesTable
	opts.TLS = server.TLSOptions{CertFile: f.TLSCertFile, KeyFile: f.TLSKeyFile, CAFile: f.TLSCAFile, RequireClientCert: f.TLSRequireClientCert}
	opts.MaxConnections = int(f.MaxConnections)
}

// reloadAtHangUp reloads the server's files at each SIGHUP, until stop is called.
func reloadAtHangUp(s *server.Server) (stop func()) {
	signals, stopped := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(signals, syscall.SIGHUP)
	go func() {
		defer close(stopped)
		for range signals {
			_ = s.Reload() // logged
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
		<-stopped
	}
}

type tokenCommand struct {
	Name          string   `arg:"" help:"The principal. If the auth file has it already, it gains a token and keeps its grants."`
	AuthFile      string   `env:"HALITE_AUTH_FILE" required:"" placeholder:"FILE" help:"The file to add the principal to, which is made if need be."`
	Read          []string `placeholder:"TABLE" help:"Tables that it may read. A name may end in *."`
	Write         []string `placeholder:"TABLE" help:"Tables that it may write to."`
	Admin         []string `placeholder:"TABLE" help:"Tables that it may read, write to, delete from and alter."`
	Role          []string `placeholder:"ROLE" help:"Rights on the whole server: monitor, operator or peer."`
	PasswordStdin bool     `help:"Make no token, but read a password for basic auth from standard input."`
}

func (*tokenCommand) Help() string {
	return "The token is printed once, and the file gets only its hash. A running server loads the file within two seconds."
}

func (c *tokenCommand) Run(console console) (err error) {
	entry := auth.Entry{Name: c.Name, Read: c.Read, Write: c.Write, Admin: c.Admin, Roles: c.Role}
	token, hash := auth.NewToken()
	if !c.PasswordStdin {
		entry.Tokens = auth.List{hash}
	} else if entry.Password, err = hashPasswordFrom(os.Stdin); err != nil {
		return err
	}
	if err := editFile(c.AuthFile, func(text []byte) ([]byte, error) { return auth.Add(text, entry) }); err != nil {
		return fmt.Errorf("%s: %w", c.AuthFile, err)
	}
	if c.PasswordStdin {
		fmt.Fprintf(console.err, "Set the password of %s in %s.\n", c.Name, c.AuthFile)
		return nil
	}
	fmt.Fprintf(console.err, "Added a token for %s to %s. Keep it: it cannot be shown again.\n", c.Name, c.AuthFile)
	_, err = fmt.Fprintln(console.out, token)
	return err
}

func hashPasswordFrom(r io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(r, 1<<10))
	if err != nil {
		return "", err
	}
	return auth.HashPassword(strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n"))
}

// editFile changes a file in place, so that it keeps its owner, mode and links, and a
// container that mounts it sees the change. FILE.new holds the new text meanwhile:
// it keeps a second editor out, and is left to recover from if the change is cut short.
func editFile(path string, edit func([]byte) ([]byte, error)) error {
	spare, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("another change is under way, or was cut short: if so, look at %s.new and remove it", path)
	} else if err != nil {
		return err
	}
	text, err := os.ReadFile(path)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		text, err = edit(text)
	}
	if err = errors.Join(err, overwrite(spare, text)); err != nil {
		return errors.Join(err, os.Remove(spare.Name()))
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return errors.Join(err, os.Remove(spare.Name()))
	}
	if err := overwrite(file, text); err != nil {
		return err
	}
	return os.Remove(spare.Name())
}

// overwrite closes the file.
func overwrite(file *os.File, text []byte) error {
	_, err := file.Write(text)
	return errors.Join(err, file.Truncate(int64(len(text))), file.Sync(), file.Close())
}

type whoamiCommand struct {
	serverFlags
	reportFlags
}

func (c *whoamiCommand) Run(ctx context.Context, console console) error {
	return report(ctx, console, c.serverFlags, c.reportFlags, call{path: "whoami"}, func(id server.Identity) []grid {
		yes := map[bool]string{true: "yes", false: "no"}
		who, tables := grid{}, grid{{"TABLE", "READ", "WRITE", "ADMIN"}}
		who.add("Principal", id.Name)
		who.add("Operator", yes[id.Operator])
		who.add("Monitor", yes[id.Monitor])
		for _, t := range id.Tables {
			tables.add(t.Name, yes[t.Read], yes[t.Write], yes[t.Admin])
		}
		return []grid{who, tables}
	})
}
