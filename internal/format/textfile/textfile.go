// Package textfile turns the bytes of the text files that users write into text.
package textfile

import (
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

const maxBytes = 64 << 20

// Read is [Decode] for an ordinary file of at most 64 MB.
func Read(path string) (string, error) {
	info, err := os.Stat(path)
	if err == nil && (!info.Mode().IsRegular() || info.Size() > maxBytes) {
		return "", fault.Input("%s is not an ordinary file of at most %d MB", path, maxBytes>>20)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fault.Unreadable(path, err)
	}
	return Decode(path, content)
}

// Decode takes UTF-8, or UTF-16 with a byte order mark, and ends every line in \n. Messages call the content by path.
func Decode(path string, content []byte) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(content))
	if err != nil || strings.Contains(text, "\x00") {
		return "", fault.Input("%s is not plain text: save it as text or CSV, in UTF-8", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), nil
}
