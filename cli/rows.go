package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/halitedb/halite/client"
	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/rowkey"
)

type rowCommands struct {
	Get   getCommand   `cmd:"" group:"Data:" help:"Show the latest value of one series, or its cells in a range."`
	Scan  scanCommand  `cmd:"" group:"Data:" help:"List rows of cells, as they are stored."`
	Count countCommand `cmd:"" group:"Data:" help:"Count series, rows and cells."`
}

// withRows calls use with a client of the table, and words its error for a person.
func (f tableFlags) withRows(use func(*client.Client) error) error {
	const retryTime = time.Second
	target, dial, err := f.grpcTarget()
	if err != nil {
		return err
	}
	options := []client.Option{client.WithDialOptions(dial...), client.WithoutRouting(), client.WithRetryTime(retryTime)}
	if f.Table != "" {
		options = append(options, client.WithTable(f.Table))
	}
	c, err := client.New([]string{target}, options...)
	if err != nil {
		return err
	}
	err = errors.Join(use(c), c.Close())
	failure, ok := errors.AsType[interface {
		error
		GRPCStatus() *status.Status
	}](err)
	if !ok {
		return err
	}
	message := failure.GRPCStatus().Message()
	if failure.GRPCStatus().Code() == codes.Unavailable && strings.HasPrefix(message, "connection error") {
		return fmt.Errorf(`no answer from the server (start one with "halite serve", or pass --url): %s`, message)
	}
	return errors.New(message)
}

// filterFlags choose the cells of a scan or a count.
type filterFlags struct {
	Selector string `arg:"" optional:"" help:"A series selector, such as 'up{job=~\"api|web\"}' (default: every series)."`
	tableFlags
	rangeFlags
	Family   []familyName `placeholder:"NAME" help:"Any of samples, exemplars and notes (default: samples)."`
	Value    []valueTest  `placeholder:"TEST" sep:"none" help:"Only cells whose value passes, such as '>=0.5'. Repeat it to require several."`
	Region   string       `placeholder:"ID" help:"Only this region, by its number or its salts, such as 4000-7fff."`
	StartKey *keyText     `placeholder:"KEY" help:"The first row key to read, in every salt."`
	StopKey  *keyText     `placeholder:"KEY" help:"The first row key not to read."`
}

func (f filterFlags) filter(ctx context.Context, c *client.Client) (filter client.Filter, err error) {
	filter = client.Filter{Selector: f.Selector, StartKey: (*rowkey.Key)(f.StartKey), StopKey: (*rowkey.Key)(f.StopKey)}
	for _, family := range f.Family {
		filter.Families = append(filter.Families, client.Family(family))
	}
	for _, test := range f.Value {
		filter.Values = append(filter.Values, client.Comparison(test))
	}
	if filter.From, filter.To, err = f.bounds(); err == nil && f.Region != "" {
		filter.Salts, err = saltsOf(ctx, c, f.Region)
	}
	return filter, err
}

// bounds returns the zero time for an open end.
func (f rangeFlags) bounds() (from, to time.Time, _ error) {
	r, err := f.within(time.Now())
	if r.Min != math.MinInt64 {
		from = time.UnixMilli(r.Min)
	}
	if r.Max != math.MaxInt64 {
		to = time.UnixMilli(r.Max)
	}
	return from, to, err
}

func saltsOf(ctx context.Context, c *client.Client, region string) (*rowkey.Span, error) {
	id, err := strconv.ParseUint(region, 10, 64)
	if err != nil {
		salts, err := rowkey.ParseSpan(region)
		return &salts, err
	}
	regions, err := c.Regions(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range regions {
		if r.ID == id {
			return &r.Salts, nil
		}
	}
	return nil, fmt.Errorf(`the table has no region %d: see "halite region list"`, id)
}

type familyName client.Family

func (f *familyName) UnmarshalText(text []byte) error {
	number, ok := rowsv1.Family_value[strings.ToUpper(string(text))]
	if !ok {
		return fmt.Errorf("%q is not one of samples, exemplars and notes", text)
	}
	*f = familyName(number)
	return nil
}

type keyText rowkey.Key

func (k *keyText) UnmarshalText(text []byte) error {
	key, err := rowkey.ParseKey(string(text))
	*k = keyText(key)
	return err
}

type valueTest client.Comparison

var valueTestSyntax = regexp.MustCompile(`^\s*(<=|>=|==|!=|<|>|=|)\s*(\S+)\s*$`)

func (v *valueTest) UnmarshalText(text []byte) (err error) {
	parts := valueTestSyntax.FindStringSubmatch(string(text))
	if parts != nil {
		v.Op = parts[1]
		v.Value, err = strconv.ParseFloat(parts[2], 64)
	}
	if parts == nil || err != nil {
		return fmt.Errorf("%q is not a test of a value: write one of < <= == != >= > and a number, as in '>=0.5'", text)
	}
	if whole, err := strconv.ParseInt(parts[2], 10, 64); err == nil {
		if nearest := strconv.FormatFloat(v.Value, 'f', 0, 64); whole != 0 && nearest != strconv.FormatInt(whole, 10) {
			return fmt.Errorf("values are compared with a float, so %d would be rounded to %s: give that, or a range around it", whole, nearest)
		}
	}
	if v.Op == "" || v.Op == "=" {
		v.Op = "=="
	}
	return nil
}
