package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime"
	"strconv"
	"time"

	"github.com/alecthomas/kong"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/memory"
)

type serveCommand struct {
	DataDir        string     `env:"HALITE_DATA_DIR" default:"halite-data" placeholder:"DIR" help:"Where the data is kept. One server at a time can use it, and only its owner can read it (default: ${default})."`
	Listen         string     `env:"HALITE_LISTEN" default:"127.0.0.1:4242" placeholder:"HOST:PORT" help:"The address to serve on (default: ${default})."`
	AllowAnonymous bool       `env:"HALITE_ALLOW_ANONYMOUS" help:"Let anyone who can reach the port read and write. Listening beyond loopback needs this or --auth-file. Admin calls stay local."`
	SelfMonitor    bool       `env:"HALITE_SELF_MONITOR" help:"Store the server's own metrics in the default table every 5 seconds, as the job halite."`
	Retention      age        `env:"HALITE_RETENTION" placeholder:"DURATION" help:"Delete samples older than this, such as 90d, in tables that set no retention (default: keep them forever)."`
	RetentionSize  size       `env:"HALITE_RETENTION_SIZE" placeholder:"SIZE" help:"Delete the oldest days of data when there is more than this, such as 500GB (default: no limit)."`
	Memory         size       `env:"HALITE_MEMORY" placeholder:"SIZE" help:"The memory budget, such as 4GB; at least 128MiB (default: half of the RAM or the cgroup's limit)."`
	Config         configFile `env:"HALITE_CONFIG" placeholder:"FILE" help:"A YAML file whose keys are these flags' names. Flags override variables, which override the file."`

	Storage struct {
		PreSplit            count    `env:"HALITE_PRE_SPLIT" placeholder:"N" help:"Regions of the default table when it is first created; a power of two (default: 4, or 16 in a cluster)."`
		BlockCacheSize      size     `env:"HALITE_BLOCK_CACHE_SIZE" placeholder:"SIZE" help:"Memory for blocks read from disk and what is decoded from them, out of the budget and at most half of it (default: a tenth of it)."`
		FlushAge            duration `env:"HALITE_FLUSH_AGE" placeholder:"DURATION" help:"Flush a region once its oldest unflushed write is this old (default: ${flushAge})."`
		CompactionThreshold count    `env:"HALITE_COMPACTION_THRESHOLD" placeholder:"N" help:"How many runs a minor compaction merges (default: ${compactionThreshold})."`
		BlockingRuns        count    `env:"HALITE_BLOCKING_RUNS" placeholder:"N" help:"Push writers back while one day of a region is spread over this many runs (default: ${blockingRuns}, or four times the threshold if that is more)."`
		MajorInterval       duration `env:"HALITE_MAJOR_INTERVAL" placeholder:"DURATION" help:"How often closed days are checked for major compaction (default: ${majorInterval})."`
		CompactionRate      size     `env:"HALITE_COMPACTION_RATE" placeholder:"SIZE" help:"What background compaction may write each second (default: ${compactionRate})."`
		SplitSize           size     `env:"HALITE_SPLIT_SIZE" placeholder:"SIZE" help:"Split a region that has grown to this size on disk (default: ${splitSize})."`
		SplitRate           count    `env:"HALITE_SPLIT_RATE" placeholder:"N" help:"Split a region that has taken this many samples a second for five minutes (default: ${splitRate})."`
	} `embed:"" group:"Storage:"`

	Requests struct {
		ReadTimeout           duration `env:"HALITE_READ_TIMEOUT" default:"${readTimeout}" placeholder:"DURATION" help:"How long a request may take to arrive (default: ${default})."`
		QueryTimeout          duration `env:"HALITE_QUERY_TIMEOUT" default:"${queryTimeout}" placeholder:"DURATION" help:"How long a query may take (default: ${default})."`
		ReplyTimeout          duration `env:"HALITE_REPLY_TIMEOUT" default:"${replyTimeout}" placeholder:"DURATION" help:"How long a client may stall while it takes a query's reply (default: ${default})."`
		QueryMemory           size     `env:"HALITE_QUERY_MEMORY" placeholder:"SIZE" help:"The most memory for one query (default: three quarters of what all queries share)."`
		QueryConcurrency      count    `env:"HALITE_QUERY_CONCURRENCY" placeholder:"N" help:"Small queries that run at once; larger ones get fewer places (default: 8 for each core)."`
		ExperimentalFunctions bool     `env:"HALITE_EXPERIMENTAL_FUNCTIONS" help:"Allow the PromQL functions that Prometheus marks as experimental."`
		SlowQuery             duration `env:"HALITE_SLOW_QUERY" default:"${slowQuery}" placeholder:"DURATION" help:"Log and list queries that take longer than this (default: ${default})."`
	} `embed:"" group:"Requests:"`

	Writes   writeFlags    `embed:"" group:"Writes:"`
	Security securityFlags `embed:"" group:"Security:"`
	Cluster  clusterFlags  `embed:"" group:"Cluster:"`

	Log struct {
		Level  string `env:"HALITE_LOG_LEVEL" enum:"debug,info,warn,error" default:"info" placeholder:"LEVEL" help:"One of debug, info, warn and error (default: ${default})."`
		Format string `env:"HALITE_LOG_FORMAT" enum:"text,json" default:"text" placeholder:"FORMAT" help:"Either text or json, on standard error (default: ${default})."`
	} `embed:"" prefix:"log-" group:"Logging:"`
}

// serveDefaults lets the help quote each default from the package that owns it.
func serveDefaults() kong.Vars {
	return kong.Vars{
		"flushAge":            model.Duration(regions.DefaultFlushAge).String(),
		"compactionThreshold": strconv.Itoa(regions.DefaultCompactionThreshold),
		"blockingRuns":        strconv.Itoa(regions.DefaultBlockingRuns),
		"majorInterval":       model.Duration(regions.DefaultMajorInterval).String(),
		"compactionRate":      size(regions.DefaultCompactionRate).String(),
		"splitSize":           size(regions.DefaultSplitSize).String(),
		"splitRate":           strconv.Itoa(regions.DefaultSplitRate),
		"maxConnections":      strconv.Itoa(server.DefaultMaxConnections),
		"readTimeout":         model.Duration(server.DefaultReadTimeout).String(),
		"queryTimeout":        model.Duration(control.DefaultTimeout).String(),
		"replyTimeout":        model.Duration(promapi.DefaultStallTimeout).String(),
		"slowQuery":           model.Duration(control.DefaultSlowQuery).String(),
	}
}

func (c *serveCommand) Run(ctx context.Context, console console) error {
	logger, err := c.logger(console.err)
	if err != nil {
		return err
	}
	shares, err := c.shares()
	if err != nil {
		return err
	}
	opts := c.options(shares, logger)
	c.Security.apply(&opts)
	if err := errors.Join(c.Writes.apply(&opts), c.Cluster.apply(&opts)); err != nil {
		return err
	}
	s, err := server.Listen(opts)
	if err != nil {
		return err
	}
	defer reloadAtHangUp(s)()
	keepFilesPrivate()
	shares.GovernCollector(s.QueryBytes, opts.Store.Bucket != nil)
	addSpareThreads()
	logger.Info("starting", "version", version(), "dir", c.DataDir, "listen", s.Addr().String(), "memory", size(shares.Total).String())
	if err := s.Run(ctx); err != nil {
		return err
	}
	logger.Info("stopped")
	return nil
}

// addSpareThreads keeps small requests fast beside large ones. While all of Go's
// threads are computing, it looks at the network only every 10 ms; with some to
// spare, the kernel's scheduler runs a new request at once.
func addSpareThreads() {
	const mostSpare = 8
	if os.Getenv("GOMAXPROCS") == "" {
		cores := runtime.GOMAXPROCS(0)
		runtime.GOMAXPROCS(cores + min(cores, mostSpare))
	}
}

// Validate refuses the empty values that an unset shell variable leaves.
func (c *serveCommand) Validate() error {
	if c.DataDir == "" || c.Listen == "" {
		return fmt.Errorf("neither --data-dir (%q) nor --listen (%q) may be empty", c.DataDir, c.Listen)
	}
	return nil
}

func (c *serveCommand) logger(w io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(c.Log.Level)); err != nil {
		return nil, err
	}
	opts := &slog.HandlerOptions{Level: level}
	if c.Log.Format == "json" {
		return slog.New(slog.NewJSONHandler(w, opts)), nil
	}
	return slog.New(slog.NewTextHandler(w, opts)), nil
}

func (c *serveCommand) shares() (shares memory.Shares, err error) {
	budget := int64(c.Memory)
	if budget == 0 {
		if budget, err = memory.DefaultBudget(); err != nil {
			return shares, err
		}
	}
	shares, err = memory.Divide(budget, int64(c.Storage.BlockCacheSize))
	if err == nil && c.Requests.QueryMemory > size(shares.Queries) {
		err = fmt.Errorf("--query-memory is %s, but all queries together get %s of the budget: raise --memory", c.Requests.QueryMemory, size(shares.Queries))
	}
	return shares, err
}

func (c *serveCommand) options(shares memory.Shares, logger *slog.Logger) server.Options {
	return server.Options{
		Listen:         c.Listen,
		AllowAnonymous: c.AllowAnonymous,
		SelfMonitor:    c.SelfMonitor,
		ReadTimeout:    time.Duration(c.Requests.ReadTimeout),
		RequestMemory:  shares.Requests,
		Version:        version(),
		Logger:         logger,
		Store: regions.Options{
			Dir:                 c.DataDir,
			Memory:              shares.Regions,
			BlockCacheSize:      shares.BlockCache,
			Retention:           time.Duration(c.Retention),
			RetentionSize:       int64(c.RetentionSize),
			PreSplit:            int(c.Storage.PreSplit),
			FlushAge:            time.Duration(c.Storage.FlushAge),
			MajorInterval:       time.Duration(c.Storage.MajorInterval),
			CompactionThreshold: int(c.Storage.CompactionThreshold),
			BlockingRuns:        int(c.Storage.BlockingRuns),
			SplitSize:           int64(c.Storage.SplitSize),
			SplitRate:           int64(c.Storage.SplitRate),
			CompactionRate:      int64(c.Storage.CompactionRate),
		},
		Queries: promapi.Options{
			Memory:       shares.Queries,
			QueryMemory:  int64(c.Requests.QueryMemory),
			CacheSize:    cmp.Or(shares.StepCache, -1), // negative for none
			StallTimeout: time.Duration(c.Requests.ReplyTimeout),
			Parser:       parser.Options{EnableExperimentalFunctions: c.Requests.ExperimentalFunctions},
			Timeout:      time.Duration(c.Requests.QueryTimeout),
			SlowQuery:    time.Duration(c.Requests.SlowQuery),
			Concurrency:  int(c.Requests.QueryConcurrency),
		},
	}
}
