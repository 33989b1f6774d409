// Package dynlib calls C libraries that are loaded at run time (dlopen), without cgo.
// With the build tag static it loads none, and the binary needs no C library at all.
package dynlib

import (
	"bytes"
	"os"
	"unsafe"
)

// A Library has been loaded.
type Library uintptr

// A Func is the address of a C function, or of any other symbol. It is 0 if absent.
type Func uintptr

// Pointer turns an address from C into a pointer.
func Pointer[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }

// String copies a C string.
func String(address uintptr) string {
	n := 0
	for address != 0 && *Pointer[byte](address + uintptr(n)) != 0 {
		n++
	}
	return string(unsafe.Slice(Pointer[byte](address), n))
}

// Text returns what C wrote into a buffer.
func Text(buffer []byte) string {
	text, _, _ := bytes.Cut(buffer, []byte{0})
	return string(text)
}

// SetDefault sets an environment variable for libraries to read, unless the user has.
func SetDefault(name, value string) {
	if _, set := os.LookupEnv(name); !set {
		_ = os.Setenv(name, value) // fails only for a malformed name
	}
}
