package native

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// allocate maps memory outside the Go heap, where it does not set the collector's
// pace and can have huge pages.
func allocate(n int) ([]float32, error) {
	memory, err := unix.Mmap(-1, 0, 4*n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, err
	}
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // only a hint
	return unsafe.Slice((*float32)(unsafe.Pointer(&memory[0])), n), nil
}

func free(floats []float32) {
	_ = unix.Munmap(unsafe.Slice((*byte)(unsafe.Pointer(&floats[0])), 4*len(floats)))
}
