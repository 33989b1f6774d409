package synth

import (
	"math"
	"math/rand/v2"

	"github.com/stipple-ml/stipple/internal/dataset/camera"
)

// A Room is a ray-cast scene of boxes and balls, with a camera that circles in front of them. Depths are from about 1
// to 12 m.
type Room struct {
	solids []solid // of which the first is the room itself
	phase  float64
}

// A solid is a box or a ball about the origin of its own axes.
type solid struct {
	fromWorld camera.Pose
	half      camera.Vector // of each side
	ball      bool
	faces     [3]material // by the axis that they face
}

// NewRoom furnishes a room. The world's y axis points down.
func (t *Textures) NewRoom(r *rand.Rand) *Room {
	const floor, things = 1.3, 12
	place := func(half camera.Vector, yaw, x, z float64) solid {
		s := solid{fromWorld: camera.NewPose(camera.Vector{1: yaw}, camera.Vector{x, floor - half[1], z}).Inverse(), half: half}
		for axis := range s.faces {
			s.faces[axis] = material{randomColour(r).lerp(colour{0.6, 0.6, 0.6}, 0.3), []textureMap{
				newTextureMap(r, t.pick(r), 1, 1), newTextureMap(r, t.pick(r), 4, 0.8),
			}}
		}
		return s
	}
	room := &Room{solids: []solid{place(camera.Vector{4.5, 1.7, 5.5}, 0, 0, 2.5)}, phase: symmetric(r, math.Pi)}
	for i := range things {
		half := camera.Vector{uniform(r, 0.2, 0.55), uniform(r, 0.25, 1.2), uniform(r, 0.2, 0.55)}
		ball := i%3 == 2
		if ball {
			half = camera.Vector{half[0] + 0.25, half[0] + 0.25, half[0] + 0.25}
		}
		s := place(half, symmetric(r, math.Pi), -4+8*(float64(i)+r.Float64())/things, uniform(r, 2.8, 7))
		s.ball = ball
		room.solids = append(room.solids, s)
	}
	return room
}

// Intrinsics are those of the frames that [Room.Render] returns.
func (*Room) Intrinsics(height, width int) camera.Intrinsics {
	focal := 0.8 * float64(max(height, width))
	return camera.Intrinsics{FX: focal, FY: focal, CX: float64(width-1) / 2, CY: float64(height-1) / 2}
}

// Pose is a frame's camera-to-world pose. The camera moves 8 to 16 cm a frame, and never repeats itself.
func (room *Room) Pose(frame int) camera.Pose {
	t := room.phase + 0.08*float64(frame)
	turn := camera.Vector{0.05*math.Sin(0.61*t) - 0.1, 0.25*math.Sin(0.37*t) - 0.15*math.Cos(t), 0.03 * math.Sin(0.83*t)}
	return camera.NewPose(turn, camera.Vector{2 * math.Cos(t), 0.2 * math.Sin(0.71*t), math.Sin(t)})
}

// Render returns a frame's image, and the depth of [height, width] at its pixels' centres.
func (room *Room) Render(frame, height, width int) (picture, depth []float32) {
	pose := room.Pose(frame)
	k := room.Intrinsics(height, width)
	views := make([]camera.Pose, len(room.solids)) // from the camera to each solid
	for i, s := range room.solids {
		views[i] = s.fromWorld.Compose(pose)
	}
	texelsPerMetre := k.FX / 4 // one for each pixel, half way across the room
	look := func(x, y float64) (colour, float64) {
		ray, nearest, z := k.Unproject(x, y, 1), 0, math.Inf(1)
		for i := range views {
			if distance := room.solids[i].intersect(views[i].Translation(), views[i].Rotate(ray)); distance < z {
				nearest, z = i, distance
			}
		}
		return room.solids[nearest].shade(views[nearest].Apply(k.Unproject(x, y, z)), texelsPerMetre), z
	}
	for i := range height * width {
		x, y := float64(i%width), float64(i/width)
		c, z := look(x, y)
		for n, offset := range [][2]float64{{-0.4, -0.2}, {0.2, -0.4}, {0.4, 0.2}, {-0.2, 0.4}} { // supersampling
			other, _ := look(x+offset[0], y+offset[1])
			c = c.lerp(other, 1/float32(n+2))
		}
		picture = append(picture, clamp(c[0]), clamp(c[1]), clamp(c[2]))
		depth = append(depth, float32(z))
	}
	return picture, depth
}

// intersect returns the t at which origin + t·ray hits the surface, from inside or outside, or +Inf.
func (s *solid) intersect(origin, ray camera.Vector) float64 {
	enter, leave := math.Inf(-1), math.Inf(1)
	if s.ball {
		square := ray.Dot(ray)
		middle := -origin.Dot(ray) / square
		chord := math.Sqrt(middle*middle + (s.half[0]*s.half[0]-origin.Dot(origin))/square) // NaN for a miss
		enter, leave = middle-chord, middle+chord
	}
	if !s.ball {
		for axis := range 3 {
			middle, half := -origin[axis]/ray[axis], s.half[axis]/math.Abs(ray[axis])
			enter, leave = -fastMin(-enter, half-middle), fastMin(leave, middle+half)
		}
	}
	switch {
	case !(enter <= leave && leave > 0):
		return math.Inf(1)
	case enter > 0:
		return enter
	}
	return leave
}

// shade is Lambertian: it does not depend on the viewpoint, so frames are photometrically consistent.
func (s *solid) shade(point camera.Vector, texelsPerMetre float64) colour {
	axis := 0
	for i := range point {
		point[i] /= s.half[i]
		if math.Abs(point[i]) > math.Abs(point[axis]) {
			axis = i
		}
	}
	a, b, normal := (axis+1)%3, (axis+2)%3, point
	face := &s.faces[0]
	if !s.ball {
		face, normal = &s.faces[axis], camera.Vector{}
		normal[axis] = point[axis]
	}
	light := float32(0.9 - normal.Dot(camera.Vector{0.1, 0.2, 0.05}))
	red, green, blue := face.at(point[a]*s.half[a]*texelsPerMetre, point[b]*s.half[b]*texelsPerMetre, light)
	return colour{red, green, blue}
}
