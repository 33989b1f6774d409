package kernel

// A Transform is an input, filter or output transform M·X·Mᵀ of Winograd's F(4×4, 3×3), which
// convolves a 6×6 input tile d with a filter g as Aᵀ[(G·g·Gᵀ) ⊙ (Bᵀ·d·B)]A
// (Lavin and Gray, 2016). Its weight gradient needs the transposes of A and G.
type Transform uint8

// The transforms, with M and the sides of input and output. The last two serve only the weight gradient.
const (
	InputTransform      Transform = iota // Bᵀ, 6 to 6
	FilterTransform                      // G, 3 to 6
	OutputTransform                      // Aᵀ, 6 to 4; adds the bias
	OutputGradTransform                  // A, 4 to 6
	FilterGradTransform                  // Gᵀ, 6 to 3
	transformCount
)

// MaxChannels is the most channels that one call of [Set.Transform] takes.
const MaxChannels = 1024

// Tiles lays out square tiles: channel c at row y and column x of tile t is
// Data[t*Tile + y*Row + x*Col + c].
type Tiles struct {
	Data           []float32
	Tile, Row, Col int
}

type transformFunc func(dst, src, bias *float32, tiles, channels, dstTile, dstRow, dstCol, srcTile, srcRow, srcCol int)

// Transform applies t to each channel of a positive number of tiles. The bias may be nil.
func (s *Set) Transform(t Transform, dst, src Tiles, tiles, channels int, bias []float32) {
	m := matrices[t]
	if bias == nil {
		bias = zeros[:]
	}
	_ = bias[channels-1]
	_ = dst.Data[(tiles-1)*dst.Tile+(len(m)-1)*(dst.Row+dst.Col)+channels-1]
	_ = src.Data[(tiles-1)*src.Tile+(len(m[0])-1)*(src.Row+src.Col)+channels-1]
	if s.vectorised() {
		s.transforms[t](&dst.Data[0], &src.Data[0], &bias[0], tiles, channels,
			dst.Tile*floatBytes, dst.Row*floatBytes, dst.Col*floatBytes,
			src.Tile*floatBytes, src.Row*floatBytes, src.Col*floatBytes)
		return
	}
	const group = 32
	var half [6 * 6 * group]float32
	for tile := range tiles {
		for c := 0; c < channels; c += group {
			n := min(group, channels-c)
			from, to := src.Data[tile*src.Tile+c:], dst.Data[tile*dst.Tile+c:]
			for y, weights := range m {
				for x := range weights {
					combine(half[(y*6+x)*group:][:n], zeros[:], weights, from[x*src.Col:], src.Row)
				}
			}
			for y := range m {
				for x, weights := range m {
					combine(to[y*dst.Row+x*dst.Col:][:n], bias[c:], weights, half[y*6*group:], group)
				}
			}
		}
	}
}

// ImageTiles are tiles that may cross the border of their image, whose padding is zeros. Strides count elements.
type ImageTiles struct {
	Tiles
	BF16  bool // Data holds pairs of bfloat16
	First int  // the element at which the first tile begins, which may lie outside Data
	// Each tile has the pixels from Top and Left up to Bottom and Right.
	Top, Bottom, Left, Right int
}

type imageTransformFunc func(dst, src *float32, offset int, mask uint64, tiles, channels, dstTile, dstRow, dstCol, srcTile, srcRow, srcCol int)

// TransformImage is [InputTransform] or [OutputGradTransform]. It may use a scratch of 36 floats for each channel.
func (s *Set) TransformImage(t Transform, dst Tiles, src *ImageTiles, tiles, channels int, scratch []float32) {
	side, bf16, masked := len(matrices[t][0]), 0, 1
	if src.BF16 {
		bf16 = 1
	}
	if src.Bottom-src.Top == side && src.Right-src.Left == side {
		masked = 0
	}
	switch {
	case bf16+masked == 0:
		s.Transform(t, dst, Tiles{src.Data[src.First:], src.Tile, src.Row, src.Col}, tiles, channels, nil)
		return
	case !s.vectorised() || src.BF16 && s.wholeVectors(channels) < channels:
		s.transformCopies(t, dst, src, tiles, channels, scratch)
		return
	}
	var mask uint64
	for y := src.Top; y < src.Bottom; y++ {
		mask |= (1<<src.Right - 1<<src.Left) << (y * side)
	}
	_ = dst.Data[(tiles-1)*dst.Tile+(len(matrices[t])-1)*(dst.Row+dst.Col)+channels-1]
	if mask != 0 {
		_ = src.Data[(src.First+src.Top*src.Row+src.Left*src.Col)>>bf16]
		_ = src.Data[(src.First+(tiles-1)*src.Tile+(src.Bottom-1)*src.Row+(src.Right-1)*src.Col+channels-1)>>bf16]
	}
	bytes := floatBytes >> bf16
	s.imageTransforms[t][bf16][masked](&dst.Data[0], &src.Data[0], src.First*bytes, mask, tiles, channels,
		dst.Tile*floatBytes, dst.Row*floatBytes, dst.Col*floatBytes, src.Tile*bytes, src.Row*bytes, src.Col*bytes)
}

func (s *Set) transformCopies(t Transform, dst Tiles, src *ImageTiles, tiles, channels int, scratch []float32) {
	side := len(matrices[t][0])
	patch := Tiles{Data: scratch[:side*side*channels], Row: side * channels, Col: channels}
	clear(patch.Data)
	for i := range tiles {
		for y := src.Top; y < src.Bottom && src.Left < src.Right; y++ {
			to, from := patch.Data[y*patch.Row+src.Left*channels:], src.First+i*src.Tile+y*src.Row+src.Left*src.Col
			if src.BF16 {
				s.Widen(to, channels, AsBF16(src.Data)[from:], src.Col, src.Right-src.Left, channels)
			} else {
				s.Rows(CopyRows, to, channels, src.Data[from:], src.Col, src.Right-src.Left, channels)
			}
		}
		s.Transform(t, Tiles{dst.Data[i*dst.Tile:], 0, dst.Row, dst.Col}, patch, 1, channels, nil)
	}
}

// combine sets dst to start + Σ weights[i]·src[i*stride:].
func combine(dst, start, weights, src []float32, stride int) {
	copy(dst, start)
	for i, w := range weights {
		if w == 0 {
			continue
		}
		for c, x := range src[i*stride:][:len(dst)] {
			dst[c] += w * x
		}
	}
}
