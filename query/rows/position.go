package rows

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"

	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/sample"
)

// A Position is the place of a row in a scan.
type Position struct {
	Key    rowkey.Key // with the series' own salt
	Series uint32
	Family sample.Family
}

// An order is the direction in which a scan goes through time.
type order struct{ OldestFirst bool }

func (o order) compareDays(a, b rowkey.Day) int {
	if o.OldestFirst {
		return cmp.Compare(a, b)
	}
	return cmp.Compare(b, a)
}

func (o order) compare(a, b *Position) int {
	return cmp.Or(
		cmp.Compare(a.Key.Metric, b.Key.Metric), o.compareDays(a.Key.Day, b.Key.Day),
		cmp.Compare(a.Series, b.Series), cmp.Compare(a.Key.Salt, b.Key.Salt), cmp.Compare(a.Family, b.Family),
	)
}

const pageKeyVersion = 1

var errPageKey = invalid(errors.New("the page key is not one that a scan of this table, in this order, has given: pass it on unchanged, or leave it out to start again"))

func (o order) pageKey(table uint64, p Position) string {
	key := p.Key.Append([]byte{pageKeyVersion})
	key = append(binary.BigEndian.AppendUint32(key, p.Series), byte(p.Family))
	seed := table << 1
	if o.OldestFirst {
		seed++
	}
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64(key, xxh3.HashSeed(key, seed)))
}

// parsePageKey returns nil for an empty key.
func (o order) parsePageKey(table uint64, text string) (*Position, error) {
	if text == "" {
		return nil, nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(raw) == 0 {
		return nil, errPageKey
	}
	key, rest, err := rowkey.Parse(raw[1:])
	if err != nil || len(rest) < 5 {
		return nil, errPageKey
	}
	p := Position{key, binary.BigEndian.Uint32(rest), sample.Family(rest[4])}
	if o.pageKey(table, p) != text || rowkey.DayOf(key.Day.Start()) != key.Day {
		return nil, errPageKey
	}
	return &p, nil
}
