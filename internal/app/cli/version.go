package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

const module = "github.com/stipple-ml/stipple"

// addVersion gives what the go command recorded: a tag, or else the commit's time and hash.
// In a user's own program, it is the version of this library.
func addVersion(root *cobra.Command) {
	version := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(build.Deps, &build.Main) {
			if m.Path == module && m.Version != "" {
				version = m.Version
			}
		}
	}
	root.Version = fmt.Sprintf("%s %s %s/%s", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	root.SetVersionTemplate("stipple {{.Version}}\n")
}
