package index

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/halitedb/halite/tsdb/field"
)

const blockVersion = 1

// A block ends with the series that takes it to one of these limits.
const (
	blockSeries    = 1 << 16
	blockLabels    = 1 << 19
	blockTextBytes = 1 << 20
)

// What a reader accepts: the limits above, with room for that last series.
const (
	maxBlockLabels  = 2 * blockLabels
	maxSectionBytes = 4 << 20
)

// The sections of a block, in order.
const (
	idSection = iota
	textSection
	patternSection
	rowSection
	numberSection
	sectionCount
)

type sections [sectionCount][]byte

// A step says how a label's value follows from the one that its name last had.
type step uint8

const (
	sameValue     step = iota
	freshValue         // the first that was not yet used
	followerValue      // the one that came after it last time
	numberedValue      // given in the section of numbers

	stepBits = 2
)

// A predictor is what writer and reader know about a name's values, which are
// numbered from 0 in order of first use.
type predictor struct {
	last      uint32
	followers []uint32 // by value
}

// move makes value the last one.
func (p *predictor) move(value uint32) {
	if int(value) == len(p.followers) {
		p.followers = append(p.followers, 0)
	}
	p.followers[p.last], p.last = value, value
}

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errMalformed = errors.New("malformed contents")

	compressors = sync.Pool{New: func() any {
		return must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(1<<18), zstd.WithLowerEncoderMem(true), zstd.WithAllLitEntropyCompression(true)))
	}}
	decompressors = sync.Pool{New: func() any {
		return must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxSectionBytes)))
	}}
)

// must is for constructors that fail only if their constant options are wrong.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// pack returns the block that holds the sections.
func (s *sections) pack() []byte {
	compressor := compressors.Get().(*zstd.Encoder)
	defer compressors.Put(compressor)
	block := []byte{blockVersion}
	var compressed []byte
	for _, stored := range s {
		head := uint64(len(stored)) << 1
		if compressed = compressor.EncodeAll(stored, compressed[:0]); len(compressed) < len(stored) {
			stored, head = compressed, uint64(len(compressed))<<1|1
		}
		block = append(binary.AppendUvarint(block, head), stored...)
	}
	return binary.LittleEndian.AppendUint32(block, crc32.Checksum(block, castagnoli))
}

// unpack checks a block and returns its sections, which may point into it.
func unpack(block []byte) (s sections, err error) {
	end := len(block) - crc32.Size
	switch {
	case end < 1 || crc32.Checksum(block[:end], castagnoli) != binary.LittleEndian.Uint32(block[end:]):
		return s, errors.New("checksum mismatch")
	case block[0] != blockVersion:
		return s, fmt.Errorf("%w: format version %d is unknown to this release", errors.ErrUnsupported, block[0])
	}
	decompressor := decompressors.Get().(*zstd.Decoder)
	defer decompressors.Put(decompressor)
	r := field.Reader{Rest: block[1:end]}
	for i := range s {
		head := r.Below(2 * (maxSectionBytes + 1))
		if s[i] = r.Bytes(uint64(head >> 1)); head&1 != 0 {
			if s[i], err = decompressor.DecodeAll(s[i], nil); err != nil {
				return s, fmt.Errorf("section %d: %w", i, err)
			}
		}
	}
	if !r.Finished() {
		return s, errMalformed
	}
	return s, nil
}
