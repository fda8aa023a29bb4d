// Package dice makes random choices that are hashes of a seed and an identity,
// so that one choice never moves another.
package dice

import (
	"math"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Dice is a stream of choices. Its value is its whole state.
type Dice uint64

// For returns the stream that belongs to label and ids, whatever else has been drawn from copies of d.
func (d Dice) For(label string, ids ...int) Dice {
	state := Mix(uint64(d), xxhash.Sum64String(label))
	for _, id := range ids {
		state = Mix(state, uint64(id))
	}
	return Dice(state)
}

// Mix folds value into state, with the SplitMix64 finalizer.
func Mix(state, value uint64) uint64 {
	z := (state^value)*0xd6e8feb86659fd93 + 0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// Uint64 draws 64 bits.
func (d *Dice) Uint64() uint64 {
	*d = Dice(Mix(uint64(*d), 1))
	return uint64(*d)
}

// IntN draws from [0, n), or returns 0 if that is empty.
func (d *Dice) Intn(n int) int {
	return int(d.Uint64() % uint64(max(n, 1)))
}

// Between draws evenly from [low, high].
func (d *Dice) Between(low, high time.Duration) time.Duration {
	return low + time.Duration(d.Uint64()%uint64(max(high-low, 0)+1))
}

// Scale draws from [low, high] with each doubling about as likely as any other.
// It uses no floating point, whose results differ between processors.
func (d *Dice) Scale(low, high time.Duration) time.Duration {
	doublings := 0
	for top := max(low, 1); top < high && top < math.MaxInt64/2; top *= 2 {
		doublings++
	}
	top := high >> d.Intn(doublings)
	return d.Between(min(max(top/2, low), top), top)
}

// Read fills p, to stand in for crypto/rand.
func (d *Dice) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(d.Uint64())
	}
	return len(p), nil
}
