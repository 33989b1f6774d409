package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/stipple-ml/stipple/internal/base/httpretry"
)

// A remote is what the Hub says of a file.
type remote struct {
	name, address    string
	commit, checksum string
	size             int64
}

var checksumPattern = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

func (c *client) fetchMetadata(ctx context.Context, s source, name string) (remote, error) {
	escaped := (&url.URL{Path: name}).EscapedPath()
	r := remote{
		name: name, address: fmt.Sprintf("%s/%s/resolve/%s/%s", c.endpoint, s.repository, url.PathEscape(s.revision), escaped),
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.etagTimeout, timeoutError(c.etagTimeout, "HF_HUB_ETAG_TIMEOUT"))
	defer cancel()
	response, err := c.request(ctx, http.MethodHead, r.address, 0)
	if err != nil {
		return r, err
	}
	defer response.Body.Close()
	// For a large file the Hub redirects to its storage, and describes it in X-Linked headers.
	header := response.Header
	r.commit = header.Get("X-Repo-Commit")
	r.checksum = strings.Trim(strings.TrimPrefix(cmp.Or(header.Get("X-Linked-Etag"), header.Get("Etag")), "W/"), `"`)
	r.size, err = strconv.ParseInt(cmp.Or(header.Get("X-Linked-Size"), header.Get("Content-Length")), 10, 64)
	if err != nil || r.size < 0 || !commitPattern.MatchString(r.commit) || !checksumPattern.MatchString(r.checksum) {
		return r, fmt.Errorf("%s gave no commit, size and checksum, as the Hub does: check HF_ENDPOINT and your proxy",
			c.endpoint.Host)
	}
	return r, nil
}

// download completes the file at partial, verifies it and syncs it. After a failure,
// what is there can be resumed.
func (c *client) download(ctx context.Context, r remote, partial string) error {
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	var furthest int64
	err = c.retry(ctx, func() error {
		reached, err := c.resume(ctx, r, file)
		if t, ok := errors.AsType[transient](err); ok && reached > furthest {
			t.advanced, furthest = true, reached
			return t
		} else if err != nil {
			return err
		}
		err = r.verify(partial)
		if errors.Is(err, errChecksum) {
			return cmp.Or[error](file.Truncate(0), transient{error: err})
		}
		return err
	})
	return cmp.Or(err, file.Sync(), file.Close())
}

// resume asks for the bytes that file lacks, and returns how many it then has.
func (c *client) resume(ctx context.Context, r remote, file *os.File) (int64, error) {
	done, err := file.Seek(0, io.SeekEnd)
	if err != nil || done >= r.size {
		return done, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.downloadTimeout, func() { cancel(timeoutError(c.downloadTimeout, "HF_HUB_DOWNLOAD_TIMEOUT")) })
	defer watchdog.Stop()
	response, err := c.request(ctx, http.MethodGet, r.address, done)
	if err != nil {
		return done, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusPartialContent {
		done = 0
	}
	for buffer := make([]byte, 1<<18); done < r.size; {
		watchdog.Reset(c.downloadTimeout)
		n, broken := response.Body.Read(buffer[:min(int64(len(buffer)), r.size-done)])
		if _, err := file.WriteAt(buffer[:n], done); err != nil {
			return done, err
		}
		done += int64(n)
		c.observer.Downloaded(done, r.size)
		if broken != nil && done < r.size {
			return done, transient{error: broken}
		}
	}
	return done, nil
}

func timeoutError(limit time.Duration, variable string) error {
	return fmt.Errorf("no answer for %v (%s)", limit, variable)
}

// request asks for a file from an offset. Proxies are those of the environment.
func (c *client) request(ctx context.Context, method, address string, offset int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "stipple")
	request.Header.Set("Accept-Encoding", "identity") // so that sizes and offsets are the file's own
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := (&http.Client{CheckRedirect: c.redirect}).Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, transient{error: failure.Err} // without the address, which may be signed
	}
	if err != nil || response.StatusCode < 400 {
		return response, err
	}
	response.Body.Close()
	r := &httpError{response.StatusCode, response.Header.Get("X-Error-Code")}
	if httpretry.Transient(r.status) {
		return nil, transient{error: r, wait: httpretry.Wait(response, time.Now())}
	}
	return nil, r
}

// redirect keeps the token at the endpoint; net/http alone would give it to subdomains and other ports.
func (c *client) redirect(next *http.Request, via []*http.Request) error {
	switch {
	case len(via) >= 10:
		return errors.New("too many redirects")
	case next.Method == http.MethodHead && next.Response.Header.Get("X-Linked-Etag") != "":
		return http.ErrUseLastResponse
	case next.URL.Scheme != c.endpoint.Scheme || next.URL.Host != c.endpoint.Host:
		next.Header.Del("Authorization")
	}
	return nil
}

// An httpError is a status of 400 or more, with the Hub's name for it.
type httpError struct {
	status int
	code   string
}

func (r *httpError) Error() string { return fmt.Sprintf("%d %s", r.status, http.StatusText(r.status)) }

// status returns the HTTP status of an httpError, or 0.
func status(err error) int {
	if r, ok := errors.AsType[*httpError](err); ok {
		return r.status
	}
	return 0
}
