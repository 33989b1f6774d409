package survey

import (
	stdcmp "cmp"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/find"
	"github.com/stipple-ml/stipple/internal/dataset/read"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

var schema = dataset.Schema{Fields: []dataset.Field{dataset.Images, {Name: "labels", Kind: data.Labels, Aliases: []string{"masks", "labelsTr", "label"}}, dataset.Weights, dataset.Mask}}

// load does what a training does before it plans.
func load(t *testing.T, overrides ...string) (*config.Config, *dataset.Sets, error) {
	c := Must(config.Parse("test", "data: {val_fraction: 0}", overrides...))
	sets, err := find.Sets(c, schema, nil)
	if err != nil {
		return c, nil, err
	}
	Check(Run(t.Context(), cluster.World{}, schema, sets.Entries(), &c.Data))
	if usable := Usable(&sets.Listing, sets.Entries()); usable != nil {
		Infer(&sets.Listing, c, sets.Train.Entries, usable)
		Compatible(&sets.Listing, usable, &c.Data)
	}
	return c, sets, sets.Problems.Err()
}

func fields(t *testing.T, overrides ...string) (all []map[string]data.Field) {
	t.Helper()
	c, sets, err := load(t, overrides...)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range sets.Entries() {
		all = append(all, Must(read.Open(schema, e, &c.Data)).Sample().Fields)
	}
	return all
}

type painter func(sample int, classes []uint8) image.Image

var bounds = image.Rect(0, 0, 3, 2)

func greys(values ...uint8) painter {
	return func(_ int, classes []uint8) image.Image {
		im := image.NewGray(bounds)
		for i, class := range classes {
			im.Pix[i] = values[class]
		}
		return im
	}
}

var colours = color.Palette{color.RGBA{0, 0, 0, 255}, color.RGBA{0, 128, 0, 255}, color.RGBA{200, 0, 9, 255}}

func indexed(_ int, classes []uint8) image.Image {
	return &image.Paletted{Pix: classes, Stride: 3, Rect: bounds, Palette: colours}
}

func rgb(sample int, classes []uint8) image.Image {
	im := image.NewRGBA(bounds)
	draw.Draw(im, bounds, indexed(sample, classes), image.Point{}, draw.Src)
	return im
}

// reindexed has another palette in each file, as an optimiser leaves them.
func reindexed(sample int, classes []uint8) image.Image {
	im := image.NewPaletted(bounds, slices.Concat(colours[sample:], colours[:sample]))
	draw.Draw(im, bounds, indexed(sample, classes), image.Point{}, draw.Src)
	return im
}

// write saves two samples, under names with %d for their number.
func write(imageName, labelName string, paint painter) {
	for i, classes := range [][]uint8{{0, 1, 2, 0, 0, 1}, {2, 2, 0, 1, 0, 0}} {
		Check(imageio.WritePNG(fmt.Sprintf(imageName, i), greys(5, 90, 30)(i, classes)))
		Check(imageio.WritePNG(fmt.Sprintf(labelName, i), paint(i, classes)))
	}
}

type variant struct {
	image, label string
	paint        painter
	files        map[string]string
	settings     []string
}

func (v variant) write(t *testing.T) []string {
	t.Chdir(t.TempDir())
	if v.paint == nil {
		v.paint = greys(0, 1, 2)
	}
	write(stdcmp.Or(v.image, "images/a%d.png"), stdcmp.Or(v.label, "labels/a%d.png"), v.paint)
	for name, content := range v.files {
		if source, copied := strings.CutPrefix(content, "="); copied {
			content = string(Must(os.ReadFile(source)))
		}
		Write(name, content)
	}
	return append([]string{"data.root=."}, v.settings...)
}

func TestOrdinaryVariantsGiveTheCleanResult(t *testing.T) {
	want := fields(t, variant{}.write(t)...)
	for name, v := range map[string]variant{
		"case and extension":  {image: "Images/A%d.PNG", label: "labels/a%d.tif"},
		"suffix":              {label: "masks/a%d_mask.png"},
		"prefixes":            {image: "img/volume-%d.png", label: "labels/segmentation-%d.png"},
		"any shared ending":   {image: "images/a%d_raw.png", label: "labels/a%d_manual1.png"},
		"inner extension":     {label: "labels/a%d.jpg.png"},
		"hidden files":        {files: map[string]string{"images/._a0.png": "x", "labels/.DS_Store": "", "images/Thumbs.db": "", "labels/__MACOSX/a0.png": ""}},
		"splits within":       {image: "images/training/a%d.png", label: "labels/training/a%d.png"},
		"nnU-Net":             {image: "imagesTr/a_%d_0000.png", label: "labelsTr/a_%d.png", files: map[string]string{"dataset.json": `{"labels": {"b": 0, "y": 2, "x": 1}}`}},
		"grey levels":         {paint: greys(0, 128, 255)},
		"sparse ids":          {paint: greys(0, 17, 53), settings: []string{"data.classes=b,x,y"}},
		"from 1":              {paint: greys(1, 2, 3), settings: []string{"data.classes=3"}},
		"remap":               {paint: greys(9, 7, 0), settings: []string{"data.remap={9: 0, 7: 1, 0: 2}"}},
		"palette":             {paint: indexed},
		"changing palettes":   {paint: reindexed},
		"colours":             {paint: rgb},
		"palette or colours":  {paint: func(i int, classes []uint8) image.Image { return []painter{rgb, indexed}[i](i, classes) }},
		"table of colours":    {paint: rgb, files: map[string]string{"t.csv": "Name,r,g,b\nb,0,0,0\nx,0,128,0\ny,200,0,9"}, settings: []string{"data.class_table=t.csv"}},
		"lookup table":        {paint: greys(0, 17, 53), files: map[string]string{"t.txt": "# id\n0 none 0 0 0\n2 other\n17 x\r\n53 y"}, settings: []string{"data.class_table=t.txt"}},
		"background last":     {paint: greys(0, 17, 53), files: map[string]string{"t.csv": "name,value\nx,17\ny,53\nb,0"}, settings: []string{"data.class_table=t.csv"}},
		"background left out": {paint: greys(0, 17, 53), files: map[string]string{"t.csv": "name,value\nx,17\ny,53"}, settings: []string{"data.class_table=t.csv"}},
		"in the alpha channel": {paint: func(_ int, classes []uint8) image.Image {
			im := image.NewNRGBA(bounds)
			for k, class := range classes {
				copy(im.Pix[4*k:], []byte{200, 0, 0, 120 * class})
			}
			return im
		}},
		"Excel's hint": {
			files:    map[string]string{"m.csv": "sep=;\nimage;label\nimages/a0.png;labels/a0.png\nimages/a1.png;labels/a1.png"},
			settings: []string{"data.manifest=m.csv"},
		},
		"manifest": {
			files:    map[string]string{"m.csv": "\ufeffImage;Label;Split\r\nimages\\a0.png;labels/a0.png;Train\r\nimages/a1.png ; labels/a1.png;\r\nx;y;test\r\n;;\r\n"},
			settings: []string{"data.manifest=m.csv"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, fields(t, v.write(t)...)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAmbiguousVariantsNameTheirCause(t *testing.T) {
	for message, v := range map[string]variant{
		"could pair with .*a0.png or .*a0.tif":         {files: map[string]string{"labels/a0.tif": "=labels/a0.png"}},
		"could pair with .*a0_gt.png or .*a0_mask.png": {label: "labels/a%d_mask.png", files: map[string]string{"labels/a0_gt.png": "=labels/a0_mask.png"}},
		"have the same name":                           {files: map[string]string{"images/a0.jpg": "=images/a0.png"}},
		"has the label 255.*data.ignore=255":           {paint: greys(0, 1, 255)},
		"has the label 255, though only 4":             {paint: func(i int, classes []uint8) image.Image { return greys(0, 1, []uint8{4, 255}[i])(i, classes) }},
		"nothing to learn":                             {paint: greys(0, 0, 0)},
		"label #c80009, which data.remap does not":     {paint: rgb, settings: []string{`data.remap={0: 0, "#008000": 1}`, "data.unlisted=refuse"}},
		"m.csv has no column labels":                   {files: map[string]string{"m.csv": "image,truth\na,b"}, settings: []string{"data.manifest=m.csv"}},
		`m.csv:2: the name "../a" would lead out`:      {files: map[string]string{"m.csv": "id,image,label\n../a,a,b"}, settings: []string{"data.manifest=m.csv"}},
		`m.csv:2: the split "trian" must be`:           {files: map[string]string{"m.csv": "image,label,split\na,b,trian\nc,d,val"}, settings: []string{"data.manifest=m.csv"}},
		"(?s)b.png: add one.*c.png: add one.*a0.png is not a PNG": {
			files: map[string]string{"images/b.png": "=images/a1.png", "images/c.png": "=images/a1.png", "labels/a0.png": "junk"},
		},
	} {
		if _, _, err := load(t, v.write(t)...); !errors.Is(err, fault.ErrInput) || !regexp.MustCompile(message).MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, message)
		}
	}
}

func TestModalitiesMasksAndWeights(t *testing.T) {
	settings := variant{image: "images/a%d_t2.png", settings: []string{"data.normalize=minmax"}}.write(t)
	write("images/a%d_flair.png", "images/a%d_flair.png", greys(0, 0, 8))
	write("mask/a%d.png", "mask/a%d.png", greys(255, 0, 255))
	write("weights/a%d.png", "weights/a%d.png", greys(1, 1, 7))
	want := map[string]data.Field{
		"images":  {Shape: []int{2, 3, 2}, Values: []float32{0, 0, 0, 1, 1, 25.0 / 85, 0, 0, 0, 0, 0, 1}},
		"labels":  {Kind: data.Labels, Shape: []int{2, 3, 1}, Values: []float32{0, data.Ignore, 2, 0, 0, data.Ignore}},
		"weights": {Kind: data.Weights, Shape: []int{2, 3, 1}, Values: []float32{1, 1, 7, 1, 1, 1}},
	}
	if diff := cmp.Diff(want, fields(t, settings...)[0]); diff != "" {
		t.Error(diff)
	}
}

func TestLabelsAreAlignedOrRefused(t *testing.T) {
	image, labels := Organs(0)
	with := func(scan Scan, settings ...string) []string {
		dir := t.TempDir()
		RAS.Write(filepath.Join(dir, "images/a.nii"), image)
		scan.Write(filepath.Join(dir, "labels/a.nii"), labels)
		return append(settings, "data.root="+dir)
	}
	want := fields(t, with(RAS)...)
	finer := Scan{Size: [3]int{24, 20, 28}, Affine: &[3][4]float64{{0.5, 0, 0, -0.25}, {0, 0.5, 0, -0.25}, {0, 0, 0.5, -0.25}}}
	cropped := Scan{Size: [3]int{12, 6, 9}, Affine: &[3][4]float64{{1}, {0, 1}, {0, 0, 1, 2}}}
	for _, settings := range [][]string{with(LIA), with(finer), with(cropped, "data.outside=background"), with(Scan{Size: RAS.Size}, "data.align=index")} {
		if diff := cmp.Diff(want, fields(t, settings...)); diff != "" {
			t.Errorf("%v: %.500s", settings, diff)
		}
	}
	for message, scan := range map[string]Scan{
		"another affine":          {Size: RAS.Size, Affine: &[3][4]float64{{-1}, {0, 1}, {0, 0, 1}}},
		"says how it is oriented": {Size: RAS.Size},
		"in different places":     {Size: [3]int{5, 5, 5}, Affine: &[3][4]float64{{1, 0, 0, 90}, {0, 1}, {0, 0, 1}}},
		"must have the same size": {Size: [3]int{5, 5, 5}},
	} {
		if _, _, err := load(t, with(scan)...); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want %s", err, message)
		}
	}
}

func TestCTGetsOneWindowAndScansOneSpacing(t *testing.T) {
	dir := t.TempDir()
	_, labels := Organs(0)
	for i, scan := range []Scan{RAS, RAS, {Size: [3]int{6, 10, 14}, Affine: &[3][4]float64{{2, 0, 0, 0.5}, {0, 1}, {0, 0, 1}}}} {
		scan.Write(filepath.Join(dir, fmt.Sprintf("images/%d.nii", i)), func(r, a, s float64) float64 { return []float64{-1000, 50, 150}[int(labels(r, a, s))] })
		scan.Write(filepath.Join(dir, fmt.Sprintf("labels/%d.nii", i)), labels)
	}
	c, sets, err := load(t, "data.root="+dir)
	Check(err)
	if d := c.Data; d.Normalize != "window" || !slices.Equal(d.Window, []float64{40, 160}) {
		t.Error(d.Normalize, d.Window)
	}
	if space := Must(read.NewReader(&c.Data, schema, 0).Training(sets.Train.Entries).Sample(2)).Space(); !slices.Equal(space, []int{14, 10, 12}) {
		t.Error(space)
	}
}

func TestBrainTables(t *testing.T) {
	for table, classes := range map[string]map[config.Label]string{
		"freesurfer":         {17: "left_hippocampus", 53: "right_hippocampus", 24: "csf", 60: "right_ventral_dc", 77: "background"},
		"neuromorphometrics": {48: "left_hippocampus", 100: "right_cortex", 207: "left_cortex", 35: "brain_stem"},
	} {
		c := Must(config.Parse("test", "", "data.class_table="+table))
		Check(InferWithoutData(c))
		for id, name := range classes {
			if got := c.Data.Classes[dataset.ClassOf(&c.Data, id)]; got != name {
				t.Errorf("%d in %s is %s", id, table, got)
			}
		}
		if mirrored := c.Data.MirroredClasses(); len(mirrored) != 33 || mirrored[1] != 19 || mirrored[13] != 13 || mirrored[14] != 29 || mirrored[18] != 32 {
			t.Error(mirrored)
		}
	}
}

func TestEachFilesWhiteIsTheForeground(t *testing.T) {
	want := fields(t, variant{paint: greys(0, 1, 1)}.write(t)...)
	mixed := variant{paint: func(i int, classes []uint8) image.Image {
		return []painter{greys(0, 1, 1), greys(0, 255, 255)}[i](i, classes)
	}}
	if diff := cmp.Diff(want, fields(t, mixed.write(t)...)); diff != "" {
		t.Error(diff)
	}
}

func TestAStackBesideAFlatLabelIsChannels(t *testing.T) {
	t.Chdir(t.TempDir())
	Check(imageio.WriteIntegers("images/a.npy", &imageio.Raster{Shape: []int{7, 8, 6}, Values: make([]float32, 7*8*6)}))
	Check(imageio.WriteIDs("labels/a", &imageio.Raster{Shape: []int{7, 8, 1}, Values: append(make([]float32, 55), 1)}))
	c, sets, err := load(t, "data.root=.")
	Check(err)
	if shape := Must(read.Open(schema.Inputs(), sets.Train.Entries[0], &c.Data)).Sample().Fields["images"].Shape; !slices.Equal(shape, []int{7, 8, 6}) {
		t.Error(shape)
	}
}

func TestSlicesAndUnits(t *testing.T) {
	t.Chdir(t.TempDir())
	image, labels := Organs(0)
	slice := Scan{Size: [3]int{12, 10, 1}, Affine: &[3][4]float64{{20}, {0, 20}, {0, 0, 20}}}
	slice.Write("images/a.nii", image)
	content := Must(os.ReadFile("images/a.nii"))
	content[123] = 3 // microns
	Write("images/a.nii", string(content))
	slice.Write("labels/a.nii", func(r, a, _ float64) float64 { return labels(r/20, a/20, 5) })
	if c, _, err := load(t, "data.root=."); err != nil || !slices.Equal(c.Data.Spacing, []float64{0.02, 0.02}) {
		t.Error(err, c.Data.Spacing)
	}
	slice.Affine[0] = [4]float64{-20, 0, 0, 220}
	slice.Write("labels/a.nii", labels)
	if _, _, err := load(t, "data.root=."); err == nil || !strings.Contains(err.Error(), "a slice with another affine") {
		t.Error(err)
	}
}

func TestTwinsAreFoundByName(t *testing.T) {
	c := Must(config.Parse("test", "", "data.classes=b,LeftLung,RightLung,left ventricle,right ventricle,kidney_L,kidney_R,cleft,cright"))
	Check(InferWithoutData(c))
	if !slices.Equal(c.Data.MirroredClasses(), []int{0, 2, 1, 3, 4, 6, 5, 7, 8}) {
		t.Error(c.Data.Twins)
	}
}
