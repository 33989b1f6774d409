package run

import (
	"context"
	"fmt"
	"image"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/picture"
	"github.com/stipple-ml/stipple/internal/runfolder"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/tensor"
	"github.com/stipple-ml/stipple/task"
)

// findData lists and checks every file. For a fresh run, it then plans. It gives the sets
// even if they have problems.
func (r *recipe) findData(ctx context.Context, w cluster.World, past *past) (*dataset.Sets, error) {
	unheeded := r.CheckAugment()
	if unheeded != nil && past.snapshot == nil {
		return nil, w.Agree(unheeded)
	}
	sets, err := dataset.Find(r.Config, r.kind.Schema, past.record.HeldOut)
	if err := w.Agree(err); err != nil {
		return nil, err
	}
	if unheeded != nil { // a run that has begun may always go on
		sets.Note("%v", unheeded)
	}
	entries := sets.Entries()
	if len(slices.Compact(cluster.Gather(w, digest(dataset.Set{Entries: entries})))) > 1 {
		return nil, cluster.Everywhere(fault.Input("the ranks see different files: give every machine the same data"))
	}
	if err := sets.Survey(ctx, w, entries, &r.Data); err != nil {
		return nil, err
	}
	usable, fresh := sets.Usable(entries), past.snapshot == nil
	if fresh && usable != nil {
		sets.Infer(r.Config, sets.Train.Entries, usable)
	}
	if spacing := len(r.Data.Spacing); spacing <= 1 || spacing == r.Data.Dims {
		sets.Fitting(usable, &r.Data)
	} else {
		sets.Problems.Add(r.CheckData())
	}
	sets.NoteSharedScale(&r.Data)
	if leaks := leaked(sets); len(leaks) > 0 {
		sets.Note("validation will look too good, because these samples are also in the training set: %s", fault.List(leaks))
	}
	if others := slices.DeleteFunc(fittingTasks(r.Config), func(name string) bool { return name == r.Task }); len(others) > 0 && !r.Given("task") {
		sets.Note("the data would also do for task=%s", strings.Join(others, " or task="))
	}
	if len(sets.Problems) == 0 && fresh {
		r.setup.Plan(sets)
		if n := len(sets.Train.Entries); r.Train.Epochs == nil && len(r.Data.Mix) == 0 && r.Data.Repeat == 1 && n > 0 && n < r.Train.Batch {
			r.Suggest("data.repeat", r.Train.Batch) // or no batch would be full
		}
	}
	if len(sets.Problems) == 0 {
		sets.Problems.Add(r.vet(entries[len(sets.Train.Entries):]))
	}
	return sets, w.Agree(sets.Problems.Err())
}

// vet finds the first reason why the model cannot be scored on some surveyed entries.
func (r *recipe) vet(entries []*dataset.Entry) (err error) {
	vetter, ok := r.setup.(tasks.Vetter)
	for i := 0; ok && err == nil && i < len(entries); i++ {
		err = vetter.Vet(entries[i])
	}
	return err
}

// planMemory splits the batch into parts that fit in half the memory of the smallest worker.
func (r *recipe) planMemory(p *platform, t *task.Task) error {
	_, outputs, err := r.trace(t, false)
	if err := p.World.Agree(err); err != nil {
		return err
	}
	// Training keeps about one more array for each that a layer gives, and then some for gradients.
	const bytesPerValue = 4 * 3
	perSample := 0.0
	for _, n := range nodes(outputs) {
		if n.IsArray() && !n.Op.Elementwise() && n.Op != ir.Var && n.Op != ir.Reshape {
			perSample += bytesPerValue * tensor.Volume(n.Shape)
		}
	}
	if room := slices.Min(cluster.Gather(p.World, p.memory())) / 2; room > 0 {
		fits := max(int(float64(room)/perSample), 1) * p.World.Size()
		if parts := (r.Train.Batch + fits - 1) / fits; parts > 1 {
			r.Suggest("train.accumulate", parts)
		}
	}
	return nil
}

// summary describes data that has no problems, and the plan for it.
func (r *recipe) summary(sets *dataset.Sets) (lines []string) {
	counts := []string{fmt.Sprintf("%d for training", len(sets.Train.Entries))}
	for _, set := range sets.Val {
		counts = append(counts, fmt.Sprintf("%d in %s", len(set.Entries), set.Name))
	}
	if sets.HeldOut != nil {
		counts[len(counts)-1] += fmt.Sprintf(" (a seeded split of %d subjects, listed in the run's %s)", sets.Subjects, runfolder.Data)
	}
	lines = append(lines, "samples: "+strings.Join(counts, ", ")+"; "+sizes(sets.Entries()))
	if pixels, _ := dataset.ClassPixels(&r.Data, sets.Train.Entries); slices.Max(append(pixels, 0)) > 0 {
		var shares []string
		for class, share := range shareOfAll(pixels) {
			shares = append(shares, fmt.Sprintf("%s %.3g%%", r.Data.Classes[class], share))
		}
		lines = append(lines, wrap("classes:", strings.Split(strings.Join(shares, ",\n"), "\n")))
	}
	return append(lines, r.planLines()...)
}

func (r *recipe) planLines() []string {
	var settings []string
	for _, s := range r.Planned() {
		if len(s.Value) > 80 {
			s.Value = strings.ToValidUTF8(s.Value[:60], "") + "..."
		}
		settings = append(settings, s.Key+"="+strings.ReplaceAll(s.Value, ", ", ","))
	}
	if settings == nil {
		return nil
	}
	return []string{wrap("plan:", settings)}
}

func shareOfAll(pixels []int) []float64 {
	total, percent := 0, make([]float64, len(pixels))
	for _, n := range pixels {
		total += n
	}
	for class, n := range pixels {
		percent[class] = 100 * float64(n) / float64(max(total, 1))
	}
	return percent
}

func sizes(entries []*dataset.Entry) string {
	if entries == nil {
		return "all are generated"
	}
	smaller := func(a, b *dataset.Entry) int { return ir.Size(a.Space) - ir.Size(b.Space) }
	least, most := dataset.Size(slices.MinFunc(entries, smaller).Space), dataset.Size(slices.MaxFunc(entries, smaller).Space)
	if least == most {
		return "size " + most
	}
	return "sizes from " + least + " to " + most
}

// wrap puts items after a title, on indented lines.
func wrap(title string, items []string) string {
	const width = 110
	text, used := title, len(title)
	for _, item := range items {
		if used+len(item) > width {
			text, used = text+"\n ", 1
		}
		text, used = text+" "+item, used+1+len(item)
	}
	return text
}

// contactSheet draws samples from all over some entries, with their targets.
func (r *recipe) contactSheet(t *task.Task, entries []*dataset.Entry, count int) (image.Image, error) {
	if t.Preview == nil {
		return nil, nil
	}
	var pictures []image.Image
	for i := range min(count, len(entries)) {
		c, err := r.kind.Schema.Open(entries[i*len(entries)/min(count, len(entries))], &r.Data)
		if err != nil {
			return nil, err
		}
		pictures = append(pictures, picture.Captioned(t.Preview(c.Thumbnail(), data.Sample{}), c.ID))
	}
	return picture.Grid(2400, pictures...), nil
}
