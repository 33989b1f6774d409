// Package scenes writes small synthetic data folders, for tests that train the tasks after segmentation.
package scenes

import (
	"fmt"
	"path/filepath"

	"github.com/stipple-ml/stipple/internal/base/seed"
	"github.com/stipple-ml/stipple/internal/dataset/camera"
	"github.com/stipple-ml/stipple/internal/dataset/synth"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// A Folder is a data root to write, with the number of samples in train and in val, and their size.
type Folder struct {
	Root          string
	Train, Val    int
	Height, Width int
}

// Stereo writes rectified pairs, with disparities of up to a quarter of the width.
func (f Folder) Stereo() {
	for i := range f.Train + f.Val {
		pair := f.pairs().Stereo(seed.Rand(i, "stereo"))
		f.photo(i, "left", pair.First)
		f.photo(i, "right", pair.Second)
		f.field(i, "disparity", ".pfm", pair.Field)
	}
}

// Flow writes pairs of frames, with flow of up to a quarter of the width.
func (f Folder) Flow() {
	for i := range f.Train + f.Val {
		pair := f.pairs().Flow(seed.Rand(i, "flow"))
		f.photo(i, "frame1", pair.First)
		f.photo(i, "frame2", pair.Second)
		f.field(i, "flow", ".flo", pair.Field)
	}
}

// Video writes a walk through a room, with its depths and cameras. The last frames are for validation.
func (f Folder) Video() {
	room := new(synth.Textures).NewRoom(seed.Rand(0, "video"))
	poses := map[string][]camera.Pose{}
	for i := range f.Train + f.Val {
		photo, depth := room.Render(i, f.Height, f.Width)
		f.photo(i, "images", photo)
		f.field(i, "depth", ".pfm", depth)
		poses[f.split(i)] = append(poses[f.split(i)], room.Pose(i))
	}
	for dir, poses := range poses {
		trajectory := camera.Trajectory{Poses: poses}
		testenv.Check(trajectory.Write(filepath.Join(dir, "poses.txt")))
		testenv.Check(room.Intrinsics(f.Height, f.Width).Write(filepath.Join(dir, "intrinsics.txt")))
	}
}

// Photos writes views of different rooms.
func (f Folder) Photos() {
	for i := range f.Train + f.Val {
		photo, _ := new(synth.Textures).NewRoom(seed.Rand(i, "photos")).Render(i, f.Height, f.Width)
		f.photo(i, "images", photo)
	}
}

func (f Folder) pairs() *synth.Pairs {
	return &synth.Pairs{Height: f.Height, Width: f.Width, MaxDisplacement: float64(f.Width) / 4, Mismatch: 1}
}

func (f Folder) split(i int) string {
	if i < f.Train {
		return filepath.Join(f.Root, "train")
	}
	return filepath.Join(f.Root, "val")
}

func (f Folder) path(i int, field, extension string) string {
	return filepath.Join(f.split(i), field, fmt.Sprintf("s%02d%s", i, extension))
}

func (f Folder) raster(values []float32) *imageio.Raster {
	return &imageio.Raster{Shape: []int{f.Height, f.Width, len(values) / (f.Height * f.Width)}, Values: values}
}

func (f Folder) photo(i int, field string, values []float32) {
	testenv.Check(imageio.WritePhoto(f.path(i, field, ".png"), f.raster(values)))
}

func (f Folder) field(i int, field, extension string, values []float32) {
	testenv.Check(imageio.WriteField(f.path(i, field, extension), f.raster(values)))
}
