// Package cluster joins the processes of one data-parallel job over MPI, as torch.distributed does.
//
// Its functions are collectives: every rank calls the same ones in the same order. If the network fails
// they do not return, and the job ends.
package cluster

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

// A Transport moves data between ranks, in the order of the calls.
type Transport interface {
	// StartAllReduce begins an in-place all-reduce. When wait returns, values are their sum over all ranks.
	StartAllReduce(values []float32) (wait func())
	// AllGatherBytes returns each rank's message, in order of rank. Their lengths may differ.
	AllGatherBytes(message []byte) [][]byte
}

// A World is one rank's view of the job, like MPI_COMM_WORLD or a process group. The zero value is a
// single process.
type World struct {
	Transport
	Rank, Peers int // Peers is the world size less one

	LocalRank  int // among the ranks on this machine
	LocalPeers int // the other local ranks that have the same CPU affinity, and so compete for its cores
}

// Size is the world size: the number of ranks.
func (w World) Size() int { return w.Peers + 1 }

// Distributed reports whether there is more than one rank.
func (w World) Distributed() bool { return w.Peers > 0 }

// IsRankZero reports whether this is the one rank that writes files and talks to the user.
func (w World) IsRankZero() bool { return w.Rank == 0 }

// AllGather returns each rank's value, by rank. Only exported fields travel.
func AllGather[T any](w World, value T) []T {
	if !w.Distributed() {
		return []T{value}
	}
	type envelope struct{ Value T } // lets the value be nil
	var message bytes.Buffer
	if err := gob.NewEncoder(&message).Encode(envelope{value}); err != nil {
		panic(err)
	}
	var values []T
	for _, message := range w.AllGatherBytes(message.Bytes()) {
		var e envelope
		if err := gob.NewDecoder(bytes.NewReader(message)).Decode(&e); err != nil {
			panic(fmt.Errorf("are all ranks the same build? %w", err))
		}
		values = append(values, e.Value)
	}
	return values
}

// Broadcast returns rank 0's bytes, however many they are.
func (w World) Broadcast(content []byte) []byte {
	const chunk = 64 << 20
	size := AllGather(w, len(content))[0]
	if !w.IsRankZero() {
		content = make([]byte, 0, size)
	}
	if w.Distributed() {
		for at := 0; at < size; at += chunk {
			if w.IsRankZero() {
				w.AllGatherBytes(content[at:min(at+chunk, size)])
			} else {
				content = append(content, w.AllGatherBytes(nil)[0]...)
			}
		}
	}
	return content
}

// Any is an all-reduce with logical or.
func (w World) Any(yes bool) bool {
	votes := []float32{0}
	if yes {
		votes[0] = 1
	}
	if w.Distributed() {
		w.StartAllReduce(votes)()
	}
	return votes[0] > 0
}

// BroadcastTime returns rank 0's seconds, to a microsecond. They travel as the sum of two float32 values.
func (w World) BroadcastTime(seconds float64) float64 {
	if !w.Distributed() {
		return seconds
	}
	parts := []float32{0, 0}
	if w.IsRankZero() {
		parts[0] = float32(seconds)
		parts[1] = float32(seconds - float64(parts[0]))
	}
	w.StartAllReduce(parts)()
	return float64(parts[0]) + float64(parts[1])
}

// A syncedError is known to every rank.
type syncedError struct{ error }

func (s syncedError) Unwrap() error { return s.error }

// SyncError returns nil, or else the same error on every rank: that of the lowest rank that has one.
func (w World) SyncError(err error) error {
	if !w.Distributed() || !w.Any(err != nil) {
		return err
	}
	var local fault.Remote
	if err != nil {
		local = fault.ToRemote(err)
	}
	all := AllGather(w, local)
	rank := slices.IndexFunc(all, func(p fault.Remote) bool { return p.Code != 0 })
	if rank != w.Rank {
		err = all[rank]
	}
	if rank > 0 {
		err = fmt.Errorf("rank %d: %w", rank, err)
	}
	return syncedError{err}
}

// OnAllRanks marks an error that every rank is known to have reached by itself.
func OnAllRanks(err error) error { return syncedError{err} }

// InSync reports whether collectives are still safe after an error. They would hang if only this rank knew
// of it.
func (w World) InSync(err error) bool {
	_, agreed := errors.AsType[syncedError](err)
	return err == nil || agreed || !w.Distributed()
}
