//go:build (linux || darwin) && (amd64 || arm64) && !static

package dynlib

import "github.com/ebitengine/purego"

// Process stands for everything that the process has loaded.
const Process = Library(purego.RTLD_DEFAULT)

// Supported is nil in a build that can load libraries.
func Supported() error { return nil }

// Open loads a library, and makes its symbols visible to those loaded later.
func Open(path string) (Library, error) {
	handle, err := purego.Dlopen(path, purego.RTLD_LAZY|purego.RTLD_GLOBAL)
	return Library(handle), err
}

// Close unloads the library, unless something else holds it.
func (l Library) Close() { _ = purego.Dlclose(uintptr(l)) }

// Symbol looks in the library, and in those that it depends on.
func (l Library) Symbol(name string) Func {
	address, _ := purego.Dlsym(uintptr(l), name)
	return Func(address)
}

// Call passes whole numbers and pointers. Convert a pointer within the call itself, which keeps it in place.
//
//go:uintptrescapes
func (f Func) Call(args ...uintptr) uintptr {
	result, _, _ := purego.SyscallN(uintptr(f), args...)
	return result
}

// Bind points a Go function variable at f, which allows floating-point arguments.
func (f Func) Bind(variable any) { purego.RegisterFunc(variable, uintptr(f)) }

// Callback gives C the address of a Go function of whole numbers. It is never freed.
func Callback(function any) uintptr { return purego.NewCallback(function) }
