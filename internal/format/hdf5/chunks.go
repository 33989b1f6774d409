package hdf5

import "slices"

// A chunk is one block of an array, as it is stored.
type chunk struct {
	offset        []int
	address, size int
	filterMask    int // a bit for each filter that was not applied
}

// A chunkGrid cuts an array into chunks of one shape. Those at the edges are stored whole.
type chunkGrid struct {
	shape  []int
	bytes  int   // of one chunk, unfiltered
	counts []int // along each axis, if the array grew to its largest
}

// readChunks assembles an array from the rest of its layout message.
func (d *Dataset) readChunks(c *cursor, version int) []byte {
	t, chunks := d.listChunks(c, version)
	if c.err != nil {
		return nil
	}
	values := d.blank()
	for _, k := range chunks {
		stored := c.at(k.address).take(k.size)
		if c.err != nil {
			return nil
		}
		block, err := d.unfilter(stored, k.filterMask, t.bytes)
		if err != nil {
			c.fail("its chunk at %v is damaged: %w", k.offset, err)
			return nil
		}
		paste(values, d.Shape, block, t.shape, k.offset)
	}
	return values
}

// paste copies the part of a block that lies within an array. Both are row-major.
func paste(array []byte, shape []int, block []byte, blockShape, offset []int) {
	count := min(blockShape[0], shape[0]-offset[0])
	if count <= 0 {
		return
	}
	stride, blockStride := len(array)/shape[0], len(block)/blockShape[0]
	array = array[offset[0]*stride:]
	if len(shape) == 1 {
		copy(array, block[:count*stride])
		return
	}
	for i := range count {
		paste(array[i*stride:][:stride], shape[1:], block[i*blockStride:][:blockStride], blockShape[1:], offset[1:])
	}
}

// listChunks reads whichever index a layout has. Chunks that were never written are left out.
func (d *Dataset) listChunks(c *cursor, version int) (t chunkGrid, chunks []chunk) {
	const single, implicit, fixedArray = 1, 2, 3
	const rawEdges, filteredSingle = 1 << 0, 1 << 1
	if version == 3 {
		rank, root := c.number(1), c.address()
		t = d.readChunkGrid(c, rank, 4)
		if root == undefined {
			return t, nil
		}
		return t, t.readBTree(c.file, root)
	}
	flags, rank := c.number(1), c.number(1)
	t = d.readChunkGrid(c, rank, c.number(1))
	if flags&rawEdges != 0 {
		c.fail("unfiltered edge chunks are not supported")
	}
	switch index := c.number(1); {
	case c.err != nil:
	case index == single:
		k := t.chunk(0)
		if flags&filteredSingle != 0 {
			k.size, k.filterMask = c.length(), c.number(4)
		}
		k.address = c.address()
		if k.address != undefined {
			chunks = append(chunks, k)
		}
	case index == implicit:
		start, count := c.address(), product(t.counts)
		if count*t.bytes > len(c.at(start).rest) {
			c.fail("its chunks are cut short")
		}
		for i := 0; i < count && c.err == nil; i++ {
			chunks = append(chunks, t.chunk(i))
			chunks[i].address = start + i*t.bytes
		}
	case index == fixedArray:
		c.take(1) // the page size, which the header repeats
		if header := c.address(); header != undefined {
			chunks = t.readFixedArray(c.at(header))
		}
	default:
		c.fail("data sets with an unlimited axis are supported only in HDF5's default format")
	}
	return t, chunks
}

// readChunkGrid reads a chunk's sides, of which the last is the size of a value.
func (d *Dataset) readChunkGrid(c *cursor, rank, sideSize int) (t chunkGrid) {
	var sides []int
	for range rank {
		sides = append(sides, c.number(sideSize))
	}
	t.bytes = product(sides)
	if rank != len(d.Shape)+1 || sides[rank-1] != d.Bytes || t.bytes == 0 || t.bytes > maxBytes {
		c.fail("its chunks of %v do not suit its shape of %v", sides, d.Shape)
		return t
	}
	t.shape = sides[:rank-1]
	for axis, side := range t.shape {
		t.counts = append(t.counts, (d.maxShape[axis]-1)/side+1)
	}
	return t
}

// chunk is the i-th in row-major order, unfiltered and with no address yet.
func (t chunkGrid) chunk(i int) chunk {
	offset := make([]int, len(t.shape))
	for axis, count := range slices.Backward(t.counts) {
		offset[axis], i = i%count*t.shape[axis], i/count
	}
	return chunk{offset: offset, size: t.bytes}
}

func (t chunkGrid) readBTree(f *file, root int) (chunks []chunk) {
	f.walkBTree(root, 8+8*(len(t.shape)+1), func(key *cursor, address int) {
		k := chunk{address: address, size: key.number(4), filterMask: key.number(4)}
		for axis, side := range t.shape {
			k.offset = append(k.offset, key.number(8))
			if k.offset[axis]%side != 0 {
				f.fail("a chunk is out of place")
			}
		}
		chunks = append(chunks, k)
	})
	return chunks
}

func (t chunkGrid) readFixedArray(header *cursor) (chunks []chunk) {
	header.expect("FAHD").version("chunk index", 0, 0)
	filtered := header.number(1) == 1
	entrySize := header.number(1)
	pageSize := 1 << min(header.number(1), 31)
	count, address := header.length(), header.address()
	if count != product(t.counts) || entrySize < header.addressSize {
		header.fail("its index of chunks does not suit its shape")
	}
	if header.err != nil || address == undefined {
		return nil
	}
	c := header.at(address).expect("FADB")
	c.take(2 + c.addressSize) // what the header said, and where it is
	pages, written := (count-1)/pageSize+1, []byte{0x80}
	if pages > 1 {
		written = c.take((pages + 7) / 8)
		c.take(checksumSize)
	}
	for page := 0; page < pages && c.err == nil; page++ {
		entries := c.part(min(pageSize, count-page*pageSize)*entrySize + checksumSize)
		for i := page * pageSize; written[page/8]<<(page%8) >= 0x80 && len(entries.rest) > checksumSize && c.err == nil; i++ {
			k, entry := t.chunk(i), entries.part(entrySize)
			k.address = entry.address()
			if filtered {
				k.size, k.filterMask = entry.number(len(entry.rest)-4), entry.number(4)
			}
			if k.address != undefined {
				chunks = append(chunks, k)
			}
		}
	}
	return chunks
}
