package camera

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/base/fault"
)

// A Trajectory is a camera's pose at each frame.
type Trajectory struct {
	Poses []Pose    // from camera to world
	Times []float64 // in seconds, or nil
}

// ReadTrajectory takes a line for each frame: TUM's time tx ty tz qx qy qz qw, or a row-major 3×4 or 4×4 matrix.
func ReadTrajectory(file string) (trajectory Trajectory, err error) {
	t, err := readText(file)
	if err != nil {
		return trajectory, err
	}
	const rounding = 0.05
	for _, l := range t.lines {
		var p Pose
		switch v := l.values; {
		case len(v) == 8 && math.Abs(math.Hypot(math.Hypot(v[4], v[5]), math.Hypot(v[6], v[7]))-1) < rounding:
			p = fromQuaternion([4]float64(v[4:]), Vector(v[1:]))
			trajectory.Times = append(trajectory.Times, v[0])
		case len(v) == 12 || len(v) == 16 && Vector(v[12:]).Dot(Vector(v[12:])) < 1e-12: // a transposed one has its translation there
			p = Pose{[4]float64(v), [4]float64(v[4:]), [4]float64(v[8:])}
		}
		if !p.rigid() || len(l.values) != len(t.lines[0].values) {
			return Trajectory{}, fault.Input("%s:%d is not a pose: give every line as time tx ty tz qx qy qz qw, "+
				"with a quaternion of length 1, or as the 12 numbers of [rotation | translation], row by row", file, l.number)
		}
		trajectory.Poses = append(trajectory.Poses, p)
	}
	if trajectory.Poses == nil {
		return trajectory, fault.Input("%s has no poses: give a line for each frame", file)
	}
	return trajectory, nil
}

// Write saves the trajectory in TUM's format. Without times, frames are numbered from 0.
func (p Trajectory) Write(file string) error {
	var out strings.Builder
	out.WriteString("# time tx ty tz qx qy qz qw\n")
	for i, pose := range p.Poses {
		time := float64(i)
		t := pose.Translation()
		q := pose.quaternion()
		if p.Times != nil {
			time = p.Times[i]
		}
		fmt.Fprintf(&out, "%s %.9g %.9g %.9g %.9f %.9f %.9f %.9f\n",
			strconv.FormatFloat(time, 'f', -1, 64), t[0], t[1], t[2], q[0], q[1], q[2], q[3])
	}
	return atomicfile.Publish(file, atomicfile.Text(out.String()))
}

// Write saves the 3×3 matrix that [ReadCalibration] reads.
func (k Intrinsics) Write(file string) error {
	return atomicfile.Publish(file, atomicfile.Text(fmt.Sprintf("%v 0 %v\n0 %v %v\n0 0 1\n", k.FX, k.CX, k.FY, k.CY)))
}
