package fault

import (
	"errors"
	"syscall"
)

// The exit codes.
const (
	ExitFailed   = 1
	ExitBadInput = 2
	ExitSignal   = 128 // plus the signal's number
)

// Interrupted is the cause of work that a signal has stopped.
type Interrupted struct{ Signal syscall.Signal }

func (i Interrupted) Error() string { return "stopped by a signal: " + i.Signal.String() }

// ExitCode is what a process that ends with an error returns.
func ExitCode(err error) int {
	if i, ok := errors.AsType[Interrupted](err); ok {
		return ExitSignal + int(i.Signal)
	}
	if r, ok := errors.AsType[Remote](err); ok {
		return r.Code
	}
	if errors.Is(err, ErrInput) {
		return ExitBadInput
	}
	return ExitFailed
}

// A Remote is an error as it travels to another process.
type Remote struct {
	Code    int
	Message string
}

// ToRemote keeps an error's message and exit code.
func ToRemote(err error) Remote { return Remote{ExitCode(err), err.Error()} }

func (r Remote) Error() string { return r.Message }

// Is keeps a mistake in the input recognisable.
func (r Remote) Is(target error) bool { return target == ErrInput && r.Code == ExitBadInput }

// Reported wraps an error that another process shows to the user.
type Reported struct{ Err error }

func (r Reported) Error() string { return r.Err.Error() }
func (r Reported) Unwrap() error { return r.Err }
