package wal

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/bucket/buckettest"
)

func firstByte(record []byte) Key { return Key{uint64(record[0])} }

func beginRemote(t *testing.T, b *buckettest.Bucket, interval time.Duration) *Remote {
	l := NewRemote(b, firstByte, Options{UploadInterval: interval, RetryInterval: -1})
	ctx, end := context.WithCancelCause(t.Context())
	l.Begin(ctx, end, "a")
	return l
}

func put(l *Remote, record []byte) (Position, error) {
	p, err := l.Append(record)
	if err != nil {
		_ = l.Sync(l.Last())
		return 0, err
	}
	return p, l.Sync(p)
}

func replayRemote(t *testing.T, b *buckettest.Bucket, floor Position, key byte) (records []positioned, err error) {
	r, err := SealAndRead(t.Context(), b, "a")
	if err != nil {
		return nil, err
	}
	err = r.Replay(t.Context(), floor, func(k Key) bool { return k[0] == uint64(key) }, func(p Position, record []byte) error {
		records = append(records, positioned{p, bytes.Clone(record)})
		return nil
	})
	return records, err
}

func TestRemoteKeepsWhatItAcknowledgedThroughFaults(t *testing.T) {
	for seed := range uint64(8) {
		rng, b := rand.New(rand.NewPCG(seed, 0)), buckettest.New()
		link := b.Client()
		link.Inject(func(buckettest.Op) buckettest.Fault {
			n := rng.IntN(12)
			return buckettest.Fault{Fail: n == 0, LoseReply: n == 1}
		})
		l := beginRemote(t, link, -1)
		var appended []positioned
		var floor, durable Position
		for range 800 {
			size := 1 + rng.IntN(20)
			if rng.IntN(150) == 0 {
				size = foldBytes / 3
			}
			record := append([]byte{byte(rng.IntN(3))}, bytes.Repeat([]byte{byte(rng.Int())}, size)...)
			if p, err := l.Append(record); err == nil {
				appended = append(appended, positioned{p, record})
			}
			if last := l.Last(); rng.IntN(4) > 0 && l.Sync(last) == nil {
				durable = last
			}
			if rng.IntN(300) == 0 {
				floor += Position(rng.Uint64N(uint64(durable-floor) + 1))
			}
			if rng.IntN(20) == 0 {
				_ = l.Truncate(floor)
			}
		}
		var want []positioned
		acknowledged := 0
		for _, r := range appended {
			if r.position > floor && r.record[0] == 1 {
				if want = append(want, r); r.position <= durable {
					acknowledged++
				}
			}
		}
		got, err := replayRemote(t, b, floor, 1)
		require.NoError(t, err, seed)
		require.GreaterOrEqual(t, len(got), acknowledged, seed)
		for i := range got {
			require.True(t, want[i].position == got[i].position && bytes.Equal(want[i].record, got[i].record), "seed %d, record %d", seed, i)
		}
	}
}

func TestRemoteUploadsUnder20ASecondAndAtOnceWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := buckettest.New()
		var uploads []time.Time
		b.Inject(func(buckettest.Op) buckettest.Fault {
			uploads = append(uploads, time.Now())
			return buckettest.Fault{Delay: 3 * time.Millisecond}
		})
		l := beginRemote(t, b, 0)
		timed := func() time.Duration {
			began := time.Now()
			if _, err := put(l, []byte("x")); err != nil {
				t.Error(err)
			}
			return time.Since(began)
		}
		require.Equal(t, 3*time.Millisecond, timed())
		var writers sync.WaitGroup
		for i := range 50 {
			writers.Go(func() {
				for range 100 {
					time.Sleep(time.Duration(i) * time.Millisecond)
					if took := timed(); took > 59*time.Millisecond {
						t.Errorf("a write took %s", took)
					}
				}
			})
		}
		writers.Wait()
		require.Greater(t, len(uploads), 100)
		for i := range uploads[19:] {
			require.Greater(t, uploads[i+19].Sub(uploads[i]), time.Second)
		}
		time.Sleep(time.Second)
		require.Equal(t, 3*time.Millisecond, timed())
	})
}

func TestBusyRemotesUploadTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := buckettest.New()
		slow.Inject(func(buckettest.Op) buckettest.Fault { return buckettest.Fault{Delay: 60 * time.Millisecond} })
		time.Sleep(time.Second)
		var next []time.Time
		for _, l := range []*Remote{beginRemote(t, buckettest.New(), time.Minute), beginRemote(t, buckettest.New(), time.Minute), beginRemote(t, slow, 0)} {
			_, err := put(l, []byte("x"))
			require.NoError(t, err)
			next = append(next, l.NextUpload())
			time.Sleep(time.Second)
		}
		require.Equal(t, time.Now().Truncate(time.Minute).Add(time.Minute).Unix(), next[0].Unix())
		require.True(t, next[1].Equal(next[0]))
		require.Zero(t, next[2], "one that cannot keep up names no time")
	})
}

func TestSlowRemoteLogStaysInFewObjects(t *testing.T) {
	b := buckettest.New()
	l := beginRemote(t, b, -1)
	const halfAnHour = 34_000
	for i := range halfAnHour {
		_, err := put(l, fmt.Append([]byte{1}, i))
		require.NoError(t, err)
	}
	require.NoError(t, l.Truncate(0))
	objects, err := b.List(t.Context(), "")
	require.NoError(t, err)
	require.Less(t, len(objects), 4*foldWidth)
	records, err := replayRemote(t, b, 0, 1)
	require.NoError(t, err)
	require.Len(t, records, halfAnHour)
}

func TestReaderFetchesOnlyItsParts(t *testing.T) {
	b := buckettest.New()
	l := beginRemote(t, b, -1)
	for key := range byte(10) {
		_, err := l.Append(bytes.Repeat([]byte{key}, 2*headBytes))
		require.NoError(t, err)
	}
	require.NoError(t, l.Sync(l.Last()))
	require.NoError(t, Seal(t.Context(), b, "a"))
	var gets atomic.Int32
	b.Inject(func(op buckettest.Op) buckettest.Fault {
		if op.Kind == buckettest.Get {
			gets.Add(1)
		}
		return buckettest.Fault{}
	})
	records, err := replayRemote(t, b, 0, 7)
	require.NoError(t, err)
	require.Len(t, records, 1)
	require.EqualValues(t, 3, gets.Load(), "two indexes and one part")
}

func TestAnyDamageToASealedLogIsNoticed(t *testing.T) {
	whole := buckettest.New()
	l := beginRemote(t, whole, -1)
	for range 3 {
		_, err := put(l, []byte{1, 2, 3})
		require.NoError(t, err)
	}
	require.NoError(t, Seal(t.Context(), whole, "a"))
	for number := range uint64(3) {
		name := objectName("a", number)
		contents, _, err := whole.Get(t.Context(), name)
		require.NoError(t, err)
		for i := range len(contents) + 1 {
			b, damaged := whole.Clone(), bytes.Clone(contents)
			if i == len(contents) {
				require.NoError(t, b.Delete(t.Context(), name))
			} else {
				damaged[i] ^= 0x10
				require.NoError(t, b.Put(t.Context(), name, bytes.NewReader(damaged)))
			}
			_, err := replayRemote(t, b, 0, 1)
			require.ErrorAs(t, err, new(*CorruptionError), "object %d, byte %d", number, i)
		}
	}
}

func sampleObject() []byte {
	return encodeObject(3, 5, [][]byte{newFrame().with([]byte("ab")).with(nil).with([]byte("c")).with([]byte("ad")).payload()}, firstByte)
}

func TestObjectFormatIsFrozen(t *testing.T) {
	const header, entries, parts = "68616c77616c310ae8e46bec02000000030000000000000005000000000000000900000000000000",
		"610000000000000000000000000000000800000000000000116a262c630000000000000000000000000000000300000000000000e89b7eeb",
		"0102616204026164030163"
	require.Equal(t, header+entries+parts, hex.EncodeToString(sampleObject()))
}

func FuzzObject(f *testing.F) {
	f.Add(sampleObject())
	f.Fuzz(func(t *testing.T, object []byte) {
		b := buckettest.New()
		require.NoError(t, b.Put(t.Context(), objectName("a", 0), bytes.NewReader(object)))
		if _, err := replayRemote(t, b, 5, 'a'); err != nil {
			require.ErrorAs(t, err, new(*CorruptionError))
		}
	})
}
