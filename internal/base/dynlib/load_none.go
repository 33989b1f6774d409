//go:build !((linux || darwin) && (amd64 || arm64)) || static

package dynlib

import "errors"

// Process has no symbols in this build.
const Process Library = 0

// Supported says why this build cannot load libraries.
func Supported() error {
	return errors.New("this build cannot load libraries: that needs 64-bit Linux or macOS, without the build tag static")
}

// Open always fails in this build.
func Open(string) (Library, error) { return 0, Supported() }

// Close does nothing in this build.
func (Library) Close() {}

// Symbol finds nothing in this build.
func (Library) Symbol(string) Func { return 0 }

// Call is never reached in this build.
func (Func) Call(...uintptr) uintptr { panic("no library is loaded") }

// Bind is never reached in this build.
func (Func) Bind(any) { panic("no library is loaded") }

// Callback is never reached in this build.
func Callback(any) uintptr { panic("no library is loaded") }
