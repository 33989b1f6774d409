package camera

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
)

const plyHeader = `ply
format binary_little_endian 1.0
comment x right, y down, z forward
element vertex %d
property float x
property float y
property float z
property uchar red
property uchar green
property uchar blue
end_header
`

// WritePointCloud saves a binary PLY file with a point for each pixel whose depth is known. Depth is
// [height, width], and colours are [height, width, channels], from 0 to 1. Under 3 channels are grey.
func (k Intrinsics) WritePointCloud(path string, depth, colours []float32, width int) error {
	known := func(z float32) bool { return z > 0 && z < unknown }
	count := 0
	for _, z := range depth {
		if known(z) {
			count++
		}
	}
	return atomicfile.Publish(path, func(w io.Writer) error {
		out := bufio.NewWriter(w) // which keeps its first error for Flush
		fmt.Fprintf(out, plyHeader, count)
		for i, z := range depth {
			if !known(z) {
				continue
			}
			vertex := out.AvailableBuffer()
			channels := len(colours) / len(depth)
			for _, v := range k.Unproject(float64(i%width), float64(i/width), float64(z)) {
				vertex = binary.LittleEndian.AppendUint32(vertex, math.Float32bits(float32(v)))
			}
			for c := range 3 {
				vertex = append(vertex, uint8(255*min(max(colours[i*channels+c*min(channels/3, 1)], 0), 1)+0.5))
			}
			_, _ = out.Write(vertex)
		}
		return out.Flush()
	})
}
