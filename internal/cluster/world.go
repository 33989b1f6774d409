// Package cluster joins the processes of one job, over MPI.
//
// Its functions are collective: every worker calls the same ones in the same order.
// If the network fails they do not return, and the job ends.
package cluster

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

// A Transport moves data between workers, in the order of the calls.
type Transport interface {
	// StartAllReduce replaces values with their sum over all workers by the time that wait returns.
	StartAllReduce(values []float32) (wait func())
	// AllGatherBytes returns what each worker gave, by rank.
	AllGatherBytes(message []byte) [][]byte
}

// A World is one worker's view of the job. The zero value is a process on its own.
type World struct {
	Transport
	Rank, Peers int

	LocalRank  int // among the workers on this machine
	LocalPeers int // other workers on this machine that use the same processors
}

// Size is the number of workers.
func (w World) Size() int { return w.Peers + 1 }

// Distributed reports whether there is more than one rank.
func (w World) Distributed() bool { return w.Peers > 0 }

// IsRankZero reports whether this is the one worker that writes files and talks to the user.
func (w World) IsRankZero() bool { return w.Rank == 0 }

// AllGather returns each worker's value, by rank. Only exported fields travel.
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
			panic(fmt.Errorf("are all workers the same build? %w", err))
		}
		values = append(values, e.Value)
	}
	return values
}

// Broadcast returns the leader's bytes, however many they are.
func (w World) Broadcast(content []byte) []byte {
	const piece = 64 << 20
	size := AllGather(w, len(content))[0]
	if !w.IsRankZero() {
		content = make([]byte, 0, size)
	}
	if w.Distributed() {
		for at := 0; at < size; at += piece {
			if w.IsRankZero() {
				w.AllGatherBytes(content[at:min(at+piece, size)])
			} else {
				content = append(content, w.AllGatherBytes(nil)[0]...)
			}
		}
	}
	return content
}

// Any reports whether any worker says yes.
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

// BroadcastTime returns the leader's seconds, to a microsecond.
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

type syncedError struct{ error }

func (s syncedError) Unwrap() error { return s.error }

// SyncError returns nil, or else the same error on every worker: that of the lowest rank that has one.
func (w World) SyncError(err error) error {
	if !w.Distributed() || !w.Any(err != nil) {
		return err
	}
	var own fault.Remote
	if err != nil {
		own = fault.ToRemote(err)
	}
	all := AllGather(w, own)
	rank := slices.IndexFunc(all, func(p fault.Remote) bool { return p.Code != 0 })
	if rank != w.Rank {
		err = all[rank]
	}
	if rank > 0 {
		err = fmt.Errorf("rank %d: %w", rank, err)
	}
	return syncedError{err}
}

// OnAllRanks marks an error that every worker is known to have reached by itself.
func OnAllRanks(err error) error { return syncedError{err} }

// InSync reports whether the workers can still talk after an error. They cannot if only this one knows of it.
func (w World) InSync(err error) bool {
	_, agreed := errors.AsType[syncedError](err)
	return err == nil || agreed || !w.Distributed()
}
