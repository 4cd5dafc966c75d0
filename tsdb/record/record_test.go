package record

import (
	"errors"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"
)

func TestGolden(t *testing.T) {
	file, err := Encode(123456789) // the usual check value of a CRC
	require.NoError(t, err)
	require.Equal(t, "halite-record 1 e3069283\n123456789", string(file))
	for i := range file {
		file[i] ^= 1
		require.Error(t, Decode(file, new(int)), "byte %d", i)
		file[i] ^= 1
	}
}

// After a write has failed and any other has succeeded, a power cut must bring
// back the old record: callers have gone on as if it stood.
func TestAFailedWriteNeverComesIntoForceLater(t *testing.T) {
	sawUncertain := false
	for failAt := 1; ; failAt++ {
		mem, left := vfs.NewCrashableMem(), 0
		dir := NewDir(errorfs.Wrap(mem, errorfs.InjectorFunc(func(errorfs.Op) error {
			if left--; left == 0 {
				return errorfs.ErrInjected
			}
			return nil
		})), "")
		require.NoError(t, dir.Write("a", "old"))
		left = failAt
		err := dir.Write("a", "new")
		if err == nil {
			break
		}
		sawUncertain = sawUncertain || errors.Is(err, ErrUncertain)
		require.NoError(t, dir.Write("b", "other"))
		var got string
		require.NoError(t, NewDir(mem.CrashClone(vfs.CrashCloneCfg{}), "").Read("a", &got))
		require.Equal(t, "old", got)
	}
	require.True(t, sawUncertain)
}

func TestTheReserveMakesRoomForAWrite(t *testing.T) {
	mem, full := vfs.NewMem(), false
	dir := NewDir(errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if _, err := mem.Stat(reserveName); full && err == nil && op.Kind == errorfs.OpFileWrite {
			return syscall.ENOSPC
		}
		return nil
	})), "")
	require.NoError(t, dir.Reserve())
	require.NoError(t, dir.Sweep(func(string) bool { return true }))
	_, err := mem.Stat(reserveName)
	require.NoError(t, err)
	full = true
	require.NoError(t, dir.Write("a", 1))
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("halite-record 1 e3069283\n123456789"))
	f.Fuzz(func(t *testing.T, file []byte) {
		var v any
		if Decode(file, &v) == nil {
			again, err := Encode(v)
			require.NoError(t, err)
			require.NoError(t, Decode(again, &v))
		}
	})
}
