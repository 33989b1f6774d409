//go:build !unix

package read

import (
	"fmt"
	"os"
)

// stampFile is "" for a file that is absent.
func stampFile(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}
