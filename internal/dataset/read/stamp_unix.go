//go:build unix

package read

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// stampFile is "" for a file that is absent. It takes the ctime, which cp -p and rsync cannot set back.
func stampFile(path string) string {
	var s unix.Stat_t
	if unix.Stat(path, &s) != nil {
		return ""
	}
	return fmt.Sprint(s.Ino, s.Size, s.Mtim.Nano(), s.Ctim.Nano())
}
