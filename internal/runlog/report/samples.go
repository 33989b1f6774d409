package report

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/internal/runlog/viewer"
)

// A Query names some samples and a model: a set of a run with one of its files of weights, or else a folder of results.
type Query struct {
	Folder  string
	Set     string
	Weights string // the path; empty for results
	Version string // changes with the file of weights
}

// An Inspector predicts on demand. It is called from several goroutines.
type Inspector interface {
	// Names lists the samples, and tells whether they have a truth.
	Names(context.Context, Query) (names []string, labelled bool, err error)
	// Predict gives what there is to see of one.
	Predict(ctx context.Context, q Query, name string) (viewer.Subject, error)
}

// A survey is the scores of a query's samples, as far as they have come.
type survey struct {
	Samples []viewer.Score `json:"samples"`
	Total   int            `json:"total"`
	Done    bool           `json:"done"`
	Failed  []string       `json:"failed,omitempty"` // messages
}

// A surveyor scores samples in the background, for one query at a time. It keeps those that it has finished.
type surveyor struct {
	sync.Mutex
	ctx       context.Context
	inspector Inspector
	surveys   map[Query]*survey
	running   Query
	stop      func()
}

func (s *surveyor) progress(q Query) survey {
	s.Lock()
	defer s.Unlock()
	if s.surveys[q] == nil {
		if s.stop != nil && !s.surveys[s.running].Done {
			s.stop()
			delete(s.surveys, s.running)
		}
		var ctx context.Context
		ctx, s.stop = context.WithCancel(s.ctx)
		s.surveys[q], s.running = &survey{Samples: []viewer.Score{}}, q
		go s.work(ctx, q, s.surveys[q])
	}
	found := *s.surveys[q]
	if found.Done && len(found.Samples) == 0 { // so that it is tried again
		delete(s.surveys, q)
		s.stop = nil
	}
	return found
}

func (s *surveyor) work(ctx context.Context, q Query, into *survey) {
	record := func(err error, change func()) {
		s.Lock()
		defer s.Unlock()
		if err != nil {
			into.Failed = append(into.Failed, err.Error())
		} else {
			change()
		}
	}
	defer record(nil, func() { into.Done = true })
	names, labelled, err := s.inspector.Names(ctx, q)
	record(err, func() { into.Total = len(names) })
	for _, name := range names {
		subject := viewer.Subject{Score: viewer.Score{Name: name}}
		if ctx.Err() != nil {
			return
		} else if labelled {
			subject, err = s.inspector.Predict(ctx, q, name)
		}
		record(err, func() { into.Samples = append(into.Samples, subject.Score) })
	}
}

// query also gives the file in which the run has scored those samples already, if there is one.
func (s *server) query(r *http.Request) (q Query, scores string, found bool) {
	s.Lock()
	defer s.Unlock()
	if i := slices.IndexFunc(s.Results, func(f history.Folder) bool { return f.ID() == r.PathValue("run") }); i >= 0 {
		return Query{Folder: string(s.Results[i]), Version: s.Results[i].Version(runfolder.Source)}, "samples.csv", true
	}
	run := s.run(r)
	step, err := strconv.Atoi(r.FormValue("step"))
	if run == nil || err != nil || run.Weights()[step] == "" {
		return q, "", false
	}
	name := run.Weights()[step]
	q = Query{string(run.Folder), r.FormValue("set"), run.Path(name), run.Version(name)}
	for _, v := range run.At(step) {
		if v.Split == q.Set {
			scores = v.Samples
		}
	}
	return q, scores, true
}

const gone = "those weights are no longer there"

// samples answers at once from a file of scores. But only a survey has the samples' cells.
func (s *server) samples(w http.ResponseWriter, r *http.Request) {
	q, scores, found := s.query(r)
	if !found {
		answer(w, problem{gone})
		return
	}
	if cells := readCSV(history.Folder(q.Folder), scores); len(cells) > 1 && r.FormValue("cells") == "" {
		known := survey{Total: len(cells) - 1, Done: true}
		for _, row := range cells[1:] {
			known.Samples = append(known.Samples, scoreOf(cells[0], row, -1))
		}
		answer(w, known)
		return
	}
	answer(w, s.surveyor.progress(q))
}

func (s *server) sample(w http.ResponseWriter, r *http.Request) {
	const mostPixels = 1 << 23
	q, _, found := s.query(r)
	if !found {
		answer(w, problem{gone})
	} else if subject, err := s.surveyor.inspector.Predict(r.Context(), q, r.FormValue("name")); err != nil {
		answer(w, problem{err.Error()})
	} else {
		answer(w, subject.Pack(mostPixels))
	}
}

// A problem is for the user to read. The request itself was sound.
type problem struct {
	Error string `json:"error"`
}

func answer(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // fails only if the browser has gone
}
