// Package seed is keyed randomness, like JAX's fold_in: every random choice derives from a run's seed and
// a name for the choice. No generator outlives its use, so there is no RNG state to save.
package seed

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

// Rand returns a generator that depends only on its arguments.
func Rand(seed int, purpose string, counters ...int) *rand.Rand {
	sum := sha256.Sum256(fmt.Append(nil, seed, purpose, counters))
	return rand.New(rand.NewPCG(binary.LittleEndian.Uint64(sum[:]), binary.LittleEndian.Uint64(sum[8:])))
}
