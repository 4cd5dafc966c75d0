package ingest

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func requireAllReturned(t *testing.T, b *Budget) {
	t.Helper()
	for _, a := range []account{b.smallBodies, b.largeBodies, b.decoding} {
		require.True(t, a.tryAcquire(a.size))
		a.release(a.size)
	}
}

func TestReceiveReturnsTheBody(t *testing.T) {
	sent := make([]byte, MaxBodyBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	b := NewBudget(1 << 20) // smaller than some bodies, which then run alone
	for _, size := range []int{0, 1, firstReadBytes, firstReadBytes + 1, smallBodyBytes + 1, MaxBodyBytes} {
		for _, declared := range []int64{int64(size), -1} {
			body, err := b.Receive(iotest.HalfReader(bytes.NewReader(sent[:size])), declared)
			require.NoError(t, err)
			require.True(t, bytes.Equal(sent[:size], body.Bytes), "%d bytes, declared as %d", size, declared)
			body.Release()
			requireAllReturned(t, b)
		}
	}
}

func TestReceiveFailures(t *testing.T) {
	b := NewBudget(1 << 20)
	check := func(r io.Reader, declared int64, message string, retry bool) {
		t.Helper()
		_, err := b.Receive(r, declared)
		require.ErrorContains(t, err, message)
		require.Equal(t, retry, errors.Is(err, ErrRetry))
		requireAllReturned(t, b)
	}
	check(iotest.ErrReader(errors.New("must not be read")), MaxBodyBytes+1, "limit of 32 MiB", false)
	check(bytes.NewReader(make([]byte, MaxBodyBytes+1)), -1, "limit of 32 MiB", false)
	check(strings.NewReader("abc"), MaxBodyBytes, "ends after 3 bytes", false)
	check(iotest.ErrReader(io.ErrUnexpectedEOF), -1, "truncated", false)
	check(iotest.ErrReader(os.ErrDeadlineExceeded), 10, "did not arrive in time", true)
	check(iotest.ErrReader(io.ErrClosedPipe), 10, "closed pipe", true)
}

func TestSlowUploadsLeaveRoomForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(1 << 20)
		var senders []*io.PipeWriter
		stallAfter := func(sent int) {
			r, w := io.Pipe()
			senders = append(senders, w)
			go func() { _, _ = b.Receive(r, MaxBodyBytes) }()
			_, err := w.Write(make([]byte, sent))
			require.NoError(t, err)
		}
		for range 100 {
			stallAfter(100)
		}
		stallAfter(2 << 20)
		synctest.Wait()

		body, err := b.Receive(bytes.NewReader(make([]byte, smallBodyBytes)), smallBodyBytes)
		require.NoError(t, err)
		body.Release()
		_, err = b.Receive(bytes.NewReader(make([]byte, 1<<20)), 1<<20)
		require.ErrorIs(t, err, ErrRetry, "the account for large bodies is spent")

		for _, w := range senders {
			require.NoError(t, w.Close())
		}
		synctest.Wait()
		requireAllReturned(t, b)
	})
}

func TestDecodingWaitsThenGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(1 << 20)
		alone, err := b.Decoding(t.Context(), 4<<20)
		require.NoError(t, err)

		_, err = b.Decoding(t.Context(), 1)
		require.ErrorIs(t, err, ErrRetry)

		time.AfterFunc(decodeWait/2, alone.Release)
		next, err := b.Decoding(t.Context(), 1)
		require.NoError(t, err)
		next.Release()
		requireAllReturned(t, b)
	})
}

func TestSmallRequestsNeverGetLargeBuffers(t *testing.T) {
	b := NewBudget(1 << 30)
	for _, size := range []int{MaxBodyBytes, 1<<lastClass + 1, 1 << lastClass, 1 << 20, 5000} {
		buffer, err := b.Decoding(t.Context(), size)
		require.NoError(t, err)
		require.Len(t, buffer.Bytes, size)
		require.Less(t, cap(buffer.Bytes), 2*size)
		buffer.Release()
	}
}
