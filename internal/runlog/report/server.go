package report

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
)

// Serve shows some runs until ctx ends.
func Serve(ctx context.Context, listener net.Listener, runs *history.Collection) error {
	s := &http.Server{Handler: newHandler(runs), ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = s.Close() })()
	if err := s.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

type server struct {
	sync.Mutex
	*history.Collection
}

func newHandler(runs *history.Collection) http.Handler {
	s := &server{Collection: runs}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		_ = writePage(w, "Runs", nil) // fails only if the browser has gone
	})
	routes.HandleFunc("GET /runs", s.json(s.overview))
	routes.HandleFunc("GET /runs/{run}/steps/{step}", s.json(s.details))
	routes.HandleFunc("GET /runs/{run}/previews/{name}", s.preview)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// DNS rebinding: any site can point its own name at this machine,
		// and would then count as the page's origin.
		if host := (&url.URL{Host: r.Host}).Hostname(); !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
			http.Error(w, "stipple view answers only to localhost and 127.0.0.1", http.StatusForbidden)
			return
		}
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("X-Frame-Options", "DENY")
		w.Header().Set("Cache-Control", "no-store")
		routes.ServeHTTP(w, r)
	})
}

// json holds the lock while it answers and encodes, but not while a slow browser reads. Nil is not found.
func (s *server) json(answer func(*http.Request) any) http.HandlerFunc {
	encode := func(r *http.Request) ([]byte, error) {
		s.Lock()
		defer s.Unlock()
		return json.Marshal(answer(r))
	}
	return func(w http.ResponseWriter, r *http.Request) {
		switch text, err := encode(r); {
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		case string(text) == "null":
			http.NotFound(w, r)
		default:
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(text)
		}
	}
}

// overview leaves out a run for as long as it cannot be read, such as one that was deleted.
func (s *server) overview(*http.Request) any {
	var unreadable []*history.Run
	s.Update(func(r *history.Run, _ error) { unreadable = append(unreadable, r) })
	runs := slices.Clone(s.Runs)
	for _, r := range unreadable {
		runs[slices.Index(runs, r)] = nil
	}
	return newOverview(runs...)
}

func (s *server) run(r *http.Request) (int, *history.Run) {
	if id, err := strconv.Atoi(r.PathValue("run")); err == nil && id >= 0 && id < len(s.Runs) {
		return id, s.Runs[id]
	}
	return 0, nil
}

func (s *server) details(r *http.Request) any {
	id, run := s.run(r)
	step, err := strconv.Atoi(r.PathValue("step"))
	if run == nil || err != nil {
		return nil
	}
	return details(run, step, func(name string, content []byte) string {
		path := url.URL{Path: fmt.Sprint("runs/", id, "/", name), RawQuery: fmt.Sprint(crc32.ChecksumIEEE(content))}
		return path.String()
	})
}

// preview serves only pictures that were found by listing the run's previews.
func (s *server) preview(w http.ResponseWriter, r *http.Request) {
	name := runfolder.Previews + "/" + r.PathValue("name")
	step, _, _ := history.ParseName(name)
	s.Lock()
	_, run := s.run(r)
	listed := run != nil && strings.HasSuffix(name, ".png") && slices.Contains(run.Files(step), name)
	s.Unlock()
	if listed {
		if file, err := run.Open(name); err == nil {
			defer file.Close()
			w.Header().Set("Cache-Control", "private, max-age=3600") // the URL changes with the content
			http.ServeContent(w, r, name, time.Time{}, file)
			return
		}
	}
	http.NotFound(w, r)
}
