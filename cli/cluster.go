package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/halitedb/halite/bucket/s3"
	"github.com/halitedb/halite/cluster"
	"github.com/halitedb/halite/cluster/registry"
	"github.com/halitedb/halite/server"
)

type clusterFlags struct {
	Bucket     string `env:"HALITE_BUCKET" placeholder:"s3://NAME/PREFIX" help:"Keep the data in this bucket, and only a cache in the data directory. Keys come from the AWS_* variables."`
	S3Endpoint string `env:"HALITE_S3_ENDPOINT" name:"s3-endpoint" placeholder:"URL" help:"The bucket's server (default: Amazon's)."`
	CacheSize  size   `env:"HALITE_CACHE_SIZE" placeholder:"SIZE" help:"Disk for the cache of the bucket (default: 10 GiB, or half the free space if that is less)."`

	Etcd      string   `env:"HALITE_ETCD" placeholder:"URL,..." help:"Form a cluster with the servers that have the same etcd and bucket. Its addresses are all http:// or all https://."`
	Advertise string   `env:"HALITE_ADVERTISE" placeholder:"HOST:PORT" help:"Where the other servers reach this one (default: the address that it listens on)."`
	Lease     duration `env:"HALITE_LEASE" placeholder:"DURATION" help:"How long the cluster waits for this server before it takes its regions. A longer one rides out longer pauses and etcd outages, and makes a failover that much slower (default: 4s)."`

	EtcdCAFile       string `env:"HALITE_ETCD_CA_FILE" name:"etcd-ca-file" placeholder:"FILE" help:"The authority that signs etcd's certificates (default: the system's)."`
	EtcdCertFile     string `env:"HALITE_ETCD_CERT_FILE" placeholder:"FILE" help:"A client certificate for etcd, read again at each connection."`
	EtcdKeyFile      string `env:"HALITE_ETCD_KEY_FILE" placeholder:"FILE" help:"That certificate's key."`
	EtcdUser         string `env:"HALITE_ETCD_USER" placeholder:"NAME" help:"A user of etcd who may read and write the prefix /halite/."`
	EtcdPasswordFile string `env:"HALITE_ETCD_PASSWORD_FILE" placeholder:"FILE" help:"A file that holds that user's password."`
}

func (f *clusterFlags) apply(opts *server.Options) (err error) {
	lease := time.Duration(f.Lease)
	switch {
	case f.Bucket == "" && f.Etcd != "":
		return errors.New("--etcd needs --bucket: a cluster keeps its data there")
	case f.Bucket == "" && f.CacheSize != 0:
		return errors.New("--cache-size needs --bucket")
	case f.Etcd == "" && (lease != 0 || f.Advertise+f.EtcdCAFile+f.EtcdCertFile+f.EtcdKeyFile+f.EtcdUser+f.EtcdPasswordFile != ""):
		// Without --etcd, the server would take the whole bucket from a running cluster.
		return errors.New("--advertise, --lease and the --etcd-* flags need --etcd")
	case lease != 0 && (lease < 2*time.Second || lease%time.Second != 0):
		return fmt.Errorf("--lease is %s, and must be a whole number of seconds, from 2s up", lease)
	case f.Bucket == "":
		return nil
	}
	if f.Etcd != "" {
		opts.Cluster = server.ClusterOptions{Advertise: f.Advertise, Lease: lease}
		if opts.Cluster.Etcd, err = f.etcdOptions(); err != nil {
			return err
		}
	}
	bucket, err := s3.Open(f.Bucket, f.S3Endpoint)
	if err == nil {
		opts.Store.Bucket, opts.Store.CacheSize = bucket, int64(f.CacheSize)
	}
	return err
}

func (f *clusterFlags) etcdOptions() (opts registry.Options, err error) {
	secure := strings.HasPrefix(strings.TrimSpace(f.Etcd), "https://")
	for endpoint := range strings.SplitSeq(f.Etcd, ",") {
		// The message must not quote the address, which may hold a password.
		u, err := url.Parse(strings.TrimSpace(endpoint))
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || (u.Scheme == "https") != secure || u.Port() == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
			return opts, errors.New("the addresses in --etcd must all be http://HOST:PORT or all https://HOST:PORT; a user goes in --etcd-user")
		}
		opts.Endpoints = append(opts.Endpoints, u.Scheme+"://"+u.Host)
	}
	switch {
	case (f.EtcdCertFile == "") != (f.EtcdKeyFile == ""):
		return opts, errors.New("--etcd-cert-file and --etcd-key-file go together")
	case (f.EtcdUser == "") != (f.EtcdPasswordFile == ""):
		return opts, errors.New("--etcd-user and --etcd-password-file go together")
	case !secure && f.EtcdCAFile+f.EtcdCertFile != "":
		return opts, errors.New("--etcd-ca-file and --etcd-cert-file need https:// addresses in --etcd")
	case secure:
		// This reads the client's certificate at each handshake, so it can be renewed in place.
		if opts.TLS, err = (transport.TLSInfo{TrustedCAFile: f.EtcdCAFile, CertFile: f.EtcdCertFile, KeyFile: f.EtcdKeyFile}).ClientConfig(); err != nil {
			return opts, fmt.Errorf("TLS for etcd: %w", err)
		}
	}
	if f.EtcdUser != "" {
		text, err := readText("--etcd-password-file", f.EtcdPasswordFile)
		if err != nil {
			return opts, err
		}
		opts.User, opts.Password = f.EtcdUser, strings.TrimRight(string(text), "\r\n")
		if opts.Password == "" {
			return opts, fmt.Errorf("--etcd-password-file: %s is empty", f.EtcdPasswordFile)
		}
	}
	return opts, nil
}

type clusterCommands struct {
	Drain drainCommand `cmd:"" group:"Operations:" help:"Move all regions off a server of the cluster."`
}

type drainCommand struct {
	Server *string `arg:"" optional:"" help:"The server's HOST:PORT, as \"halite status\" lists it (default: the one at --url)."`
	serverFlags
	Undo bool `help:"Let the server take regions again."`
}

func (*drainCommand) Help() string {
	return `It returns when other servers serve them. The drained server goes on answering requests, and takes no regions until --undo or its restart.`
}

func (c *drainCommand) Run(ctx context.Context, console console) error {
	path, name := "admin/drain", "The server"
	if c.Server != nil {
		if *c.Server == "" {
			return errors.New("the server's address is empty: give one, or leave it out for the one at --url")
		}
		path, name = path+"/"+url.PathEscape(*c.Server), *c.Server
	}
	if c.Undo {
		return c.act(ctx, console, call{method: http.MethodDelete, path: path}, name+" takes regions again.")
	}
	return c.act(ctx, console, call{method: http.MethodPost, path: path}, name+" has no regions now.")
}

func serverGrid(servers []cluster.ServerStatus) grid {
	g := grid{{"SERVER", "REGIONS", "SERIES", "WRITES/S", "READS/S", "MEMORY", "STATE"}}
	for _, s := range servers {
		if s.Master {
			s.State += ", master"
		}
		if s.Error != "" {
			g.add(s.Address, "-", "-", "-", "-", "-", s.State+": "+s.Error)
			continue
		}
		g.add(s.Address, s.Regions, s.Series, perSecond(s.Writes), perSecond(s.Reads), size(s.IndexBytes+s.MemStoreBytes), s.State)
	}
	return g
}
