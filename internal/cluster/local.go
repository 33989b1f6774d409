package cluster

import (
	"bytes"
	"encoding/binary"
	"sync"
)

// InProcess runs n ranks as goroutines, and waits for them. It lets tests cover
// everything but MPI itself with only Go.
func InProcess(n int, work func(World)) {
	links := make([][]chan []byte, n) // from, to
	for from := range links {
		for range n {
			links[from] = append(links[from], make(chan []byte, 1))
		}
	}
	var ranks sync.WaitGroup
	for rank := range n {
		ranks.Go(func() {
			work(World{Transport: channels{rank, links}, Rank: rank, Peers: n - 1, LocalRank: rank, LocalPeers: n - 1})
		})
	}
	ranks.Wait()
}

type channels struct {
	rank  int
	links [][]chan []byte
}

func (c channels) AllGatherBytes(message []byte) (all [][]byte) {
	for _, link := range c.links[c.rank] {
		link <- bytes.Clone(message)
	}
	for _, from := range c.links {
		all = append(all, <-from[c.rank])
	}
	return all
}

func (c channels) StartAllReduce(values []float32) func() {
	local, _ := binary.Append(nil, binary.NativeEndian, values) // floats always encode
	all := c.AllGatherBytes(local)
	return func() {
		clear(values)
		part := make([]float32, len(values))
		for _, message := range all {
			_, _ = binary.Decode(message, binary.NativeEndian, part)
			for i, x := range part {
				values[i] += x
			}
		}
	}
}
