package tasks

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"sync"
)

// A Registry has the parts of one kind that a program has added, each as a struct of defaults.
type Registry[T any] struct{ defaults sync.Map }

var namePattern = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

// Add panics on a mistake, since that is one in the program.
func (r *Registry[T]) Add(name string, defaults T) {
	if !namePattern.MatchString(name) || reflect.Indirect(reflect.ValueOf(defaults)).Kind() != reflect.Struct {
		panic(fmt.Sprintf("stipple: %q must be a lower-case word, and %T a struct", name, defaults))
	}
	if _, taken := r.defaults.LoadOrStore(name, defaults); taken {
		panic(fmt.Sprintf("stipple: %q is registered twice", name))
	}
}

// Names lists them in order.
func (r *Registry[T]) Names() (names []string) {
	for name := range r.defaults.Range {
		names = append(names, fmt.Sprint(name))
	}
	slices.Sort(names)
	return names
}

// New returns a pointer to a copy of the defaults, for a config to fill.
func (r *Registry[T]) New(name string) T {
	defaults, _ := r.defaults.Load(name)
	original := reflect.Indirect(reflect.ValueOf(defaults))
	clone := reflect.New(original.Type())
	clone.Elem().Set(original)
	part, _ := reflect.TypeAssert[T](clone) // a pointer has every method of its struct
	return part
}
