package hub

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
)

// A cache is one repository's folder, models--OWNER--NAME, which holds:
//
//	blobs/CHECKSUM          a file's content
//	snapshots/COMMIT/FILE   a link to its blob
//	refs/REVISION           the commit of a branch or tag
type cache struct{ root, repository string }

func (c cache) name() string { return "models--" + strings.ReplaceAll(c.repository, "/", "--") }

func (c cache) path(parts ...string) string {
	return filepath.Join(append([]string{c.root, c.name()}, parts...)...)
}

// commit returns what a revision last stood for, or "".
func (c cache) commit(revision string) string {
	if commitPattern.MatchString(revision) {
		return revision
	}
	text, _ := os.ReadFile(c.path("refs", revision))
	return commitPattern.FindString(strings.TrimSpace(string(text)))
}

// find returns the path of the first of the files that is there, or "".
func (c cache) find(s source) string {
	commit := c.commit(s.revision)
	for _, name := range s.files {
		if path := c.path("snapshots", commit, name); commit != "" && exists(path) {
			return path
		}
	}
	return ""
}

// store returns a file's path, after download has completed and verified it if need be.
// The blob, its link and the revision appear in that order, each whole, so an interruption
// leaves the previous copy in use.
func (c cache) store(ctx context.Context, revision string, file remote, download func(partial string) error) (string, error) {
	path, blob := c.path("snapshots", file.commit, file.name), c.path("blobs", file.checksum)
	if !exists(path) {
		lock := flock.New(filepath.Join(c.root, ".locks", c.name(), file.checksum+".lock"), flock.SetPermissions(0o664))
		for _, within := range []string{lock.Path(), blob, path} {
			if err := os.MkdirAll(filepath.Dir(within), 0o777); err != nil {
				return "", fmt.Errorf("%w: set HF_HOME to a folder that you can write to", err)
			}
		}
		// Some cluster file systems have no locks. There, other processes write the same bytes to the same places.
		if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return "", err
		}
		defer lock.Close()
	}
	if !exists(path) { // another process may have fetched it meanwhile
		if file.verify(blob) != nil {
			if err := download(blob + ".incomplete"); err != nil {
				return "", err
			}
			if err := os.Rename(blob+".incomplete", blob); err != nil {
				return "", err
			}
		}
		if err := link(blob, path); err != nil {
			return "", err
		}
	}
	if c.commit(revision) != file.commit {
		_ = atomicfile.Publish(c.path("refs", revision), atomicfile.Text(file.commit)) // a read-only cache still serves
	}
	return path, nil
}

// link moves the blob where there are no symbolic links, as is usual on Windows.
func link(blob, path string) error {
	if exists(path) { // a dangling link that the blob has mended
		return nil
	}
	if target, err := filepath.Rel(filepath.Dir(path), blob); err == nil && os.Symlink(target, path) == nil {
		return nil
	}
	return os.Rename(blob, path)
}

func exists(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

var errChecksum = errors.New("its checksum does not match")

// verify compares a file with the checksum: SHA-256 for a file in Git LFS, and otherwise its Git blob id.
func (r remote) verify(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	if len(r.checksum) == 2*sha1.Size {
		hash = sha1.New()
		fmt.Fprintf(hash, "blob %d\x00", r.size)
	}
	if _, err := io.Copy(hash, file); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != r.checksum {
		return errChecksum
	}
	return nil
}
