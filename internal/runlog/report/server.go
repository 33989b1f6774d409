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
func Serve(ctx context.Context, listener net.Listener, runs *history.Collection, inspector Inspector) error {
	s := &http.Server{Handler: newHandler(ctx, runs, inspector), ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = s.Close() })()
	if err := s.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

type server struct {
	sync.Mutex
	*history.Collection
	surveyor *surveyor
}

func newHandler(ctx context.Context, runs *history.Collection, inspector Inspector) http.Handler {
	s := &server{Collection: runs, surveyor: &surveyor{ctx: ctx, inspector: inspector, surveys: map[Query]*survey{}}}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		_ = writePage(w, "Runs", nil) // fails only if the browser has gone
	})
	routes.HandleFunc("GET /runs", s.json(s.overview))
	routes.HandleFunc("GET /runs/{run}/steps/{step}", s.json(s.details))
	routes.HandleFunc("GET /runs/{run}/samples", s.samples)
	routes.HandleFunc("GET /runs/{run}/sample", s.sample)
	routes.HandleFunc("GET /runs/{run}/previews/{name}", s.preview)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// DNS rebinding: any site can point its own name at this machine,
		// and would then count as the page's origin.
		if host := (&url.URL{Host: r.Host}).Hostname(); !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
			http.Error(w, "stipple view answers only to localhost and 127.0.0.1", http.StatusForbidden)
			return
		}
		// Another site could not read the answers, but it could keep the machine busy predicting.
		if site := r.Header.Get("Sec-Fetch-Site"); r.URL.Path != "/" && (site == "cross-site" || site == "same-site") {
			http.Error(w, "stipple view answers only its own page", http.StatusForbidden)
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
// It also leaves out the curves that the page says that it has, which are nearly all of its size.
func (s *server) overview(r *http.Request) any {
	var unreadable []*history.Run
	s.Update(func(r *history.Run, _ error) { unreadable = append(unreadable, r) })
	o := newOverview(slices.DeleteFunc(slices.Clone(s.Runs), func(r *history.Run) bool { return slices.Contains(unreadable, r) })...)
	for i := range o.Runs {
		if run := &o.Runs[i]; strings.Contains(r.FormValue("have"), run.Version) {
			run.Curves = nil
		}
	}
	for _, f := range s.Results {
		o.Results = append(o.Results, results{f.ID(), f.Title()})
	}
	return o
}

func (s *server) run(r *http.Request) *history.Run {
	if i := slices.IndexFunc(s.Runs, func(run *history.Run) bool { return run.ID() == r.PathValue("run") }); i >= 0 {
		return s.Runs[i]
	}
	return nil
}

func (s *server) details(r *http.Request) any {
	run := s.run(r)
	step, err := strconv.Atoi(r.PathValue("step"))
	if run == nil || err != nil {
		return nil
	}
	return details(run, step, func(name string, content []byte) string {
		path := url.URL{Path: fmt.Sprint("runs/", run.ID(), "/", name), RawQuery: fmt.Sprint(crc32.ChecksumIEEE(content))}
		return path.String()
	})
}

// preview serves only pictures that were found by listing the run's previews.
func (s *server) preview(w http.ResponseWriter, r *http.Request) {
	name := runfolder.Previews + "/" + r.PathValue("name")
	step, _, _ := history.ParseName(name)
	s.Lock()
	run := s.run(r)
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
