package depth

import (
	"image"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/camera"
	"github.com/stipple-ml/stipple/internal/dataset/find"
	"github.com/stipple-ml/stipple/internal/format/imageio"
)

// kittiFrame matches a colour image of KITTI's raw data: its drive's folder, its camera and its number.
var kittiFrame = regexp.MustCompile(`^(.*_sync)/image_0([23])/data/(\d+)\.(png|jpg)$`)

// withOptionalDepth lists by rules, whether or not the schema needs a depth for each image.
func withOptionalDepth(rules ...find.Rule) dataset.Layout {
	return func(f *dataset.Listing, root string) dataset.Parts {
		fields := f.Fields
		defer func() { f.Fields = fields }()
		f.Fields = slices.Clone(fields)
		for i := range f.Fields {
			f.Fields[i].Optional = f.Fields[i].Optional || f.Fields[i].Name == depth && i > 0
		}
		return find.Rules(rules...)(f, root)
	}
}

// Its depths are found later, since split files list only images.
var kitti = withOptionalDepth(
	find.Rule{First: "*/*_sync/image_02/data/*.png", ID: "{2}/{3}", Group: "{2}"},
	find.Rule{First: "*_sync/image_02/data/*.png", ID: "{1}/{2}", Group: "{1}"},
)

func readKITTI(dataFolder string) (camera.KITTI, error) {
	cameraFolder := filepath.Dir(dataFolder) // image_02 or image_03
	side := int(cameraFolder[len(cameraFolder)-1] - '0')
	return camera.ReadKITTI(filepath.Join(dataFolder, "..", "..", ".."), side)
}

// addKITTIDepth prefers the improved depth maps to projected lidar, and that to the raw scans. It keeps to one kind in a drive.
func addKITTIDepth(e *dataset.Entry) {
	words := kittiFrame.FindStringSubmatch(filepath.ToSlash(e.Files[images][0]))
	if words == nil {
		return
	}
	for _, template := range []string{
		"proj_depth/groundtruth/image_0#/*.png", "proj_depth/velodyne/image_0#/*.npz", "velodyne_points/data/*.bin",
	} {
		path := filepath.Join(words[1], strings.NewReplacer("#", words[2], "*", words[3]).Replace(template))
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			continue
		} else if _, err := os.Stat(path); err != nil {
			return
		}
		e.Files[depth] = []string{path}
		if strings.HasSuffix(path, ".png") {
			e.Scale = 256
		} else if strings.HasSuffix(path, ".bin") {
			e.Computed = map[string]dataset.ArrayFunc{depth: func() (*imageio.Array, error) {
				return project(filepath.Dir(words[0]), path)
			}}
		}
		return
	}
}

func project(dataFolder, scan string) (*imageio.Array, error) {
	rig, err := readKITTI(dataFolder)
	if err != nil {
		return nil, err
	}
	values, err := rig.LidarDepth(scan)
	if err != nil {
		return nil, err
	}
	return (&imageio.Raster{Shape: []int{rig.Height, rig.Width, 1}, Values: values}).Array(1)
}

func kittiPoses(c *clip) ([]camera.Pose, error) {
	rig, err := readKITTI(c.dir)
	if err != nil {
		return nil, err
	}
	var records []string
	for _, frame := range c.frames {
		records = append(records, filepath.Join(c.dir, "..", "..", "oxts", "data", imageio.Stem(filepath.Base(frame))+".txt"))
	}
	return rig.Poses(records)
}

// kinectSize is the size that the cameras of NYU and TUM are for.
var kinectSize = image.Pt(640, 480)

// nyu is NYU Depth v2 as it is usually passed around: scenes of rgb_N.jpg and sync_depth_N.png, in millimetres.
func nyu(f *dataset.Listing, root string) dataset.Parts {
	parts := find.Rules(find.Rule{
		First: "*/rgb_*.jpg", ID: "{1}/{2}", Group: "{1}", Scale: 1000,
		Files: map[string]string{depth: "{1}/sync_depth_{2}.png"},
	})(f, root)
	if list := parts.Train.List; list != nil {
		parts.Train.List = func() []*dataset.Entry {
			entries := list()
			for _, e := range entries {
				setCamera(e, camera.Intrinsics{FX: 518.8579, FY: 519.46961, CX: 325.58245, CY: 253.73617})
			}
			return entries
		}
	}
	return parts
}

// tumCameras are those of the TUM RGB-D benchmark (Sturm et al., 2012), by a word in the folder's name.
var tumCameras = map[string]camera.Intrinsics{
	"freiburg1": {FX: 517.3, FY: 516.5, CX: 318.6, CY: 255.3},
	"freiburg2": {FX: 520.9, FY: 521.0, CX: 325.1, CY: 249.7},
	"freiburg3": {FX: 535.4, FY: 539.2, CX: 320.1, CY: 247.6},
}

// tum is one sequence or a folder of them. Files are named by their times, which differ between colour and depth.
func tum(f *dataset.Listing, root string) (parts dataset.Parts) {
	lists, _ := fs.Glob(os.DirFS(root), "rgb.txt") // fails only for a bad pattern
	if lists == nil {
		lists, _ = fs.Glob(os.DirFS(root), "*/rgb.txt")
	}
	if lists == nil || f.Fields[0].Name != images {
		return parts
	}
	parts.Train = dataset.Part{Name: root, List: func() (entries []*dataset.Entry) {
		for _, list := range lists {
			dir := filepath.Join(root, path.Dir(list))
			full, _ := filepath.Abs(dir)
			pinhole, hasCamera := tumCameras[freiburg.FindString(full)]
			colours, times := timed(filepath.Join(dir, "rgb"))
			depths, depthTimes := timed(filepath.Join(dir, depth))
			for i, file := range colours {
				e := &dataset.Entry{
					ID: path.Join(path.Dir(list), imageio.Stem(filepath.Base(file))), Scale: 5000,
					Files: map[string][]string{images: {file}},
				}
				if at := closest(depthTimes, times[i]); at >= 0 {
					e.Files[depth] = depths[at : at+1]
				}
				if hasCamera {
					setCamera(e, pinhole)
				}
				entries = append(entries, e)
			}
		}
		return entries
	}}
	return parts
}

var freiburg = regexp.MustCompile(`freiburg\d`)

// timed lists the files whose names are times. All have as many digits, so they come in order.
func timed(dir string) (paths []string, times []float64) {
	files, _ := os.ReadDir(dir) // a sequence may lack its depths
	for _, file := range files {
		if t, err := strconv.ParseFloat(imageio.Stem(file.Name()), 64); err == nil {
			paths, times = append(paths, filepath.Join(dir, file.Name())), append(times, t)
		}
	}
	return paths, times
}
